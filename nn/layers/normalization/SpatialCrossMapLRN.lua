local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local features = require 'nn.layers.internal.features'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'
local tree = require 'torch.internal.tree'

---Local response normalisation: x / (k + alpha * m) ^ beta, where m is the mean square of that
---pixel over the `size` planes around x's. Planes beyond the ends count as zeros.
---@class nn.SpatialCrossMapLRN: nn.Module
local SpatialCrossMapLRN, parent = torch.class('nn.SpatialCrossMapLRN', 'nn.Module')

---@param size integer if it is even, the window has one more plane after x's than before
---@param alpha? number 1e-4 by default
---@param beta? number 0.75 by default
---@param k? number 1 by default
function SpatialCrossMapLRN:__init(size, alpha, beta, k)
   parent.__init(self)
   self.size, self.alpha, self.beta, self.k =
      features.size(self, size), alpha or 1e-4, beta or 0.75, k or 1
end

---Averages over planes by pooling each image as one matrix, with a row for each plane.
local function meanOverPlanes(x, size)
   local planes = x:size(x:dim() - 2)
   local count = x:dim() == 4 and x:size(1) or 1
   local matrices = ops.reshape(x, arguments.shape('input', count, planes, -1))
   local how = { stride = 1, padding = { math.floor(size / 2), 0 } }
   local means = spatial.averagePool(2, matrices, { size, 1 }, how)
   return ops.reshape(ops.narrow(means, 1, 1 - size % 2, planes), arguments.shapeOf(x))
end

function SpatialCrossMapLRN:compute(input)
   if input:dim() ~= 3 and input:dim() ~= 4 then
      TH.raise(
         '%s: expected an image or a batch of them, got %s',
         self.__typename,
         tree.describe(input)
      )
   end
   local scale = ops.affine(meanOverPlanes(ops.square(input), self.size), self.alpha, self.k)
   return ops.mul(input, ops.powScalar(self:keepForBackward('scale', scale), -self.beta))
end

SpatialCrossMapLRN.compute = narrow.formula(SpatialCrossMapLRN.compute, true)

function SpatialCrossMapLRN:clearState()
   return parent.clearState(nn.utils.clear(self, 'scale', 'paddedRatio', 'accumRatio'))
end
