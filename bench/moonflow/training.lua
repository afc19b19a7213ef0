---What the cases that train have in common.
require 'optim'

local training = {}

---@param optimizer optim.Optimizer
---@param loss fun(...): torch.Tensor
---@param ... torch.Tensor its arguments
---@return function step
function training.step(optimizer, loss, ...)
   local inputs = { ... }
   return function()
      optimizer:zeroGrad()
      loss(unpack(inputs)):backward()
      optimizer:step()
   end
end

---The same through nn.Graph.
---@param optimizer optim.Optimizer
---@param loss fun(...): torch.Tensor
---@param ... torch.Tensor
---@return function step
function training.compiledStep(optimizer, loss, ...)
   local graph, inputs = nn.Graph(loss, { optimizer = optimizer }), { ... }
   return function() graph(unpack(inputs)) end
end

return training
