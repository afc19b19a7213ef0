---Layers as plain functions of tensors, with PyTorch's meanings. They always return tensors. What
---PyTorch lets one omit goes in a trailing table, and dimensions, indices and labels count from 1.
---The option `dim` may also go by position, just before the table.
---@class nn.functional
---@field [string] function
nn.functional = {}

require 'nn.functional.arithmetic'
require 'nn.functional.reductions'
require 'nn.functional.shapes'
require 'nn.functional.linear'
require 'nn.functional.convolution'
require 'nn.functional.pooling'
require 'nn.functional.resizing'
require 'nn.functional.activations'
require 'nn.functional.scaling'
require 'nn.functional.losses'
require 'nn.functional.normalization'
require 'nn.functional.attention'

local onDemand = require 'torch.internal.onDemand'

for _, functions in ipairs {
   (require 'torch.math.modern'),
   onDemand('nn.functional.sampling', 'gridSample affineGrid unfold fold'),
   onDemand('nn.functional.matching', 'cosineSimilarity tripletMarginLoss ctcLoss'),
} do
   for name, f in pairs(functions) do
      nn.functional[name] = f
   end
end

return nn.functional
