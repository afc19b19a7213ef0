---The ends of errors about a scalar tensor where a number belongs, and the other way round. One
---line gives either, depending on tracking, so the types alone seldom tell what to write.
local handles = require 'torch.internal.handles'

local hints = {}

hints.ITEM = 'x:item() is the number in a scalar tensor'
hints.UNTRACKED = 'x:sum() and x[1] are Lua numbers unless x is tracked, and nothing is tracked '
   .. 'under torch.noGrad'

---For a value that should have been a number.
---@param value any
---@return string hint empty if there is none
function hints.forNumber(value)
   local isScalar = handles.kindOf(value) == 'tensor' and handles.header(value).dim == 0
   return isScalar and '; ' .. hints.ITEM or ''
end

---For a value that should have been a tensor.
---@param value any
---@return string
function hints.forTensor(value)
   if type(value) ~= 'number' then return '' end
   return ('; %s. nn.functional.sum(x) and its like always give tensors'):format(hints.UNTRACKED)
end

---For the operands of an operator that their classes lack.
---@param event string such as 'lt'
---@param a any
---@param b any
---@return string
function hints.forOperator(event, a, b)
   local x = handles.kindOf(a) == 'tensor' and a or b
   if handles.kindOf(x) ~= 'tensor' then return '' end
   if handles.header(x).dim == 0 then return hints.forNumber(x) end
   return event == 'concat' and '; tostring(x) is its text'
      or '; x:lt(y), x:gt(y) and their like compare elements'
end

return hints
