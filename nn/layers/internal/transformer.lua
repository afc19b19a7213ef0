---What the layers of a transformer share.
local F = require 'nn.functional'
local modern = require 'nn.layers.internal.modern'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local transformer = {}

local ACTIVATION = {
   text = '"relu", "gelu", a module or a function',
   accepts = function(v)
      return v == 'relu' or v == 'gelu' or type(v) == 'function' or torch.isTypeOf(v, 'nn.Module')
   end,
   -- A name, unlike a function, can be cloned and saved.
   convert = function(v) return v == F.relu and 'relu' or v == F.gelu and 'gelu' or v end,
}

---The options of a layer.
---@type table<string, torch.Option>
transformer.OPTIONS = {
   dimFeedforward = { option.period, 2048 },
   dropout = { option.share, 0.1 },
   activation = { ACTIVATION, 'relu' },
   layerNormEps = 1e-5,
   batchFirst = false,
   normFirst = false,
   bias = true,
}

---Their order in PyTorch.
transformer.ORDER = 'dimFeedforward dropout activation layerNormEps batchFirst normFirst bias'

---Refuses the fields of a layer, or of a model, that only its attention heeds.
---@param module nn.Module
---@param attention nn.MultiheadAttention
function transformer.checkFields(module, attention)
   modern.checkFixed(module, 'batchFirst', attention.batchFirst)
   modern.checkFixed(module, 'dModel', attention.embedDim)
   modern.checkFixed(module, 'nhead', attention.numHeads)
end

---Gives a layer its attentions, its feed-forward network, and a normalisation for each of those.
---@param layer nn.Block
---@param attentions string[] their names
---@param dModel integer
---@param nhead integer
---@param options? table
function transformer.build(layer, attentions, dModel, nhead, options)
   local o = modern.options(layer, options, transformer.OPTIONS)
   layer.dropout, layer.normFirst = o.dropout, o.normFirst
   for _, name in ipairs(attentions) do
      local own = { dropout = o.dropout, bias = o.bias, batchFirst = o.batchFirst }
      layer[name] = nn.modern.MultiheadAttention(dModel, nhead, own)
   end
   layer.linear1 = nn.Linear(dModel, o.dimFeedforward, o.bias)
   layer.linear2 = nn.Linear(o.dimFeedforward, dModel, o.bias)
   for i = 1, #attentions + 1 do
      layer['norm' .. i] = nn.modern.LayerNorm(dModel, { eps = o.layerNormEps, bias = o.bias })
   end
   layer.activation = o.activation
end

---@param attention nn.MultiheadAttention
---@param x torch.Tensor
---@param memory torch.Tensor the keys and the values
---@param mask? torch.Tensor
---@param padding? torch.Tensor
---@param isCausal? boolean
---@return torch.Tensor
function transformer.attend(attention, x, memory, mask, padding, isCausal)
   return attention:forward({
      x,
      memory,
      memory,
      attnMask = mask,
      keyPaddingMask = padding,
      isCausal = isCausal,
      needWeights = false,
   })[1]
end

---@param layer nn.Block
---@param x torch.Tensor
---@return torch.Tensor
function transformer.feedForward(layer, x)
   local activate = option.read(torch.type(layer), 'activation', ACTIVATION, layer.activation)
   if type(activate) == 'string' then activate = ops[activate] end
   return layer.linear2:forward(modern.dropout(layer, activate(layer.linear1:forward(x))))
end

---x plus what `part(layer, x, input)` makes of it, with dropout and a normalisation.
---@param layer nn.Block
---@param x torch.Tensor
---@param norm nn.Module
---@param part function
---@param input? table
---@return torch.Tensor
function transformer.residual(layer, x, norm, part, input)
   local change = part(layer, layer.normFirst and norm:forward(x) or x, input)
   local sum = ops.add(x, modern.dropout(layer, change))
   return layer.normFirst and sum or norm:forward(sum)
end

---x with zeros for the NaNs and infinities in its padding. That has a gradient of zero, but in the
---gradient of a weight a zero would not cancel them. A mask that does not fit is left to be
---refused.
---@param x torch.Tensor a sequence, or a batch of them
---@param mask any batch x length: ones of a ByteTensor, or else minus infinity, mark the padding
---@param batchFirst boolean
---@return torch.Tensor
function transformer.tamePadding(x, mask, batchFirst)
   if not torch.isTensor(mask) or x:dim() < 2 or x:nElement() == 0 then return x end
   if mask:dim() == 2 and not batchFirst then mask = mask:t() end
   if not mask:isSameSizeAs(x:select(x:dim(), 1)) then return x end
   if not mask:type():find('Byte') then mask = ops.eqScalar(mask, -math.huge) end
   return ops.fillNonFinite(x, ops.unsqueeze(settings.maskFor(x, mask), mask:dim()), 0)
end

return transformer
