---What a module holds directly, in a fixed order: its list `modules`, and for a block whatever else
---is in its fields and its plain tables.
local TH = require 'torch.internal.TH'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'

local kindOf = handles.kindOf

local parts = {}

---Something that a search has found.
---@class nn.protocol.Find
---@field value any
---@field name string the way to it, such as 'layers.0'. Lists count from 0, as in PyTorch
---@field holder table
---@field key any

local NONE = {}

---Whether a value is a module, and so no criterion.
---@param value any
---@return boolean
function parts.isModule(value)
   local class = type(value) == 'table' and getmetatable(value)
   return type(class) == 'table'
      and class.accGradParameters ~= nil
      and rawget(class, '__constructor') ~= value
      and rawget(value, '__typename') == nil
end

local isModule = parts.isModule

local function isPlain(value) return type(value) == 'table' and not getmetatable(value) end

---The fields that the protocol itself keeps.
local SKIPPED = { modules = true, output = true, gradInput = true, looseGradients = true }

---@param a { key: any }
---@param b { key: any }
local function precedes(a, b)
   if type(a.key) ~= type(b.key) then return type(a.key) == 'number' end
   return a.key < b.key
end

---The finds below a table, or nil. Only the keys that lead to one are sorted or named.
local function searchIn(holder, accepts, seen, skipped)
   local branches
   for key, value in pairs(holder) do
      local kind = type(value)
      if (kind == 'table' or kind == 'userdata') and not skipped[key] then
         local below
         if accepts(value) then
            below = { { value = value, holder = holder, key = key } }
         elseif isPlain(value) and not seen[value] then
            seen[value] = true
            below = searchIn(value, accepts, seen, NONE)
            seen[value] = below == nil -- One that has finds is searched by each way to it.
         end
         if below and (type(key) == 'string' or type(key) == 'number') then
            branches = branches or {}
            branches[#branches + 1] = { key = key, below = below }
         elseif below and isModule(below[1].value) and not isModule(key) then
            TH.raise(
               'a module is held under a %s; use a name or a number as its key',
               torch.type(key)
            )
         end
      end
   end
   if not branches then return nil end
   table.sort(branches, precedes)
   local found = {}
   for _, branch in ipairs(branches) do
      local step = type(branch.key) == 'number' and tostring(branch.key - 1) or branch.key
      for _, find in ipairs(branch.below) do
         find.name, found[#found + 1] = find.name and step .. '.' .. find.name or step, find
      end
   end
   return found
end

---What passes a test in a module's fields and its plain tables, by the order of the keys.
---@param module table
---@param accepts fun(value: any): boolean
---@return nn.protocol.Find[]
function parts.search(module, accepts) return searchIn(module, accepts, {}, SKIPPED) or NONE end

-- Modules

---The modules that `parts.each` is inside. One that a part refers back to is no part of that.
local entered = {}

local TAKEN = { 'output', 'gradInput', 'train', 'modules' }

---Refuses a module in a field that the protocol writes.
---@param block nn.Block
function parts.checkNames(block)
   for i = 1, #TAKEN do
      if isModule(rawget(block, TAKEN[i])) then
         local message = '%s: every module has a field %s, so a part needs another name'
         TH.raise(message, torch.type(block), TAKEN[i])
      end
   end
end

local inspected = setmetatable({}, { __mode = 'k' })

---Refuses a module that is no container but holds layers, as nothing would train, save or switch
---those. It looks once.
---@param module nn.Module
function parts.checkHoldsNone(module)
   if inspected[module] or module.modules then return end
   for _, find in ipairs(parts.search(module, isModule)) do
      if find.value.train ~= nil or (find.value:parameters() or NONE)[1] then
         TH.raise(
            '%s holds the module %s, so derive it from nn.Block',
            module.__typename,
            find.name
         )
      end
   end
   inspected[module] = true
end

---The modules in a block's tables that are not in its `modules` too, each once.
---@return nn.protocol.Find[]
local function tabled(module)
   local found = module.searchesFields and parts.search(module, isModule) or NONE
   if #found == 0 then return NONE end
   local list, seen = {}, { [module] = true }
   for _, part in ipairs(module.modules or NONE) do
      seen[part] = true
   end
   for _, find in ipairs(found) do
      if not (seen[find.value] or entered[find.value]) then list[#list + 1] = find end
      seen[find.value] = true
   end
   return list
end

---A module's parts, in a list that must not be changed.
---@param module nn.Module
---@return nn.Module[]
function parts.of(module)
   local listed, others = module.modules or NONE, tabled(module)
   if #others == 0 then return listed end
   local all = table.move(listed, 1, #listed, 1, {})
   for _, find in ipairs(others) do
      all[#all + 1] = find.value
   end
   return all
end

local function visitAll(module, visit, argument)
   local names = module.moduleNames or NONE
   for i, part in ipairs(module.modules or NONE) do
      visit(part, argument, names[i] or i - 1)
   end
   for _, find in ipairs(tabled(module)) do
      visit(find.value, argument, find.name)
   end
end

local function inside(module, work, a, b)
   local before = entered[module]
   entered[module] = true
   local ok, problem = pcall(work, module, a, b)
   entered[module] = before
   if not ok then error(problem, 0) end
end

---Calls `visit(part, argument, name)` on each part.
---@param module nn.Module
---@param visit fun(part: nn.Module, argument: any, name: string|integer)
---@param argument any
function parts.each(module, visit, argument)
   if module.modules then inside(module, visitAll, visit, argument) end
end

---A module's class, and a line for each part.
---@param module nn.Module
---@return string
function parts.describe(module)
   local lines = {}
   parts.each(module, function(part, _, name)
      local text = tostring(part):gsub('\n', '\n  ')
      table.insert(
         lines,
         ('\n  (%s): %s'):format(type(name) == 'number' and name + 1 or name, text)
      )
   end)
   return torch.type(module) .. (#lines > 0 and ' {' .. table.concat(lines) .. '\n}' or '')
end

local function replaceAll(module, change)
   local others, replacements = tabled(module), {}
   for i, part in ipairs(module.modules) do
      module.modules[i] = change(part)
      replacements[part] = module.modules[i]
   end
   for _, find in ipairs(others) do
      replacements[find.value] = change(find.value)
   end
   for _, find in ipairs(module.searchesFields and parts.search(module, isModule) or NONE) do
      find.holder[find.key] = replacements[find.value] or find.value
   end
end

---Puts `change(part)` in the place of each part, wherever the module holds it.
---@param module nn.Module
---@param change fun(part: nn.Module): nn.Module
function parts.replace(module, change)
   if module.modules then inside(module, replaceAll, change) end
end

-- Tracked tensors that a block holds without `addParameter`

---The leaves that have been given to blocks as arguments. A block may keep one, but does not own
---it.
local arguments = setmetatable({}, { __mode = 'k' })

---Notes the tensors among a call's arguments.
---@param value any
function parts.noteArgument(value)
   if kindOf(value) == 'tensor' then
      if TH.C.TH_isLeaf(value) then arguments[value] = true end
   elseif isPlain(value) then
      for _, item in next, value do
         if kindOf(item) == 'tensor' then parts.noteArgument(item) end
      end
   end
end

local function isTensor(value) return kindOf(value) == 'tensor' end

local function isDeclared(block, name)
   for _, names in ipairs { block.parameterNames, block.bufferNames } do
      for _, declared in ipairs(names) do
         if declared == name then return true end
      end
   end
   return false
end

---The loose parameters of a block. Each is known from the first search at which it is tracked, by
---its entry in `looseGradients`, so it stays a parameter when it is frozen or saved.
---@param block nn.Block
---@return nn.protocol.Find[]
function parts.looseParameters(block)
   if not (block.searchesFields and (gradients.inUse or block.looseGradients)) then return NONE end
   local list = {}
   for _, find in ipairs(parts.search(block, isTensor)) do
      local x, known = find.value, block.looseGradients or NONE
      local grad = gradients.accumulator(x)
      local isNew = grad and not arguments[x] and not isDeclared(block, find.name)
      if grad and (isNew or known[find.name]) then
         if grad:nElement() == 0 then grad:resizeAs(x):zero() end
         block.looseGradients = block.looseGradients or {}
         block.looseGradients[find.name] = grad
      end
      if isNew or known[find.name] then list[#list + 1] = find end
   end
   return list
end

return parts
