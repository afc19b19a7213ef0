---The `torch` package: tensors, their maths and autograd, classes, files.
local torch = require 'torch.internal.package'

-- Torch7's packages are globals, and `torch.class` finds a class's package among them.
_G.torch = torch

require 'torch.internal.runtime'
require 'torch.internal.uncompiled'(function()
   require 'torch.compat'
   require 'torch.memberfiles'
   require 'torch.class'
   require 'torch.storage'
   require 'torch.tensor'
   require 'torch.math'
   require 'torch.ops'
   require 'torch.random'
   require 'torch.autograd'
   require 'torch.linalg'
   require 'torch.io'
   require 'torch.utils'
   require 'torch.profile'
   require 'torch.data'
   require 'torch.distributed'
end)

local onDemand = require 'torch.internal.onDemand'

---Probability distributions to draw from, with gradients of their densities and divergences.
torch.distributions =
   onDemand('torch.distributions', 'Distribution Normal Bernoulli Categorical klDivergence')

---Logs of a run for TensorBoard.
torch.tensorboard = onDemand('torch.tensorboard', 'SummaryWriter')

return torch
