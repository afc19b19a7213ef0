---The layers of a model that is yet to get its weights. Each parameter is a *blank*: it has its
---shape, but only one element.
local convolutions = require 'nn.layers.convolution.common'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local passes = require 'nn.protocol.passes'

local layers = {}

---@param module nn.Module
---@param name string
---@param ... integer its sizes
function layers.addBlank(module, name, ...)
   local sizes = torch.LongStorage { ... }
   module:addParameter(name, torch.FloatTensor())
   module[name]:set(torch.FloatStorage(1), 1, sizes, torch.LongStorage(#sizes):fill(0))
end

---A layer whose constructor has not run, since that would draw all its weights.
---@return any
local function unmade(class)
   local module = torch.factory(class)()
   nn.Module.__init(module)
   return module
end

---@param inputs integer
---@param outputs integer
---@param hasBias? boolean true by default
---@return nn.Linear
function layers.linear(inputs, outputs, hasBias)
   local linear = unmade 'nn.Linear'
   layers.addBlank(linear, 'weight', outputs, inputs)
   if hasBias ~= false then layers.addBlank(linear, 'bias', outputs) end
   return linear
end

---A linear layer with this weight, and no bias.
---@param weight torch.Tensor
---@return nn.Linear
function layers.linearWith(weight)
   local linear = unmade('nn.Linear'):type(weight:type())
   passes.setParameter(linear, 'weight', weight)
   return linear
end

---@param count integer
---@param width integer
---@param padding? integer the row that gets no gradient
---@return nn.LookupTable
function layers.table(count, width, padding)
   local lookup = unmade 'nn.LookupTable'
   lookup.paddingValue = padding or 0
   layers.addBlank(lookup, 'weight', count, width)
   return lookup
end

---Gives a vector for each square of an image.
---@param channels integer
---@param width integer of those vectors
---@param side integer
---@return nn.SpatialConvolution
function layers.patches(channels, width, side)
   local convolution = unmade 'nn.SpatialConvolution'
   convolutions.setSpatial(convolution, channels, width, side, side, side, side)
   layers.addBlank(convolution, 'weight', width, channels, side, side)
   layers.addBlank(convolution, 'bias', width)
   return convolution
end

---An encoder's normalisation.
---@param config transformers.Config
---@param width integer
---@return nn.LayerNorm
function layers.norm(config, width)
   return nn.modern.LayerNorm(width, { eps = config:amount('layer_norm_eps', 1e-12) })
end

---The heads of an encoder's layer.
---@param config transformers.Config
---@param width integer of them all
---@param count string the key of their number
---@param dropout string and of their dropout
---@param usual number that dropout by default
---@return transformers.Heads
function layers.heads(config, width, count, dropout, usual)
   local each = config:headWidth(width, count, 12)
   return {
      width = each,
      scale = each ^ -0.5,
      dropout = config:probability(dropout, usual),
      isCausal = false,
   }
end

---Dropout, if the module is training.
---@param module nn.Module
---@param x torch.Tensor
---@param probability number
---@return torch.Tensor
function layers.dropout(module, x, probability)
   return module.train and probability > 0 and ops.keyedDropout(x, probability) or x
end

---@param x torch.Tensor
---@param activation string as `layers.ACTIVATION` gives it
---@return torch.Tensor
function layers.activate(x, activation) return ops[activation](x) end

---The kind of a setting that names an activation. It gives the name of that op.
layers.ACTIVATION = option.oneOf {
   gelu = 'gelu',
   gelu_fast = 'geluTanh',
   gelu_new = 'geluTanh',
   gelu_pytorch_tanh = 'geluTanh',
   relu = 'relu',
   silu = 'silu',
   swish = 'silu',
   tanh = 'tanh',
}

---The name of the type in which a module's weights are computed, on their device.
---@param module nn.Module
---@return string
function layers.computedType(module)
   local own = handles.typeNamed[module._type]
   return handles.typeOf({ dtype = own.computed, device = own.device() }).Tensor.__typename
end

---Defines a class that files know by name, but that `transformers` does not show.
---@param name string
---@param parentName? string by default a block
---@return any class
---@return any parent
function layers.class(name, parentName)
   local class, parent = torch.class('transformers.' .. name, parentName or 'nn.modern.Block', {})
   class.takesTables = 'family config settings'
   return class, parent
end

return layers
