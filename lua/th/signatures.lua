---Writes out the ways to call a function, from its annotations or from its call forms.
local handles = require 'torch.internal.handles'
local results = require 'torch.internal.results'
local torch = require 'torch'

local signatures = {}

local function written(callee, arguments, gives)
   local text = ('%s(%s)'):format(callee, table.concat(arguments, ', '))
   return #gives > 0 and text .. ' -> ' .. table.concat(gives, ', ') or text
end

---A parameter as the manual names it. The source calls a table of options `given` where `options`
---is the module that checks it.
---@param name string
---@return string
function signatures.nameOf(name) return name == 'given' and 'options' or name end

local function bracketed(name, isOptional)
   name = signatures.nameOf(name)
   return isOptional and '[' .. name .. ']' or name
end

---The signature that a type such as `fun(x: number, y?: number): number` stands for. Any other type
---is given as it is.
---@param callee string
---@param kind string
---@return string
function signatures.ofType(callee, kind)
   local list, gives = kind:match('^fun(%b()):? *(.*)')
   if not list then return callee .. ': ' .. kind end
   local arguments, flat = {}, list:sub(2, -2):gsub('%b()', ''):gsub('%b{}', ''):gsub('%b<>', '')
   for name, mark in flat:gmatch('([%w_.]+)(%??)[^,]*') do
      if name == 'self' then
         callee = callee:gsub('%.([%w_]+)$', ':%1')
      else
         table.insert(arguments, bracketed(name, mark == '?'))
      end
   end
   return written(callee, arguments, { gives ~= '' and gives ~= callee and gives or nil })
end

---The signatures of an annotated function. One that has overloads and no parameters has only those.
---@param callee string
---@param comment th.Comment
---@param list? string its arguments, as in the source
---@return string[]
function signatures.ofComment(callee, comment, list)
   local found, arguments, gives, optional = {}, {}, {}, {}
   for i, item in ipairs(comment.param) do
      arguments[i] = bracketed(item.name:match('[^?]+'), item.name:find('?', 1, true))
      optional[item.name] = true
   end
   if list then
      arguments = {}
      for name in list:gmatch('[^,%s][^,]*') do
         table.insert(arguments, bracketed(name, optional[name .. '?']))
      end
   end
   if arguments[1] == 'self' then
      table.remove(arguments, 1)
      if not callee:find('%.%u%w*$') then callee = callee:gsub('%.([%w_]+)$', ':%1') end
   end
   for i, item in ipairs(comment['return']) do
      if item.type:find('^fun%(') and #item.type > 40 then
         gives[i] = 'function'
      else
         gives[i] = item.name == 'self' and 'self' or item.type
      end
   end
   if #comment.param > 0 or #comment.overload == 0 and (list or #gives > 0) then
      found[1] = written(callee, arguments, gives)
   end
   for _, item in ipairs(#comment.type > 0 and comment.type or comment.overload) do
      table.insert(found, signatures.ofType(callee, item.type))
   end
   return found
end

---The signature of a function that has no annotations, from the names of its parameters.
---@param name string
---@param value any
---@return string[]
function signatures.ofValue(name, value)
   if type(value) ~= 'function' then return {} end
   local info, arguments = debug.getinfo(value, 'u'), {}
   for i = 1, info.nparams do
      arguments[i] = debug.getlocal(value, i)
   end
   arguments[#arguments + 1] = info.isvararg and '...' or nil
   if arguments[1] ~= 'self' then return { written(name, arguments, {}) } end
   return { written(name:gsub('%.([%w_]+)$', ':%1'), { select(2, unpack(arguments)) }, {}) }
end

---The signatures found, unless they name no argument and the description spells out the calls.
---@param name string
---@param found string[]
---@param description string
---@return string[]
function signatures.best(name, found, description)
   if found[1] and not found[1]:find('(...)', 1, true) then return found end
   local spelt = {}
   for code in description:gmatch('`(.-)`') do
      if code:sub(1, #name + 1) == name .. '(' then table.insert(spelt, (code:gsub('\n', ' '))) end
   end
   return spelt[1] and spelt or found
end

---@param form table as `torch.internal.forms` describes
local function ofForm(name, form, isMethod)
   local arguments, gives, receiver = {}, {}, nil
   for text in form[1]:gmatch('[^,%s][^,]*') do
      local kind, variable = text:match('(%a+) (%w+)')
      if isMethod and kind == 'tensor' and not receiver then
         receiver = variable
      elseif kind ~= 'dtype' then
         text = kind == variable and text:sub(#kind + 2) or text
         table.insert(arguments, bracketed(text:gsub(' = nil', ''), text:find('=')))
      end
   end
   local count = results.count(form.gives)
   for i = 1, count do
      gives[i] = 'tensor'
   end
   if form.gives == 'number' then gives[1] = 'number' end
   if isMethod then
      if form.inPlace or not receiver then gives = { receiver or 'result' } end
      return written((receiver or 'result') .. ':' .. name, arguments, gives)
   end
   if count > 0 then table.insert(arguments, 1, count > 1 and '[results]' or '[result]') end
   return written('torch.' .. name, arguments, gives)
end

---The signatures of `torch[name]` and of the tensor method of that name, if call forms define them.
---@param name string
---@return string[]
function signatures.ofForms(name)
   local found, seen = {}, {}
   for i, holder in ipairs { torch, handles.Tensor } do
      for _, form in ipairs(handles.forms[holder[name]] or {}) do
         local text = ofForm(name, form, i == 2)
         if not seen[text] then table.insert(found, text) end
         seen[text] = true
      end
   end
   return found
end

return signatures
