---Activations and dropout. With `inplace`, where PyTorch has it, the result is written to x.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local C, scope, header, adopt = TH.C, TH.scope, handles.header, handles.adopt
local tensor = arguments.tensor

---@class nn.functional
local F = nn.functional

local function overwrite(op, x, input, how)
   C.TH_deferCall(scope)
   C.TH_assign(scope, x, op(scope, input, how))
   return x
end

---@param op fun(s: any, x: any, how: table): any in the manner of TH's functions
local function activation(name, known, op)
   known.inplace = false
   local read = option.reader(name, known)
   return function(x, options)
      local how = read(options)
      if not how.inplace then return handles.apply(op, tensor(x, name), how) end
      -- The gradient may need the values that are about to be lost.
      local input = C.TH_isTracked(scope, tensor(x, name)) and x:clone() or x
      return TH.call(overwrite, op, x, input, how)
   end
end

---max(x, 0).
---@type fun(x: torch.Tensor, options?: { inplace?: boolean }): torch.Tensor
F.relu = activation(
   'relu',
   {},
   function(s, x)
      return not handles.isFloating(x) and C.TH_maskedFill(s, x, C.TH_ltScalar(s, x, 0), 0)
         or C.TH_relu(s, x)
   end
)

---x where it is positive, and elsewhere x times `negativeSlope`, which is 0.01 by default.
---@type fun(x: torch.Tensor, options?: { negativeSlope?: number, inplace?: boolean }): torch.Tensor
F.leakyRelu = activation(
   'leakyRelu',
   { negativeSlope = 0.01 },
   function(s, x, how) return C.TH_leakyRelu(s, x, how.negativeSlope) end
)

---x where it is positive, and elsewhere alpha (exp(x) - 1). `alpha` is 1 by default.
---@type fun(x: torch.Tensor, options?: { alpha?: number, inplace?: boolean }): torch.Tensor
F.elu = activation('elu', { alpha = 1 }, function(s, x, how) return C.TH_elu(s, x, how.alpha) end)

---x sigmoid(x).
---@type fun(x: torch.Tensor, options?: { inplace?: boolean }): torch.Tensor
F.silu = activation('silu', {}, function(s, x) return C.TH_silu(s, x) end)

---Zeroes each element with probability `p`, 0.5 by default, and scales up the others to keep the
---mean. It does nothing if `training` is false.
---@type fun(x: torch.Tensor, options?: { p?: number, training?: boolean, inplace?: boolean }):
---torch.Tensor
F.dropout = activation(
   'dropout',
   { p = { option.share, 0.5 }, training = true },
   function(s, x, how) return C.TH_keyedDropout(s, x, how.training and how.p or 0) end
)

local function ofFractions(op, x)
   return adopt(op(scope, C.TH_cast(scope, x, settings.floating(header(x).dtype))))
end

---Integers give the default floating type.
---@function nn.functional.sigmoid(x) 1 / (1 + exp(-x)).
---@function nn.functional.tanh(x) The hyperbolic tangent.
---@function nn.functional.erf(x) The error function.
---@function nn.functional.expm1(x) exp(x) - 1, which is exact near 0.
---@function nn.functional.log2(x) The logarithm to the base 2.
for name in ('sigmoid tanh erf expm1 log2'):gmatch('%S+') do
   F[name] = function(x) return TH.call(ofFractions, C['TH_' .. name], tensor(x, name)) end
end

---The logarithm of the sigmoid, without overflow.
---@param x torch.Tensor
---@return torch.Tensor
function F.logsigmoid(x) return ops.logSigmoid(tensor(x, 'logsigmoid')) end

local readGlu = settings.readerAfter('glu', 'dim', { dim = { option.whole, -1 } })

local function gated(x, dim, half)
   local wide = C.TH_widened(scope, x)
   local gate = C.TH_sigmoid(scope, C.TH_narrow(scope, wide, dim, half, half))
   local product = C.TH_mul(scope, C.TH_narrow(scope, wide, dim, 0, half), gate)
   return adopt(C.TH_cast(scope, product, header(x).dtype))
end

---The first half of x along `dim`, by default the last, times the sigmoid of the second.
---@param x torch.Tensor
---@param dim? integer
---@param options? { dim?: integer }
---@return torch.Tensor
---@overload fun(x: torch.Tensor, options: table): torch.Tensor
function F.glu(x, dim, options)
   local along, sizes = readGlu(dim, options).dim, handles.sizesOf(tensor(x, 'glu'))
   local size = sizes[along < 0 and #sizes + 1 + along or along]
   if not size or size % 2 ~= 0 then
      TH.raise('glu: cannot halve dimension %d of the size %s', along, table.concat(sizes, 'x'))
   end
   return TH.call(gated, x, settings.dim(along, 'glu'), size / 2)
end

local readGelu = option.reader('gelu', {
   approximate = { option.oneOf({ none = 'gelu', tanh = 'geluTanh' }), 'none' },
})

---x times the standard normal distribution function of x.
---@param x torch.Tensor
---@param options? { approximate?: 'none'|'tanh' }
---@return torch.Tensor
function F.gelu(x, options) return ops[readGelu(options).approximate](tensor(x, 'gelu')) end

local readSoftplus = option.reader('softplus', { beta = 1, threshold = 20 })

---log(1 + exp(beta x)) / beta, or just x where beta x is above the threshold.
---@param x torch.Tensor
---@param options? { beta?: number, threshold?: number } 1 and 20 by default
---@return torch.Tensor
function F.softplus(x, options)
   local how = readSoftplus(options)
   return ops.softplus(x, how.beta, how.threshold)
end

local function along(op, x, how)
   local dims = header(x).dim
   local dim = how.dim or (dims < 2 or dims == 3) and 0 or 1
   local scores = how.dtype and C.TH_cast(scope, x, how.dtype.dtype) or x
   local result = dims > 0 and op(scope, scores, dim)
      or C.TH_squeeze(scope, op(scope, C.TH_unsqueeze(scope, scores, 0), dim), 0)
   -- A `dtype` that was asked for overrules an autocast.
   return adopt(how.dtype and C.TH_cast(scope, result, how.dtype.dtype) or result)
end

---@return fun(x: torch.Tensor, dim?: integer|table,
---options?: { dim?: integer, dtype?: string }): torch.Tensor
local function normalising(name)
   local read = settings.readerAfter(name, 'dim', { dim = settings.DIM, dtype = settings.TYPE })
   local op = C['TH_' .. name]
   return function(x, dim, options)
      local how = read(dim, options)
      return TH.call(along, op, tensor(x, name), how)
   end
end

---By default `dim` is the first dimension of a vector or an image, and the second of a batch of
---either.
---```lua
---print(nn.functional.softmax(torch.zeros(1, 2), 2)) --> {{0.5, 0.5}}
---```
---@function nn.functional.softmax exp(x), scaled to sum to 1 along `dim`.
---@function nn.functional.logSoftmax The logarithm of `F.softmax`.
F.softmax, F.logSoftmax = normalising 'softmax', normalising 'logSoftmax'
