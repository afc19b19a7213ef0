local handles = require 'torch.internal.handles'
local layers = require 'transformers.internal.layers'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local unconverted = require 'nn.layers.internal.unconverted'

---The angles by which positions turn the queries and the keys. They stay floats in a model of 16
---bits, whose numbers could not tell one position from the next.
---@class transformers.Rotary: nn.Module
---@field frequencies torch.Tensor
local Rotary, parent = layers.class('Rotary', 'nn.Module')

unconverted.declare(Rotary, { 'frequencies' })

---The ways to stretch the frequencies over a longer text than the model first learnt from.
---@type table<string, fun(frequencies: torch.Tensor, scaling: transformers.Config): torch.Tensor>
local STRETCHES = {}

function STRETCHES.default(frequencies) return frequencies end

function STRETCHES.linear(frequencies, scaling) return frequencies / scaling:amount 'factor' end

---Waves that repeated often in such a text stay as they are, and long ones are stretched.
function STRETCHES.llama3(frequencies, scaling)
   local low, high = scaling:amount 'low_freq_factor', scaling:amount 'high_freq_factor'
   local turns = frequencies * (scaling:count 'original_max_position_embeddings' / (2 * math.pi))
   local kept = ((turns - low) / (high - low)):clamp(0, 1)
   return torch.cmul(frequencies, kept + (1 - kept) / scaling:amount 'factor')
end

---@param config transformers.Config
---@param width integer of a head
function Rotary:__init(config, width)
   parent.__init(self)
   if width % 2 ~= 0 then config:refuse('heads of the odd width %d cannot be turned', width) end
   local scaling = config:part 'rope_scaling' or config:part 'rope_parameters' or config
   local base = scaling:amount('rope_theta', config.values.rope_theta or 10000)
   local stretch =
      scaling:read('rope_type', option.oneOf(STRETCHES), scaling.values.type or 'default')
   config:insist { partial_rotary_factor = 1, rope_interleaved = false }
   scaling:insist { partial_rotary_factor = 1 }
   -- Each step is rounded to float where Hugging Face rounds it, or far positions would differ.
   local exponents = torch.FloatTensor():range(0, width - 2, 2):div(width)
   self.frequencies = stretch(torch.pow(base, exponents:double()):float():cinv(), scaling)
end

---@param positions torch.Tensor batch x length, counted from 1
---@return { cosines: torch.Tensor, sines: torch.Tensor }
function Rotary:compute(positions)
   local steps = ops.cast(positions - 1, handles.header(self.frequencies).dtype)
   local angles = ops.mul(ops.unsqueeze(steps, 2), self.frequencies)
   angles = ops.cast(angles, handles.typeNamed[self._type].computed)
   return { cosines = ops.cos(angles), sines = ops.sin(angles) }
end

return Rotary.__constructor
