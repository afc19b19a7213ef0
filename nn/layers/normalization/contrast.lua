---Normalisation of each pixel by its neighbourhood in all planes, weighted by a kernel: a matrix of
---odd sizes, or a vector that is applied across and then down.
---
---The passes read the field `kernel`. The fields that hold modules say the same in the form that
---Torch7 runs, so that it can load what is saved here.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local features = require 'nn.layers.internal.features'
local handles = require 'torch.internal.handles'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'
local tree = require 'torch.internal.tree'

local F = nn.functional

local function setNeighbourhood(module, planes, kernel)
   nn.Module.__init(module)
   kernel = arguments.optionalTensor(kernel, module.__typename) or torch.ones(9, 9)
   local dim = kernel:dim()
   if dim ~= 1 and dim ~= 2 or kernel:nElement() % 2 == 0 then
      TH.raise(
         '%s: the kernel must be a vector or a matrix of odd sizes, not %s',
         module.__typename,
         tree.describe(kernel)
      )
   end
   module.nInputPlane = features.size(module, planes or 1)
   module.kernel = torch.Tensor(kernel:size()):copy(kernel:detach())
   if module.kernel:sum() == 0 then TH.raise('%s: the kernel sums to 0', module.__typename) end
end

local function setThreshold(module, threshold, thresval)
   module.threshold, module.thresval = threshold or 1e-4, thresval or threshold or 1e-4
end

-- The computation

---Convolves one plane with the kernel, scaled to sum to 1, keeping its size.
local function blur(plane, kernel)
   local function pass(x, height, width)
      local weight = ops.reshape(kernel, arguments.shape('kernel', 1, 1, height, width))
      return spatial.convolution(
         2,
         x,
         weight,
         nil,
         { padding = { (height - 1) / 2, (width - 1) / 2 } }
      )
   end
   kernel = narrow.widened(kernel)
   kernel = ops.cast(ops.div(kernel, F.sum(kernel)), handles.header(plane).dtype)
   if kernel:dim() == 2 then return pass(plane, kernel:size(1), kernel:size(2)) end
   return pass(pass(plane, 1, kernel:size(1)), kernel:size(1), 1)
end

---The weighted sum of x around each pixel, and the share of the weights that fell inside the image.
local function localSums(module, x)
   local dim = x:dim()
   if dim ~= 3 and dim ~= 4 or x:size(dim - 2) ~= module.nInputPlane then
      TH.raise(
         '%s: expected an image of %d planes or a batch of them, got %s',
         module.__typename,
         module.nInputPlane,
         tree.describe(x)
      )
   end
   local ones = x.new(1, x:size(dim - 1), x:size(dim)):fill(1)
   return blur(x:mean(dim - 2), module.kernel), blur(ones, module.kernel)
end

-- Torch7's form

local function withKernel(convolution, kernel)
   local rows = convolution.weight:view(-1, kernel:nElement())
   rows:copy(kernel:view(1, -1):expandAs(rows))
   convolution.bias:zero()
   return convolution
end

---Adds the modules that sum over the neighbourhood to a Sequential.
local function addEstimator(network, module)
   local kernel, planes = module.kernel, module.nInputPlane
   local height, width = kernel:size(1), kernel:size(kernel:dim())
   local padH, padW = (height - 1) / 2, (width - 1) / 2
   network:add(nn.SpatialZeroPadding(padW, padW, padH, padH))
   if kernel:dim() == 1 then
      network:add(
         withKernel(nn.SpatialConvolutionMap(nn.tables.oneToOne(planes), width, 1), kernel)
      )
      width = 1
   end
   network:add(withKernel(nn.SpatialConvolution(planes, 1, width, height), kernel))
   return network:add(nn.Replicate(planes, 1, 3))
end

---Subtracts the mean of its neighbourhood from each pixel.
---@class nn.SpatialSubtractiveNormalization: nn.Module
---@field kernel torch.Tensor
local Subtractive = torch.class('nn.SpatialSubtractiveNormalization', 'nn.Module')

---@param nInputPlane? integer 1 by default
---@param kernel? torch.Tensor by default 9 x 9 and flat
function Subtractive:__init(nInputPlane, kernel)
   setNeighbourhood(self, nInputPlane, kernel)
   self.kernel:div(self.kernel:sum() * self.nInputPlane)
   self.meanestimator = addEstimator(nn.Sequential(), self)
   self.subtractor, self.divider, self.coef = nn.CSubTable(), nn.CDivTable(), torch.ones(1, 1, 1)
end

function Subtractive:compute(input) return ops.sub(input, ops.div(localSums(self, input))) end

Subtractive.compute = narrow.formula(Subtractive.compute, true)

---Divides each pixel by the root mean square of its neighbourhood.
---@class nn.SpatialDivisiveNormalization: nn.Module
---@field kernel torch.Tensor
local Divisive = torch.class('nn.SpatialDivisiveNormalization', 'nn.Module')

---@param nInputPlane? integer 1 by default
---@param kernel? torch.Tensor by default 9 x 9 and flat
---@param threshold? number a divisor that is no larger than this is replaced, 1e-4 by default
---@param thresval? number by this, which by default is the threshold
function Divisive:__init(nInputPlane, kernel, threshold, thresval)
   setNeighbourhood(self, nInputPlane, kernel)
   setThreshold(self, threshold, thresval)
   -- A vector is applied twice, so it takes only the root of the division by the planes.
   self.kernel:div(self.kernel:sum() * self.nInputPlane ^ (self.kernel:dim() / 2))
   self.meanestimator = addEstimator(nn.Sequential(), self)
   self.stdestimator = addEstimator(nn.Sequential():add(nn.Square()), self):add(nn.Sqrt())
   self.normalizer, self.divider, self.coef = nn.CDivTable(), nn.CDivTable(), torch.ones(1, 1, 1)
   self.thresholder = nn.Threshold(self.threshold, self.thresval)
end

function Divisive:compute(input)
   local squares, inside = localSums(self, ops.square(input))
   -- The inner threshold stops the infinite slope of the root where a neighbourhood is all zeros.
   local spread = ops.div(ops.sqrt(ops.threshold(squares, 0, 0)), inside)
   return ops.div(input, ops.threshold(spread, self.threshold, self.thresval))
end

Divisive.compute = narrow.formula(Divisive.compute, true)

---Subtractive, then divisive normalisation.
---@class nn.SpatialContrastiveNormalization: nn.Module
---@field normalizer nn.Sequential the two
local Contrastive = torch.class('nn.SpatialContrastiveNormalization', 'nn.Module')

---@param nInputPlane? integer 1 by default
---@param kernel? torch.Tensor by default 9 x 9 and flat
---@param threshold? number as for `nn.SpatialDivisiveNormalization`
---@param thresval? number likewise
function Contrastive:__init(nInputPlane, kernel, threshold, thresval)
   setNeighbourhood(self, nInputPlane, kernel)
   setThreshold(self, threshold, thresval)
   self.normalizer = nn.Sequential()
      :add(nn.SpatialSubtractiveNormalization(nInputPlane, kernel))
      :add(nn.SpatialDivisiveNormalization(nInputPlane, kernel, threshold, thresval))
end

function Contrastive:compute(input)
   local subtractive, divisive = unpack(self.normalizer.modules)
   return divisive:compute(subtractive:compute(input))
end

Contrastive.compute = narrow.formula(Contrastive.compute, true)
