---Layers whose weight is fixed, and held in 8 or 4 bits: see `TH/quantized.h`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local modern = require 'nn.layers.internal.modern'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local unconverted = require 'nn.layers.internal.unconverted'

require 'nn.layers.linear.LookupTable'

local BITS = { option.numbers('8 or 4', function(n) return n == 8 or n == 4 end), 8 }

---@class nn.QuantizedOptions
---@field bits? 8|4 8 by default
---@field codes? torch.Tensor what `torch.ops.quantize` has made of the weight, to be shared
---@field scales? torch.Tensor likewise

local readOptions =
   option.reader('quantize', { bits = BITS, codes = option.tensor, scales = option.tensor })

local function inOwnType(module, x) return ops.cast(x, handles.typeNamed[module._type].dtype) end

---Defines what the two classes share.
---@param name string
---@param original string the class whose layers it stands for
---@return any
local function quantizedClass(name, original)
   local class, parent = modern.class(name, 'nn.Module')
   class.__version, class.bufferNames = 1, { 'codes', 'scales' }
   unconverted.declare(class, class.bufferNames)

   function class:__init(module, options)
      parent.__init(self)
      if not torch.isTypeOf(module, original) then
         modern.refuse(self, 'the layer', 'an ' .. original, module)
      elseif module.maxNorm then
         TH.raise('%s: fixed rows cannot be held to a maxNorm', name)
      end
      nn.Module.type(self, module.weight:type())
      options = readOptions(options)
      self.bits, self.codes, self.scales = options.bits, options.codes, options.scales
      self.rows, self.columns = module.weight:size(1), module.weight:size(2)
      if not (self.codes and self.scales) then
         self.codes, self.scales = torch.ops.quantize(module.weight, self.bits)
      end
      self.bias, self.gradBias = module.bias, module.gradBias
   end

   function class:dequantize()
      return inOwnType(self, torch.ops.dequantize(self.codes, self.scales, self.rows, self.columns))
   end

   return class
end

---Stands for an `nn.Linear`, with a quarter or a seventh of the memory of a weight of floats. The
---input and the bias still have gradients, and the bias is shared with that layer.
---```lua
---local layer, x = nn.Linear(64, 4), torch.randn(64)
---local small = nn.QuantizedLinear(layer, { bits = 8 })
---print((small(x) - layer(x)):abs():max() < 0.02) --> true
---```
---@class nn.QuantizedLinear: nn.Module
---@field bits 8|4
---@field bias? torch.Tensor
---@field dequantize fun(self: nn.QuantizedLinear): torch.Tensor the weight that it has in effect
---@overload fun(module: nn.Linear, options?: nn.QuantizedOptions): nn.QuantizedLinear
local Linear = quantizedClass('nn.QuantizedLinear', 'nn.Linear')

function Linear:compute(input)
   local bias = self.bias or false
   return ops.quantizedLinear(input, self.codes, self.scales, self.rows, self.columns, bias)
end

function Linear:__tostring__()
   return ('%s(%d -> %d, %d bits)'):format(torch.type(self), self.columns, self.rows, self.bits)
end

---Likewise stands for an `nn.LookupTable`.
---@class nn.QuantizedLookupTable: nn.Module
---@field bits 8|4
---@field dequantize fun(self: nn.QuantizedLookupTable): torch.Tensor likewise
---@overload fun(module: nn.LookupTable, options?: nn.QuantizedOptions): nn.QuantizedLookupTable
local LookupTable = quantizedClass('nn.QuantizedLookupTable', 'nn.LookupTable')

LookupTable.updateGradInput = nn.LookupTable.updateGradInput

function LookupTable:compute(input)
   local indices, sizes = ops.flatten(ops.cast(input, TH.C.TH_LONG), 0, -1), handles.sizesOf(input)
   local rows = ops.dequantize(self.codes, self.scales, self.rows, self.columns, indices)
   sizes[#sizes + 1] = self.columns
   return ops.reshape(inOwnType(self, rows), arguments.shape(self.__typename, unpack(sizes)))
end

function LookupTable:__tostring__()
   return ('%s(%d, %d, %d bits)'):format(torch.type(self), self.rows, self.columns, self.bits)
end

---Replaces each `nn.Linear` in a model by an `nn.QuantizedLinear`, and returns the model.
---```lua
---local model = nn.utils.quantize(nn.Sequential(nn.Linear(64, 4), nn.Tanh()), { bits = 4 })
---print(model:get(1)) --> nn.QuantizedLinear(64 -> 4, 4 bits)
---```
---@param model nn.Module
---@param options? { bits?: 8|4 } 8 by default
---@return nn.Module
function nn.utils.quantize(model, options)
   if not torch.isTypeOf(model, 'nn.Module') then
      TH.raise('quantize: expected a module, got %s', arguments.describe(model))
   end
   options = option.resolve('quantize', { bits = BITS }, options)
   local replacements = {}
   for _, layer in ipairs(model:findModules('nn.Linear')) do
      replacements[layer] = replacements[layer] or nn.modern.QuantizedLinear(layer, options)
   end
   return model:replace(function(module) return replacements[module] or module end)
end
