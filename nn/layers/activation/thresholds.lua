local TH = require 'torch.internal.TH'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'

---Replaces the values that are not above a threshold.
---@class nn.Threshold: nn.Module
local Threshold, parent = torch.class('nn.Threshold', 'nn.Module')

---@param threshold? number 1e-6 by default
---@param value? number the replacement, 0 by default
---@param inplace? boolean
function Threshold:__init(threshold, value, inplace)
   parent.__init(self)
   self.threshold, self.val, self.inplace = threshold or 1e-6, value or 0, inplace or false
   self:validateParameters()
end

---In place, the backward pass sees the output for the input, and must be able to tell what was
---replaced.
function Threshold:validateParameters()
   if self.inplace and self.val > self.threshold then
      TH.raise(
         'nn.Threshold: in place, the value %g must not exceed the threshold %g',
         self.val,
         self.threshold
      )
   end
end

function Threshold:compute(input)
   self:validateParameters()
   -- On the tape relu keeps only its result, which the next layer keeps anyway. A derived backward
   -- pass must read the input instead, as a later layer may have changed `output` in place.
   if self.threshold == 0 and self.val == 0 and not passes.isDeferred() then
      return ops.relu(input)
   end
   return ops.threshold(input, narrow.rounded(self.threshold, input), self.val)
end

---max(input, 0).
---```lua
---print(nn.ReLU():forward(torch.Tensor { -1, 2 })) --> {0, 2}
---```
---@class nn.ReLU: nn.Threshold
local ReLU = torch.class('nn.ReLU', 'nn.Threshold')

---@param inplace? boolean
function ReLU:__init(inplace) Threshold.__init(self, 0, 0, inplace) end
