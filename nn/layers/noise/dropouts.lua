---Layers that zero a random part of their input while training.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local narrow = require 'nn.layers.internal.narrow'
local noise = require 'nn.layers.internal.noise'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

local parent = nn.Module

local function setp(module, p)
   p = arguments.number(p, module.__typename)
   if p ~= p or p < 0 or p > 1 or p == 1 and module.v2 then
      local limit = module.v2 and 'below 1' or 'at most 1'
      TH.raise('%s: the probability must be at least 0 and %s, not %g', module.__typename, limit, p)
   end
   module.p = p
end

local function initialise(module, p, stochasticInference)
   parent.__init(module)
   setp(module, p or 0.5)
   module.train, module.stochastic_inference = true, stochasticInference or false
   module.noise = torch.Tensor()
end

local function isDropping(module) return module.train or module.stochastic_inference end

---Defines a class with the methods that all dropouts have.
---@return any
local function dropoutClass(name)
   local class = torch.class(name, 'nn.Module')
   class.setp = setp
   -- The gradient does not depend on the input, so programs may leave that out.
   function class:updateGradInput(input, gradOutput)
      return parent.updateGradInput(self, input or gradOutput, gradOutput)
   end
   function class:clearState() return parent.clearState(nn.utils.clear(self, 'noise')) end
   function class:__tostring__() return ('%s(%f)'):format(torch.type(self), self.p) end
   return class
end

---Zeroes each element with probability `p`, and scales up the others to keep the mean.
---```lua
---local dropout = nn.Dropout(0.5)
---dropout:evaluate()
---print(dropout:forward(torch.ones(3))) --> {1, 1, 1}
---```
---@class nn.Dropout: nn.Module
---@field setp fun(self: nn.Dropout, p: number) sets the probability
local Dropout = dropoutClass 'nn.Dropout'

---@param p? number 0.5 by default
---@param v1? boolean whether to scale down while evaluating instead
---@param inplace? boolean
---@param stochasticInference? boolean whether to drop while evaluating too
function Dropout:__init(p, v1, inplace, stochasticInference)
   self.v2, self.inplace = not v1, inplace
   initialise(self, p, stochasticInference)
end

function Dropout:compute(input)
   local kept = 1 - self.p
   if kept == 1 then return input end
   if not isDropping(self) then return self.v2 and input or ops.mulScalar(input, kept) end
   local mask = noise.bernoulli(input, kept)
   if self.v2 and narrow.is(input) then -- whose rounding of the factor would shift the mean
      return ops.scaledMul(input, self:keepForBackward('noise', mask, true), 1 / kept)
   end
   if self.v2 then mask = ops.divScalar(mask, kept) end
   return ops.mul(input, self:keepForBackward('noise', mask, true))
end

---Drops whole planes, each of which spans the last `planeDims` dimensions.
local function dropPlanes(module, input, planeDims)
   if not isDropping(module) then return ops.mulScalar(input, 1 - module.p) end
   local sizes = input:size()
   if #sizes ~= planeDims + 1 and #sizes ~= planeDims + 2 then
      TH.raise(
         '%s: expected %d or %d dimensions, got %s',
         module.__typename,
         planeDims + 1,
         planeDims + 2,
         tree.describe(input)
      )
   end
   for d = #sizes - planeDims + 1, #sizes do
      sizes[d] = 1
   end
   local mask = noise.bernoulli(input, 1 - module.p, nil, sizes)
   return ops.mul(input, module:keepForBackward('noise', mask, true))
end

---Zeroes each plane of an image with probability `p`, and scales by 1 - p while evaluating.
---@class nn.SpatialDropout: nn.Module
---@field setp fun(self: nn.SpatialDropout, p: number) sets the probability
local SpatialDropout = dropoutClass 'nn.SpatialDropout'

---@param p? number 0.5 by default
---@param stochasticInference? boolean whether to drop while evaluating too
function SpatialDropout:__init(p, stochasticInference) initialise(self, p, stochasticInference) end

function SpatialDropout:compute(input) return dropPlanes(self, input, 2) end

---`nn.SpatialDropout` for volumes.
---@class nn.VolumetricDropout: nn.Module
---@field setp fun(self: nn.VolumetricDropout, p: number) sets the probability
local VolumetricDropout = dropoutClass 'nn.VolumetricDropout'

VolumetricDropout.__init = SpatialDropout.__init

function VolumetricDropout:compute(input) return dropPlanes(self, input, 3) end
