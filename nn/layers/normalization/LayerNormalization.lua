local features = require 'nn.layers.internal.features'

---Gives the features of a vector, or of each row of a batch, mean 0 and variance 1, and then a
---learned scale and shift.
---@class nn.LayerNormalization: nn.Sequential
local LayerNormalization, parent = torch.class('nn.LayerNormalization', 'nn.Sequential')

LayerNormalization.takesBiasValues = true

---@param size integer the number of features
---@param bias? number the first value of the shift, 0 by default
---@param eps? number added to the sum of the squared deviations, 1e-10 by default
---@param affine? boolean whether to learn a scale and a shift, true by default
function LayerNormalization:__init(size, bias, eps, affine)
   parent.__init(self)
   size = features.size(self, size)
   -- Torch7 replicates along dimension 1, which subtracts other samples' means from a batch's rows.
   local means = nn.Sequential():add(nn.Mean(1, 1)):add(nn.Replicate(size, 2, 1))
   self:add(nn.ConcatTable():add(nn.Identity()):add(means)):add(nn.CSubTable())
   self:add(nn.Normalize(2, eps)):add(nn.MulConstant(math.sqrt(size)))
   if affine == false then return end
   local scale, shift = nn.CMul(size), nn.Add(size, false)
   scale.weight:fill(1)
   shift.bias:fill(bias or 0)
   self:add(scale):add(shift)
end
