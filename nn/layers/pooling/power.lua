---Pooling by the p-th root of the sum of p-th powers.
local TH = require 'torch.internal.TH'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'
local window = require 'nn.layers.internal.window'

local function checkPower(module, power)
   if type(power) ~= 'number' or power == 0 or power ~= power then
      TH.raise('%s: the power cannot be %s', torch.type(module), tostring(power))
   end
end

---Pools the windows of each plane.
---@class nn.SpatialLPPooling: nn.Sequential
local Spatial, Sequential = torch.class('nn.SpatialLPPooling', 'nn.Sequential')

---@param nInputPlane integer not used: any number of planes will do
---@param pnorm number the power
---@param kW integer the window's width
---@param kH integer and height
---@param dW? integer the step across, kW by default
---@param dH? integer and down, kH by default
function Spatial:__init(nInputPlane, pnorm, kW, kH, dW, dH)
   Sequential.__init(self)
   checkPower(self, pnorm)
   self.nInputPlane, self.kW, self.kH, self.dW, self.dH = nInputPlane, kW, kH, dW or kW, dH or kH
   self:add(pnorm == 2 and nn.Square() or nn.Power(pnorm))
   self:add(nn.SpatialAveragePooling(kW, kH, self.dW, self.dH))
   self:add(nn.MulConstant(kW * kH))
   self:add(pnorm == 2 and nn.Sqrt() or nn.Power(1 / pnorm))
end

-- Half could not hold the powers, so the parts work on floats.

function Spatial:updateOutput(input)
   if not tree.any(input, narrow.is) then return Sequential.updateOutput(self, input) end
   local output = narrow.inFloat(Sequential.updateOutput, self, input)
   return passes.publish(self, narrow.like(output, input))
end

function Spatial:updateGradInput(input, gradOutput)
   if not tree.any(input, narrow.is) then
      return Sequential.updateGradInput(self, input, gradOutput)
   end
   local gradInput = narrow.inFloat(Sequential.updateGradInput, self, input, gradOutput)
   self.gradInput = gradInput and narrow.like(gradInput, input)
   return self.gradInput
end

-- Old files sum with a convolution inside this layer, whose weights must stay as they are.
local function learnNothing() end

Spatial.accGradParameters, Spatial.accUpdateGradParameters = learnNothing, learnNothing
Spatial.zeroGradParameters, Spatial.updateParameters = learnNothing, learnNothing
Spatial.backward = nn.Module.backward

---Pools windows of features, which are the first dimension of a sample.
---@class nn.FeatureLPPooling: nn.Module
local Feature, parent = torch.class('nn.FeatureLPPooling', 'nn.Module')

---@param width integer the features in a window
---@param stride integer
---@param power number
---@param batchMode? boolean whether the input is a batch
function Feature:__init(width, stride, power, batchMode)
   parent.__init(self)
   checkPower(self, power)
   self.width, self.stride, self.power, self.batch_mode = width, stride, power, batchMode
   window.checkFields(self, 1, 'width', 'stride')
end

function Feature:compute(input)
   local dim = self.batch_mode and 2 or 1
   if input:dim() < dim or input:size(dim) < self.width then
      local format = '%s: expected at least %d features in dimension %d, got %s'
      TH.raise(format, torch.type(self), self.width, dim, tree.describe(input))
   end
   local F, windows = nn.functional, input:unfold(dim, self.width, self.stride)
   -- In units of the element with the largest power, so that none is out of range.
   local leading = (self.power > 0 and F.amax or F.amin)(ops.abs(windows:detach()), { dim = -1 })
   local units = ops.maskedFill(leading, ops.ge(leading:eq(0), F.isfinite(leading)), 1)
   local powers = ops.powScalar(ops.div(windows, ops.unsqueeze(units, input:dim())), self.power)
   local sums = F.sum(powers, { dim = -1 })
   -- The root has no slope at 0, so a window of zeros is kept away from it.
   local isZero = ops.eqScalar(sums, 0)
   local roots = ops.powScalar(ops.maskedFill(sums, isZero, 1), 1 / self.power)
   return ops.mul(ops.maskedFill(roots, isZero, 0), units)
end

Feature.compute = narrow.formula(Feature.compute)
