---The reverse of a max pooling: each element goes where that module last found a maximum, among
---zeros.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local passes = require 'nn.protocol.passes'
local resample = require 'nn.layers.internal.resample'

local function attach(module, pooling, class)
   if not torch.isTypeOf(pooling, class) then
      TH.raise('%s: expected a %s, got %s', torch.type(module), class, arguments.describe(pooling))
   end
   if pooling.kW ~= pooling.dW or pooling.kH ~= pooling.dH or pooling.kT ~= pooling.dT then
      TH.raise('%s: the steps of %s differ from its sizes', torch.type(module), tostring(pooling))
   end
   module.pooling = pooling
end

local function unpool(module, input, sizes)
   local indices = module.pooling.indices
   if not (module.pooling.iwidth and indices and indices:nElement() > 0) then
      TH.raise('%s: its pooling needs a forward pass first', torch.type(module))
   end
   -- The tape keeps them, and the pooling's next untracked pass would overwrite its own.
   if passes.isFunctional() then indices = indices:clone() end
   return resample.maxUnpool(input, sizes, indices)
end

---Undoes an `nn.SpatialMaxPooling`: each element goes where that last found a maximum.
---@class nn.SpatialMaxUnpooling: nn.Module
---@field pooling nn.SpatialMaxPooling
local Spatial, parent = torch.class('nn.SpatialMaxUnpooling', 'nn.Module')

---@param pooling nn.SpatialMaxPooling whose steps are its window's sizes
function Spatial:__init(pooling)
   parent.__init(self)
   attach(self, pooling, 'nn.SpatialMaxPooling')
end

function Spatial:compute(input)
   return unpool(self, input, { self.pooling.iheight, self.pooling.iwidth })
end

function Spatial:__tostring__()
   return ('%s associated to %s'):format(torch.type(self), tostring(self.pooling))
end

---Undoes an `nn.VolumetricMaxPooling`: each element goes where that last found a maximum.
---@class nn.VolumetricMaxUnpooling: nn.Module
---@field pooling nn.VolumetricMaxPooling
local Volumetric = torch.class('nn.VolumetricMaxUnpooling', 'nn.Module')

---@param pooling nn.VolumetricMaxPooling whose steps are its window's sizes
function Volumetric:__init(pooling)
   parent.__init(self)
   attach(self, pooling, 'nn.VolumetricMaxPooling')
end

function Volumetric:compute(input)
   return unpool(self, input, { self.pooling.itime, self.pooling.iheight, self.pooling.iwidth })
end

Volumetric.__tostring__ = Spatial.__tostring__
