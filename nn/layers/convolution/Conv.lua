---Convolutions under PyTorch's names, of one input or of a batch. A setting is one number, or a
---list with an entry for each spatial dimension, such as `{ height, width }`.
local F = require 'nn.functional'
local TH = require 'torch.internal.TH'
local initial = require 'nn.layers.internal.initial'
local modern = require 'nn.layers.internal.modern'
local option = require 'torch.internal.options'
local passes = require 'nn.protocol.passes'
local resample = require 'nn.layers.internal.resample'
local settings = require 'torch.internal.settings'
local setOf = require 'torch.internal.setOf'
local spatial = require 'nn.layers.internal.spatial'
local window = require 'nn.layers.internal.window'

local WHOLES, COUNT, PERIOD = settings.WHOLES, option.count, option.period

---@class nn.ConvOptions
---@field stride? integer|integer[] 1 by default
---@field padding? integer|integer[]|'valid'|'same' on each side, none by default
---@field dilation? integer|integer[] 1 by default
---@field groups? integer of channels, each of which sees only its own part of the input
---@field bias? boolean true by default
---@field paddingMode? 'zeros'|'reflect'|'replicate'|'circular' the first by default

---@class nn.ConvTransposeOptions
---@field stride? integer|integer[] 1 by default
---@field padding? integer|integer[] what is cut from each side of the output
---@field outputPadding? integer|integer[] what is added at its end
---@field dilation? integer|integer[] 1 by default
---@field groups? integer of channels, each of which sees only its own part of the input
---@field bias? boolean true by default

local MODES =
   { zeros = 'zeros', reflect = 'reflect', replicate = 'replicate', circular = 'circular' }

local OPTIONS = {
   stride = { WHOLES, 1 },
   padding = { option.union(WHOLES, option.oneOf { valid = 0, same = 'same' }), 0 },
   dilation = { WHOLES, 1 },
   groups = { PERIOD, 1 },
   bias = true,
   paddingMode = { option.oneOf(MODES), 'zeros' },
}

local TRANSPOSED_OPTIONS = {
   stride = OPTIONS.stride,
   padding = { WHOLES, 0 },
   outputPadding = { WHOLES, 0 },
   dilation = OPTIONS.dilation,
   groups = OPTIONS.groups,
   bias = true,
   paddingMode = { option.oneOf { zeros = 'zeros' }, 'zeros' },
}

local SHOWN =
   { stride = 1, padding = 0, outputPadding = 0, dilation = 1, groups = 1, paddingMode = 'zeros' }

local function configure(layer, dims, inChannels, outChannels, kernelSize, o)
   layer.inChannels = modern.count(layer, 'inChannels', inChannels)
   layer.outChannels = modern.count(layer, 'outChannels', outChannels)
   layer.kernelSize = modern.perDimension(layer, 'kernelSize', PERIOD, dims, kernelSize)
   layer.stride = modern.perDimension(layer, 'stride', PERIOD, dims, o.stride)
   layer.dilation = modern.perDimension(layer, 'dilation', PERIOD, dims, o.dilation)
   layer.padding = o.padding == 'same' and o.padding
      or modern.perDimension(layer, 'padding', COUNT, dims, o.padding)
   layer.groups, layer.paddingMode = o.groups, o.paddingMode
   if inChannels % o.groups ~= 0 or outChannels % o.groups ~= 0 then
      local text = '%s: cannot split %d and %d channels into %d groups'
      TH.raise(text, torch.type(layer), inChannels, outChannels, o.groups)
   elseif o.padding == 'same' and math.max(unpack(layer.stride)) > 1 then
      TH.raise('%s: "same" padding needs a stride of 1', torch.type(layer))
   end
end

local function addParameters(layer, rows, columns, hasBias)
   layer:addParameter(
      'weight',
      torch.Tensor(rows, columns / layer.groups, unpack(layer.kernelSize))
   )
   if hasBias then layer:addParameter('bias', torch.Tensor(layer.outChannels)) end
   layer:reset()
end

local function reset(layer, deviation)
   initial.uniform(layer, layer.weight:nElement() / layer.weight:size(1), deviation)
end

local function describe(layer)
   local kernel = table.concat(layer.kernelSize, 'x')
   local text = ('%d -> %d, %s'):format(layer.inChannels, layer.outChannels, kernel)
   return modern.describe(layer, text, SHOWN) .. (layer.bias and '' or ' without bias')
end

local function convolutionClass(name, optionOrder)
   local class, parent = modern.class(name, 'nn.Module')
   class.optionOrder = optionOrder
   class.takesTables, class.reset, class.__tostring__ = 'kernelSize', reset, describe
   return class, parent
end

---The setting in a field along one dimension. A program may have set one number for all.
local function along(layer, name, d)
   local list = settings.list(layer[name])
   return list[d] or list[1]
end

---The input with the padding of a mode other than 'zeros'.
local function padded(layer, dims, input)
   option.read(torch.type(layer), 'paddingMode', OPTIONS.paddingMode[1], layer.paddingMode)
   local before, after = {}, {}
   for d = 1, dims do
      if layer.padding == 'same' then
         before[d], after[d] =
            spatial.samePadding(layer.weight:size(2 + d), along(layer, 'dilation', d))
      else
         before[d] = layer.padding == 'valid' and 0 or along(layer, 'padding', d)
         after[d] = before[d]
      end
   end
   return resample.pad(input, before, after, layer.paddingMode)
end

---@return any
local function convolution(name, dims, convolve)
   local class, parent = convolutionClass(name, 'stride padding dilation groups bias paddingMode')

   function class:__init(inChannels, outChannels, kernelSize, options)
      parent.__init(self)
      options = modern.options(self, options, OPTIONS)
      configure(self, dims, inChannels, outChannels, kernelSize, options)
      addParameters(self, outChannels, inChannels, options.bias)
   end

   function class:compute(input)
      window.checkInput(self, input, dims + 1)
      local hasZeros = self.paddingMode == 'zeros'
      return convolve(hasZeros and input or padded(self, dims, input), self.weight, {
         bias = self.bias,
         stride = self.stride,
         padding = hasZeros and self.padding or nil,
         dilation = self.dilation,
         groups = self.groups,
      })
   end

   return class
end

---A convolution of channels x length.
---@class nn.Conv1d: nn.Module
---@field weight torch.Tensor outChannels x (inChannels / groups) x the kernel's size
---@field bias? torch.Tensor
---@overload fun(inChannels: integer, outChannels: integer, kernelSize: integer|integer[],
---options?: nn.ConvOptions): nn.Conv1d
convolution('nn.Conv1d', 1, F.conv1d)

---A convolution of channels x height x width.
---```lua
---local convolution = nn.Conv2d(3, 16, 3, { stride = 2, padding = 1 })
---print(convolution(torch.randn(2, 3, 8, 8)):size()) --> {2, 16, 4, 4}
---```
---@class nn.Conv2d: nn.Module
---@field weight torch.Tensor outChannels x (inChannels / groups) x the kernel's sizes
---@field bias? torch.Tensor
---@overload fun(inChannels: integer, outChannels: integer, kernelSize: integer|integer[],
---options?: nn.ConvOptions): nn.Conv2d
convolution('nn.Conv2d', 2, F.conv2d)

---A convolution of channels x depth x height x width.
---@class nn.Conv3d: nn.Module
---@field weight torch.Tensor outChannels x (inChannels / groups) x the kernel's sizes
---@field bias? torch.Tensor
---@overload fun(inChannels: integer, outChannels: integer, kernelSize: integer|integer[],
---options?: nn.ConvOptions): nn.Conv3d
convolution('nn.Conv3d', 3, F.conv3d)

local CALL_OPTIONS = setOf 'outputSize'

---The output padding that gives these sizes, which may also have those of the batch and channels.
local function paddingFor(layer, dims, input, sizes)
   local name, extra = torch.type(layer), {}
   window.checkInput(layer, input, dims + 1)
   if torch.isStorage(sizes) then sizes = sizes:totable() end
   local length = type(sizes) == 'table' and #sizes == input:dim() and #sizes or dims
   option.read(name, 'outputSize', option.listOf(PERIOD, length), sizes)
   for d = 1, dims do
      local stride, size = along(layer, 'stride', d), sizes[length - dims + d]
      local reach = along(layer, 'dilation', d) * (layer.weight:size(2 + d) - 1) + 1
      local cut = 2 * along(layer, 'padding', d)
      local least = (input:size(input:dim() - dims + d) - 1) * stride - cut + reach
      if size < least or size >= least + stride then
         local text = '%s: outputSize has %d where this input can give from %d to %d'
         TH.raise(text, name, size, least, least + stride - 1)
      end
      extra[d] = size - least
   end
   return extra
end

---@return any
local function transposed(name, dims)
   local class, parent =
      convolutionClass(name, 'stride padding outputPadding groups bias dilation paddingMode')
   class.takesAllArguments = true

   function class:__init(inChannels, outChannels, kernelSize, options)
      parent.__init(self)
      local o = modern.options(self, options, TRANSPOSED_OPTIONS)
      configure(self, dims, inChannels, outChannels, kernelSize, o)
      self.outputPadding = modern.perDimension(self, 'outputPadding', COUNT, dims, o.outputPadding)
      addParameters(self, inChannels, outChannels, o.bias)
   end

   -- `compute` gets the input alone, and runs again for Torch7's backward.
   function class:updateOutput(input, sizes, ...)
      if table.maxn { ... } > 0 then TH.raise('%s takes an input and an outputSize', name) end
      if torch.type(sizes) == 'table' and sizes[1] == nil then
         sizes = option.known(sizes, CALL_OPTIONS, name).outputSize
      end
      passes.note(
         self,
         'askedPadding',
         sizes ~= nil and paddingFor(self, dims, input, sizes) or nil
      )
      return nn.Module.updateOutput(self, input)
   end

   function class:compute(input)
      window.checkInput(self, input, dims + 1)
      if self.paddingMode ~= 'zeros' then
         modern.refuse(self, 'paddingMode', '"zeros"', self.paddingMode)
      end
      return spatial.transposedConvolution(dims, input, self.weight, self.bias, {
         stride = self.stride,
         padding = self.padding,
         outputPadding = self.askedPadding or self.outputPadding,
         dilation = self.dilation,
         groups = self.groups,
      })
   end

   return class
end

---The adjoint of `nn.Conv1d`. It is called as `nn.ConvTranspose2d` is.
---@class nn.ConvTranspose1d: nn.Module
---@field weight torch.Tensor inChannels x (outChannels / groups) x the kernel's size
---@field bias? torch.Tensor
---@overload fun(inChannels: integer, outChannels: integer, kernelSize: integer|integer[],
---options?: nn.ConvTransposeOptions): nn.ConvTranspose1d
transposed('nn.ConvTranspose1d', 1)

---The adjoint of `nn.Conv2d`, which enlarges by the stride. A call may ask for an `outputSize`, in
---place of the output padding.
---```lua
---local up, x = nn.ConvTranspose2d(4, 2, 3, { stride = 2, padding = 1 }), torch.randn(4, 3, 3)
---print(up(x):size(), up(x, { outputSize = { 6, 5 } }):size()) --> {2, 5, 5} {2, 6, 5}
---```
---@class nn.ConvTranspose2d: nn.Module
---@field weight torch.Tensor inChannels x (outChannels / groups) x the kernel's sizes
---@field bias? torch.Tensor
---@overload fun(inChannels: integer, outChannels: integer, kernelSize: integer|integer[],
---options?: nn.ConvTransposeOptions): nn.ConvTranspose2d
transposed('nn.ConvTranspose2d', 2)

---The adjoint of `nn.Conv3d`. It is called as `nn.ConvTranspose2d` is.
---@class nn.ConvTranspose3d: nn.Module
---@field weight torch.Tensor inChannels x (outChannels / groups) x the kernel's sizes
---@field bias? torch.Tensor
---@overload fun(inChannels: integer, outChannels: integer, kernelSize: integer|integer[],
---options?: nn.ConvTransposeOptions): nn.ConvTranspose3d
transposed('nn.ConvTranspose3d', 3)
