local handles = require 'torch.internal.handles'
local layers = require 'transformers.internal.layers'
local ops = require 'nn.internal.ops'

---A linear layer, plain or quantised, and a change of low rank to its weight (Hu and others, 2021).
---The change is in float also beside weights of 16 bits, in which its steps would be lost.
---@class transformers.LoRA: nn.Block
---@field base_layer nn.Module
---@field lora_A nn.Linear
---@field lora_B nn.Linear
local LoRA, parent = layers.class 'LoRA'

LoRA.takesTables = 'base'

---@param base nn.Module
---@param down torch.Tensor rank x inputs
---@param up torch.Tensor outputs x rank
---@param scale number
---@param dropout number
function LoRA:__init(base, down, up, scale, dropout)
   parent.__init(self)
   self.base_layer, self.scale, self.dropout, self._type = base, scale, dropout, base._type
   local dtype, device =
      handles.typeNamed[base._type].computed, handles.header(base.weight or base.codes).device
   self.lora_A = layers.linearWith(handles.toDevice(ops.cast(down, dtype), device))
   self.lora_B = layers.linearWith(handles.toDevice(ops.cast(up, dtype), device))
end

function LoRA:compute(x)
   local y, own = self.base_layer(x), handles.header(self.lora_A.weight).dtype
   local change = self.lora_B(self.lora_A(layers.dropout(self, ops.cast(x, own), self.dropout)))
   local sum = ops.addScaled(ops.cast(y, handles.header(change).dtype), change, self.scale)
   return ops.cast(sum, handles.header(y).dtype)
end

---The weight with the change in it.
---@return torch.Tensor
function LoRA:merged()
   local base, down = self.base_layer, handles.widened(self.lora_A.weight:detach())
   local weight = handles.widened(base.codes and base:dequantize() or base.weight:detach())
   return torch.addmm(weight, self.scale, handles.widened(self.lora_B.weight:detach()), down)
end

return LoRA.__constructor
