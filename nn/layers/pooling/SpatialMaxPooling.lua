local spatial = require 'nn.internal.spatial'

---The maximum of each window in each plane.
---@class nn.SpatialMaxPooling: nn.Module
---@field indices torch.Tensor where in its plane each maximum of the last forward pass was
local SpatialMaxPooling, parent = torch.class('nn.SpatialMaxPooling', 'nn.Module')

---@param kW integer the window's width
---@param kH integer and height
---@param dW? integer the step across, kW by default
---@param dH? integer and down, kH by default
---@param padW? integer how far windows may reach past the left and the right, 0 by default
---@param padH? integer and past the top and the bottom
function SpatialMaxPooling:__init(kW, kH, dW, dH, padW, padH)
   parent.__init(self)
   self.kW, self.kH, self.dW, self.dH = kW, kH, dW or kW, dH or kH
   self.padW, self.padH, self.ceil_mode = padW or 0, padH or 0, false
   self.indices = torch.IntTensor()
end

---Keeps a last window that is only partly inside the input.
---@return nn.SpatialMaxPooling self
function SpatialMaxPooling:ceil()
   self.ceil_mode = true
   return self
end

---Drops such a window, as by default.
---@return nn.SpatialMaxPooling self
function SpatialMaxPooling:floor()
   self.ceil_mode = false
   return self
end

function SpatialMaxPooling:compute(input)
   local maxima, indices = spatial.maxPool(2, input, { self.kH, self.kW }, {
      stride = { self.dH, self.dW },
      padding = { self.padH or 0, self.padW or 0 },
      ceilMode = self.ceil_mode,
   })
   self:keepForBackward('indices', indices)
   return maxima
end

function SpatialMaxPooling:clearState() return parent.clearState(nn.utils.clear(self, 'indices')) end

function SpatialMaxPooling:__tostring__()
   local padW, padH = self.padW or 0, self.padH or 0
   return ('%s(%dx%d, %d,%d%s)'):format(
      torch.type(self),
      self.kW,
      self.kH,
      self.dW,
      self.dH,
      (padW ~= 0 or padH ~= 0) and (', %d,%d'):format(padW, padH) or ''
   )
end
