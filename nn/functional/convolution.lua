---Convolutions of one input or of a batch. A setting is one number, or a list with an entry for
---each spatial dimension, such as `{ height, width }`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local option = require 'torch.internal.options'
local resample = require 'nn.layers.internal.resample'
local settings = require 'torch.internal.settings'
local spatial = require 'nn.layers.internal.spatial'

local tensor, WHOLES = arguments.tensor, settings.WHOLES

---@class nn.functional
local F = nn.functional

---@class nn.functional.Convolution
---@field bias? torch.Tensor
---@field stride? integer|integer[] 1 by default
---@field padding? integer|integer[]|'valid'|'same' zeros on each side, none by default
---@field dilation? integer|integer[] 1 by default
---@field groups? integer 1 by default

local PADDING = option.union(WHOLES, option.oneOf { valid = 0, same = 'same' })

local function entry(setting, d) return type(setting) == 'table' and setting[d] or setting or 1 end

---Sets the padding that keeps x's size. Where it is odd, x itself gets the last zero.
local function padSame(name, dims, x, weight, how)
   local padding, none, odd, anyOdd = {}, {}, {}, false
   how.padding = padding
   if weight:dim() ~= dims + 2 then return x end -- which the convolution refuses
   for d = 1, dims do
      local stride, dilation = entry(how.stride, d), entry(how.dilation, d)
      if type(stride) ~= 'number' or type(dilation) ~= 'number' then return x end -- likewise
      if stride ~= 1 then
         TH.raise('%s: "same" padding needs a stride of 1, not %d', name, stride)
      end
      local before, after = spatial.samePadding(weight:size(d + 2), dilation)
      padding[d], none[d], odd[d] = before, 0, after - before
      anyOdd = anyOdd or odd[d] == 1
   end
   return anyOdd and resample.pad(x, none, odd) or x
end

local function reader(name, known)
   known.bias, known.groups = option.tensor, option.whole
   known.stride, known.dilation = WHOLES, WHOLES
   return option.reader(name, known)
end

---@return fun(x: torch.Tensor, weight: torch.Tensor, options?: nn.functional.Convolution):
---torch.Tensor
local function convolution(name, dims)
   local read = reader(name, { padding = PADDING })
   return function(x, weight, options)
      local how = read(options)
      x, weight = tensor(x, name), tensor(weight, name)
      if how.padding == 'same' then x = padSame(name, dims, x, weight, how) end
      return spatial.convolution(dims, x, weight, how.bias, how)
   end
end

---Correlates x (batch, planes, ...) with weight (result planes, planes / groups, ...).
---```lua
---local x, weight = torch.randn(1, 3, 8, 8), torch.randn(4, 3, 3, 3)
---print(nn.functional.conv2d(x, weight, { stride = 2, padding = 1 }):size()) --> {1, 4, 4, 4}
---```
F.conv1d, F.conv2d = convolution('conv1d', 1), convolution('conv2d', 2)

---`F.conv2d` for volumes.
F.conv3d = convolution('conv3d', 3)

---@class nn.functional.TransposedConvolution: nn.functional.Convolution
---@field outputPadding? integer|integer[] rows and columns added at the end of the result

---@return fun(x: torch.Tensor, weight: torch.Tensor,
---options?: nn.functional.TransposedConvolution): torch.Tensor
local function transposed(name, dims)
   local read = reader(name, { padding = WHOLES, outputPadding = WHOLES })
   return function(x, weight, options)
      local how = read(options)
      x, weight = tensor(x, name), tensor(weight, name)
      return spatial.transposedConvolution(dims, x, weight, how.bias, how)
   end
end

---The adjoint of `conv2d`, which enlarges by the stride. The weight is (planes, result planes /
---groups, height, width), and the padding is a number or a pair.
F.convTranspose2d = transposed('convTranspose2d', 2)

---`F.convTranspose2d` for sequences.
F.convTranspose1d = transposed('convTranspose1d', 1)

---`F.convTranspose2d` for volumes.
F.convTranspose3d = transposed('convTranspose3d', 3)
