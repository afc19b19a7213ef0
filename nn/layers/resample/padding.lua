---Layers that add to the edges of each plane, or with a negative amount crop them.
local TH = require 'torch.internal.TH'
local resample = require 'nn.layers.internal.resample'
local tree = require 'torch.internal.tree'
local window = require 'nn.layers.internal.window'

local ANY_AMOUNT = -2 ^ 31

---Pads with zeros.
---@class nn.SpatialZeroPadding: nn.Module
local Zero, parent = torch.class('nn.SpatialZeroPadding', 'nn.Module')

---@param left integer
---@param right? integer like the other two, `left` by default
---@param top? integer
---@param bottom? integer
function Zero:__init(left, right, top, bottom)
   parent.__init(self)
   self.pad_l, self.pad_r, self.pad_t, self.pad_b = left, right or left, top or left, bottom or left
   window.checkFields(self, ANY_AMOUNT, 'pad_l', 'pad_r', 'pad_t', 'pad_b')
end

local function padPlanes(module, input, mode)
   window.checkInput(module, input, 3)
   local before, after = { module.pad_t, module.pad_l }, { module.pad_b, module.pad_r }
   local output = resample.pad(input, before, after, mode)
   if output:nElement() == 0 then
      TH.raise('%s: nothing is left of %s', tostring(module), tree.describe(input))
   end
   return output
end

function Zero:compute(input) return padPlanes(self, input, 'constant') end

function Zero:__tostring__()
   local format = '%s(l=%d, r=%d, t=%d, b=%d)'
   return format:format(torch.type(self), self.pad_l, self.pad_r, self.pad_t, self.pad_b)
end

---Pads with a mirror image, which does not repeat the edge. It is made like nn.SpatialZeroPadding.
---@class nn.SpatialReflectionPadding: nn.Module
local Reflection = torch.class('nn.SpatialReflectionPadding', 'nn.Module')

Reflection.__init, Reflection.__tostring__ = Zero.__init, Zero.__tostring__

function Reflection:compute(input) return padPlanes(self, input, 'reflect') end

---Pads with copies of the edge. It is made like nn.SpatialZeroPadding.
---@class nn.SpatialReplicationPadding: nn.Module
local Replication = torch.class('nn.SpatialReplicationPadding', 'nn.Module')

Replication.__init, Replication.__tostring__ = Zero.__init, Zero.__tostring__

function Replication:compute(input) return padPlanes(self, input, 'replicate') end

---Pads volumes with copies of their faces.
---@class nn.VolumetricReplicationPadding: nn.Module
local Volumetric = torch.class('nn.VolumetricReplicationPadding', 'nn.Module')

---@param left integer
---@param right? integer like the other four, `left` by default
---@param top? integer
---@param bottom? integer
---@param front? integer
---@param back? integer
function Volumetric:__init(left, right, top, bottom, front, back)
   parent.__init(self)
   self.pleft, self.pright, self.ptop, self.pbottom =
      left, right or left, top or left, bottom or left
   self.pfront, self.pback = front or left, back or left
   window.checkFields(self, ANY_AMOUNT, 'pleft', 'pright', 'ptop', 'pbottom', 'pfront', 'pback')
end

function Volumetric:compute(input)
   window.checkInput(self, input, 4)
   local before = { self.pfront, self.ptop, self.pleft }
   return resample.pad(input, before, { self.pback, self.pbottom, self.pright }, 'replicate')
end

function Volumetric:__tostring__()
   return ('%s(left=%d, right=%d, top=%d, bottom=%d, front=%d, back=%d)'):format(
      torch.type(self),
      self.pleft,
      self.pright,
      self.ptop,
      self.pbottom,
      self.pfront,
      self.pback
   )
end
