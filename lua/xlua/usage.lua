---Functions that take their arguments by position or by name, and the texts that describe them.

---@class xlua
local xlua = require 'xlua.internal.package'

---@class xlua.Parameter
---@field arg? string its name
---@field type? string
---@field help? string
---@field req? boolean whether it must be given
---@field default? any
---@field defaulta? string an earlier parameter, whose value is the default

local RULE = ('+'):rep(60)

---@param parameter xlua.Parameter
---@return string
local function describeParameter(parameter)
   local form = (parameter.arg and parameter.arg .. ' = ' or '') .. (parameter.type or 'any')
   local line = ('    %-40s-- %s'):format(
      parameter.req and form or '[' .. form .. ']',
      parameter.help or ''
   )
   local default = parameter.default
   if default == nil then default = parameter.defaulta end
   return default == nil and line or ('%s  [default = %s]'):format(line, tostring(default))
end

---The help text of a function.
---@param name string
---@param description? string
---@param example? string
---@param ... xlua.Parameter|string its parameters; a string begins another call form
---@return string
function xlua.usage(name, description, example, ...)
   local lines = { RULE, 'Name:', name, '' }
   local function section(title, text)
      if text then lines[#lines + 1] = title .. '\n' .. text .. '\n' end
   end
   section('Description:', description)
   local first = ...
   local open, close = '(', ')'
   if type(first) == 'table' and first.arg then
      open, close = '{', '}'
   end
   local forms = { name .. open }
   for _, parameter in ipairs { ... } do
      forms[#forms + 1] = type(parameter) == 'table' and describeParameter(parameter)
         or ('%s\n\nOr:\n%s%s'):format(close, name, open)
   end
   section('Usage:', table.concat(forms, '\n') .. '\n' .. close)
   section('Example:', example)
   return table.concat(lines, '\n') .. '\n' .. RULE
end

---The help text of a package, which lists its functions.
---@param module table
---@param name string
---@param description? string
---@return string
function xlua.usage_module(module, name, description)
   local functions = {}
   for key, value in pairs(module) do
      if type(value) == 'function' then functions[#functions + 1] = name .. '.' .. tostring(key) end
   end
   table.sort(functions)
   local lines = { RULE, 'Package:', name, '', 'Description:', description or '', '', 'Functions:' }
   return table.concat(lines, '\n') .. '\n' .. table.concat(functions, '\n') .. '\n' .. RULE
end

---@param given any[]
---@return boolean
local function areNamed(given)
   local only = given[1]
   return table.maxn(given) == 1
      and type(only) == 'table'
      and #only == 0
      and not (getmetatable(only) or {}).__typename
end

---Matches a call's arguments, given in order or as one table of names, with its parameters.
---@param given any[] the arguments: `{ ... }`
---@param name string of the function
---@param description? string
---@param ... xlua.Parameter
---@return table all the values by name and by position, and the help text as `usage`
---@return any ... each value
function xlua.unpack(given, name, description, ...)
   local parameters, byName = { ... }, areNamed(given) and given[1]
   local all = { usage = xlua.usage(name, description, nil, ...) }
   for i, parameter in ipairs(parameters) do
      local value = given[i]
      if byName then value = byName[parameter.arg] end
      if value == nil and parameter.req then
         error(('%s: missing argument: %s\n%s'):format(name, parameter.arg, all.usage), 2)
      end
      if value == nil then value = parameter.default end
      if value == nil and parameter.defaulta then value = all[parameter.defaulta] end
      all[i], all[parameter.arg] = value, value
   end
   return all, unpack(all, 1, #parameters)
end

---Like `xlua.unpack`, but stores the values as fields of `object`.
---@param object table
---@param given any[]
---@param name string
---@param description? string
---@param ... xlua.Parameter
function xlua.unpack_class(object, given, name, description, ...)
   for key, value in pairs((xlua.unpack(given, name, description, ...))) do
      if type(key) == 'string' then object[key] = value end
   end
end
