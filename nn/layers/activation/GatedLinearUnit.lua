local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'
local ops = require 'nn.internal.ops'

---The first half of the input, times the sigmoid of the second.
---@class nn.GatedLinearUnit: nn.Module
local GatedLinearUnit, parent = torch.class('nn.GatedLinearUnit', 'nn.Module')

---@param dim? integer the dimension to halve, by default the last
function GatedLinearUnit:__init(dim)
   parent.__init(self)
   self.dim = dim and arguments.integer(dim, 'nn.GatedLinearUnit')
end

function GatedLinearUnit:compute(input)
   local dim = axes.resolve(self, input, self.dim or -1)
   local half = input:size(dim) / 2
   if half % 1 ~= 0 then
      TH.raise('nn.GatedLinearUnit: cannot halve dimension %d, of size %d', dim, input:size(dim))
   end
   return ops.mul(input:narrow(dim, 1, half), ops.sigmoid(input:narrow(dim, half + 1, half)))
end
