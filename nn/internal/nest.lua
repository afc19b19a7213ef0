---Inputs, outputs and their gradients are tensors, or tables of them nested to any depth.
local handles = require 'torch.internal.handles'

local kindOf = handles.kindOf

local nest = {}

---Whether `test(tensor, argument)` holds for any tensor in `value`.
---@param value any
---@param test fun(x: torch.Tensor, argument: any): boolean
---@param argument any
---@return boolean
function nest.any(value, test, argument)
   local kind = kindOf(value)
   if kind ~= 'table' then return kind == 'tensor' and test(value, argument) end
   for _, item in pairs(value) do
      if nest.any(item, test, argument) then return true end
   end
   return false
end

---A value of the same structure with `change(tensor, argument)` for each tensor.
---@param value any
---@param change fun(x: torch.Tensor, argument: any): any
---@param argument any
---@return any
function nest.map(value, change, argument)
   local kind = kindOf(value)
   if kind == 'tensor' then return change(value, argument) end
   if kind ~= 'table' then return value end
   local changed = {}
   for key, item in pairs(value) do
      changed[key] = nest.map(item, change, argument)
   end
   return changed
end

---A short text such as `{2x3 FloatTensor, 4 LongTensor}`, for error messages.
---@param value any
---@param depth? integer
---@return string
function nest.describe(value, depth)
   if kindOf(value) == 'tensor' then
      local sizes = value:dim() > 0 and table.concat(value:size():totable(), 'x')
      return (sizes or value:nElement() > 0 and 'scalar' or 'empty')
         .. ' '
         .. value:type():sub(#'torch.' + 1)
   end
   if torch.type(value) ~= 'table' then return torch.type(value) end
   local parts, shown = {}, (depth or 0) < 3 and 6 or 0
   for i = 1, math.min(#value, shown + 1) do
      parts[i] = i > shown and '...' or nest.describe(value[i], (depth or 0) + 1)
   end
   return '{' .. table.concat(parts, ', ') .. '}'
end

return nest
