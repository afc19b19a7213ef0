---What the cases that train have in common.
require 'optim'

local training = {}

---@param type? 'bfloat16'|'half' without one, the loss is left as it is
---@param loss fun(...): torch.Tensor
---@return fun(...): torch.Tensor
function training.autocast(type, loss)
   if not type then return loss end
   return function(...) return torch.autocast(type, loss, ...) end
end

---@param optimizer optim.Optimizer
---@param loss fun(...): torch.Tensor
---@param ... torch.Tensor its arguments
---@return fun(): torch.Tensor step which gives the loss
function training.step(optimizer, loss, ...)
   local inputs = { ... }
   return function()
      optimizer:zeroGrad()
      local value = loss(unpack(inputs))
      value:backward()
      optimizer:step()
      return value
   end
end

---The same through nn.Graph.
---@param optimizer optim.Optimizer
---@param loss fun(...): torch.Tensor
---@param ... torch.Tensor
---@return fun(): torch.Tensor step
function training.compiledStep(optimizer, loss, ...)
   local graph, inputs = nn.Graph(loss, { optimizer = optimizer }), { ... }
   return function() return graph(unpack(inputs)) end
end

return training
