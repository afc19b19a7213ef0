local modern = require 'nn.layers.internal.modern'
local ops = require 'nn.internal.ops'

---x times the chance that a standard normal value is below x.
---@class nn.GELU: nn.Module
local GELU, parent = modern.class('nn.GELU', 'nn.Module')

GELU.optionOrder = 'approximate'

local FORMULAS = { none = 'gelu', tanh = 'geluTanh' }

local function formulaOf(layer)
   return FORMULAS[layer.approximate]
      or modern.refuse(layer, 'approximate', '"none" or "tanh"', layer.approximate)
end

---@param options? { approximate?: 'none'|'tanh' }
function GELU:__init(options)
   parent.__init(self)
   self.approximate = modern.options(self, options, { approximate = 'none' }).approximate
   formulaOf(self)
end

function GELU:compute(input) return ops[formulaOf(self)](input) end

---x times its sigmoid.
---@class nn.SiLU: nn.Module
local SiLU = modern.class('nn.SiLU', 'nn.Module')

SiLU.optionOrder = 'inplace'

---@param options? { inplace?: boolean } accepted, but the gradient needs the input, so it is kept
function SiLU:__init(options)
   parent.__init(self)
   modern.options(self, options, { inplace = false })
end

function SiLU.compute(_, input) return ops.silu(input) end
