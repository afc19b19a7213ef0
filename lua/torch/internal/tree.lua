---Inputs, results and their gradients are trees: tensors and other values in tables, nested to any
---depth. A *branch* is a plain table, or a list of tensors that has a metatable. Anything else is a
---leaf, so an object such as a module is never looked into or copied.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'

local kindOf = handles.kindOf

local tree = {}

local MAX_DEPTH = 100

---The depth of a branch's items.
---@param depth? integer that of the branch, or nil at the root
---@return integer
local function deeper(depth)
   if depth == MAX_DEPTH then
      TH.raise('tables can be nested up to %d deep, and cannot hold themselves', MAX_DEPTH)
   end
   return (depth or 0) + 1
end

tree.deeper = deeper

---@param value any
---@return boolean
local function isBranch(value)
   return type(value) == 'table'
      and (getmetatable(value) == nil or kindOf(rawget(value, 1)) == 'tensor')
end

tree.isBranch = isBranch

local function precedes(a, b)
   if type(a) ~= type(b) then return type(a) < type(b) end
   if type(a) == 'number' or type(a) == 'string' then return a < b end
   return ('%p %s'):format(a, a) < ('%p %s'):format(b, b)
end

---A branch's keys, in an order that is the same in every run and on every rank.
---@param branch table
---@return any[]
function tree.keys(branch)
   local keys, isList = {}, true
   for key in pairs(branch) do
      keys[#keys + 1] = key
      isList = isList and key == #keys
   end
   if not isList then table.sort(keys, precedes) end
   return keys
end

local function any(value, test, argument, depth)
   if kindOf(value) == 'tensor' then return test(value, argument) end
   if not isBranch(value) then return false end
   for _, item in pairs(value) do
      if any(item, test, argument, deeper(depth)) then return true end
   end
   return false
end

---Whether `test(tensor, argument)` holds for any tensor in `value`.
---@type fun(value: any, test: (fun(x: torch.Tensor, argument: any): any), argument: any): boolean
tree.any = any

local function map(value, change, argument, depth)
   if kindOf(value) == 'tensor' then return change(value, argument) end
   if not isBranch(value) then return value end
   local changed = {}
   for key, item in pairs(value) do
      changed[key] = map(item, change, argument, deeper(depth))
   end
   return setmetatable(changed, getmetatable(value))
end

---A copy of `value` with `change(tensor, argument)` for each tensor.
---@type fun(value: any, change: (fun(x: torch.Tensor, argument: any): any), argument: any): any
tree.map = map

local function number(value, test, list, depth)
   if test(value) then
      list[#list + 1] = value
      return #list
   end
   if not isBranch(value) then return nil end
   local places = {}
   for _, key in ipairs(tree.keys(value)) do
      places[key] = number(value[key], test, list, deeper(depth))
   end
   return places
end

---Lists the leaves of `value` that pass a test, in the order of `tree.keys`.
---@param value any
---@param test fun(value: any): boolean
---@return any[] list
---@return any places the structure of `value`, with their indices in the list
function tree.find(value, test)
   local list = {}
   return list, number(value, test, list)
end

---Lists what lies in `value` at the places that `tree.find` gave for another.
---@param value any
---@param places any
---@param list? table
---@return table<integer, any>
function tree.pick(value, places, list)
   list = list or {}
   if type(places) == 'number' then
      list[places] = value
   elseif places and type(value) == 'table' then
      for key, place in pairs(places) do
         tree.pick(value[key], place, list)
      end
   end
   return list
end

---A copy of `value` with the items of `list` at those places.
---@param value any
---@param places any
---@param list table<integer, any>
---@return any
function tree.place(value, places, list)
   if type(places) == 'number' then return list[places] end
   if not places then return value end
   local changed = {}
   for key, item in pairs(value) do
      changed[key] = tree.place(item, places[key], list)
   end
   return setmetatable(changed, getmetatable(value))
end

---A short text such as `{2x3 FloatTensor, 4 LongTensor}`, for error messages.
---@param value any
---@param depth? integer
---@return string
function tree.describe(value, depth)
   if kindOf(value) == 'tensor' then
      local sizes = value:dim() > 0 and table.concat(value:size():totable(), 'x')
      return (sizes or value:nElement() > 0 and 'scalar' or 'empty')
         .. ' '
         .. value:type():sub(#'torch.' + 1)
   end
   if torch.type(value) ~= 'table' then return torch.type(value) end
   local parts, shown = {}, (depth or 0) < 3 and 6 or 0
   for i = 1, math.min(#value, shown + 1) do
      parts[i] = i > shown and '...' or tree.describe(value[i], (depth or 0) + 1)
   end
   return '{' .. table.concat(parts, ', ') .. '}'
end

return tree
