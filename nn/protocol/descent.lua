---Torch7's `updateParameters`. Each module steps its own parameters, so a container keeps the list
---of those that have stepped.
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'

local descent = {}

---The step of the outermost container: by the address of each parameter, the gradients that it has
---stepped by.
---@type { taken: table<number, torch.Tensor[]>, isAllFrozen: boolean }?
local current

local function isFirst(x, grad)
   if not current then return true end
   local address = handles.addressOf(x)
   local taken = current.taken[address]
   if not taken then
      current.taken[address] = { grad }
      return true
   end
   for _, other in ipairs(taken) do
      local isSame = handles.addressOf(other) == handles.addressOf(grad)
      if isSame and other:nElement() == grad:nElement() then return false end
   end
   taken[#taken + 1] = grad
   return true
end

---@param rate number
---@param parameters? torch.Tensor[]
---@param grads? torch.Tensor[]
function descent.step(rate, parameters, grads)
   if not parameters then return end
   local isAllFrozen = current and current.isAllFrozen
      or not current and gradients.areFrozen(parameters)
   for i, x in ipairs(parameters) do
      local grad = grads and grads[i]
      if grad and gradients.counts(x, grad, isAllFrozen) and isFirst(x, grad) then
         torch.noGrad(x.add, x, -rate, grad)
      end
   end
end

---Calls `work(container, ...)`, whose steps are parts of one.
---@param container nn.Module
---@param work function
---@param ... any
function descent.asOne(container, work, ...)
   if current then return work(container, ...) end
   local isAllFrozen = gradients.inUse and gradients.areFrozen(container:parameters() or {})
   current = { taken = {}, isAllFrozen = isAllFrozen }
   local ok, problem = pcall(work, container, ...)
   current = nil
   if not ok then error(problem, 0) end
end

return descent
