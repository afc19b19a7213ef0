local modern = require 'nn.layers.internal.modern'
local ops = require 'nn.internal.ops'

---x times the chance that a standard normal value is below x.
---@class nn.GELU: nn.Module
local GELU, parent = modern.class('nn.GELU', 'nn.Module')

---@param options? { approximate?: 'none'|'tanh' }
function GELU:__init(options)
   parent.__init(self)
   self.approximate = modern.options(self, options, { approximate = 'none' }).approximate
   if self.approximate ~= 'none' and self.approximate ~= 'tanh' then
      modern.refuse(self, 'approximate', '"none" or "tanh"', self.approximate)
   end
end

function GELU:compute(input)
   return self.approximate == 'tanh' and ops.geluTanh(input) or ops.gelu(input)
end

---x times its sigmoid.
---@class nn.SiLU: nn.Module
local SiLU = modern.class('nn.SiLU', 'nn.Module')

---@param options? { inplace?: boolean } accepted, but the gradient needs the input, so it is kept
function SiLU:__init(options)
   parent.__init(self)
   modern.options(self, options, { inplace = false })
end

function SiLU.compute(_, input) return ops.silu(input) end
