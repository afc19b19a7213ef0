---Pooling under PyTorch's names, of one input or of a batch. A setting is one number, or a list
---with an entry for each spatial dimension, such as `{ height, width }`.
local F = require 'nn.functional'
local TH = require 'torch.internal.TH'
local common = require 'nn.layers.pooling.common'
local modern = require 'nn.layers.internal.modern'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'
local spatial = require 'nn.layers.internal.spatial'
local window = require 'nn.layers.internal.window'

local Module, WHOLES, PERIOD = nn.Module, settings.WHOLES, option.period

---@class nn.MaxPoolOptions
---@field stride? integer|integer[] the kernel's size by default
---@field padding? integer|integer[] none by default
---@field dilation? integer|integer[] 1 by default
---@field ceilMode? boolean keeps a last window that is only partly inside
---@field returnIndices? boolean also gives a LongTensor of the maxima's places in their planes

---@class nn.AvgPoolOptions
---@field stride? integer|integer[] the kernel's size by default
---@field padding? integer|integer[] none by default
---@field ceilMode? boolean keeps a last window that is only partly inside
---@field countIncludePad? boolean whether the padding counts in an average, as it does by default
---@field divisorOverride? integer what each sum is divided by instead

local MAX = {
   stride = WHOLES,
   padding = { WHOLES, 0 },
   dilation = { WHOLES, 1 },
   ceilMode = false,
   returnIndices = false,
}

local AVERAGE = {
   stride = WHOLES,
   padding = { WHOLES, 0 },
   ceilMode = false,
   countIncludePad = true,
   divisorOverride = option.numbers(
      'a whole number other than 0',
      function(v) return v ~= 0 and option.whole.accepts(v) end
   ),
}

local SHOWN = {
   stride = 0,
   padding = 0,
   dilation = 1,
   ceilMode = false,
   countIncludePad = true,
   divisorOverride = 0,
}

local function spread(output, ...)
   if torch.type(output) == 'table' then return unpack(output) end
   return output, ...
end

---With `returnIndices`, `compute` gives a list, as containers need. A call gives its items.
local function givingIndices(class)
   function class:forward(...) return spread(Module.forward(self, ...)) end
   function class:__call__(...) return spread(Module.__call__(self, ...)) end
   function class:updateGradInput(input, gradOutput)
      if self.returnIndices and torch.isTensor(gradOutput) then gradOutput = { gradOutput } end
      return Module.updateGradInput(self, input, gradOutput)
   end
   return class
end

---A class whose fields are the settings of `nn.layers.internal.spatial`.
local function windowed(name, dims, known)
   local class, parent = modern.class(name, 'nn.Module')
   class.takesTables = 'kernelSize'

   function class:__init(kernelSize, options)
      parent.__init(self)
      for key, value in pairs(modern.options(self, options, known)) do
         self[key] = value
      end
      self.kernelSize = modern.perDimension(self, 'kernelSize', PERIOD, dims, kernelSize)
      self.stride = modern.perDimension(self, 'stride', PERIOD, dims, self.stride or kernelSize)
      self.padding = modern.perDimension(self, 'padding', option.count, dims, self.padding)
      self.dilation = self.dilation
         and modern.perDimension(self, 'dilation', PERIOD, dims, self.dilation)
   end

   function class:__tostring__()
      return modern.describe(self, table.concat(settings.list(self.kernelSize), 'x'), SHOWN)
   end

   return class
end

local function maxPool(name, dims)
   local class = givingIndices(windowed(name, dims, MAX))
   class.optionOrder = 'stride padding dilation returnIndices ceilMode'
   class.clearState = common.clearIndices
   function class:compute(input)
      window.checkInput(self, input, dims + 1)
      local maxima, indices = spatial.maxPool(dims, input, self.kernelSize, self)
      self:keepForBackward('indices', indices)
      return self.returnIndices and { maxima, ops.cast(indices, TH.C.TH_LONG) } or maxima
   end
end

local function averagePool(name, dims)
   local class = windowed(name, dims, AVERAGE)
   class.optionOrder = 'stride padding ceilMode countIncludePad divisorOverride'
   function class:compute(input)
      window.checkInput(self, input, dims + 1)
      return spatial.averagePool(dims, input, self.kernelSize, self)
   end
end

local SIZE = {
   text = PERIOD.text .. ' or false',
   accepts = function(v) return v == false or PERIOD.accepts(v) end,
}

local function adaptive(name, dims, known)
   local class, parent = modern.class(name, 'nn.Module')
   class.takesTables = 'outputSize'

   function class:__init(outputSize, options)
      parent.__init(self)
      self.outputSize = modern.perDimension(self, 'outputSize', SIZE, dims, outputSize)
      self.returnIndices = modern.options(self, options, known).returnIndices
   end

   function class:__tostring__()
      local sizes = {}
      for d, size in ipairs(settings.list(self.outputSize)) do
         sizes[d] = size or '*'
      end
      return ('%s(%s)'):format(torch.type(self), table.concat(sizes, 'x'))
   end

   return class
end

local function adaptiveMax(name, dims, pool)
   local class = givingIndices(adaptive(name, dims, { returnIndices = false }))
   class.optionOrder = 'returnIndices'
   function class:compute(input)
      window.checkInput(self, input, dims + 1)
      local maxima, indices = pool(input, self.outputSize, { returnIndices = self.returnIndices })
      return indices and { maxima, indices } or maxima
   end
end

local function adaptiveAverage(name, dims, pool)
   local class = adaptive(name, dims, {})
   function class:compute(input)
      window.checkInput(self, input, dims + 1)
      return pool(input, self.outputSize)
   end
end

---The largest element of each window of channels x length.
---@class nn.MaxPool1d: nn.Module
---@overload fun(kernelSize: integer|integer[], options?: nn.MaxPoolOptions): nn.MaxPool1d
maxPool('nn.MaxPool1d', 1)

---The largest element of each window of channels x height x width.
---```lua
---print(nn.MaxPool2d(2)(torch.randn(3, 8, 6)):size()) --> {3, 4, 3}
---```
---@class nn.MaxPool2d: nn.Module
---@overload fun(kernelSize: integer|integer[], options?: nn.MaxPoolOptions): nn.MaxPool2d
maxPool('nn.MaxPool2d', 2)

---The largest element of each window of channels x depth x height x width.
---@class nn.MaxPool3d: nn.Module
---@overload fun(kernelSize: integer|integer[], options?: nn.MaxPoolOptions): nn.MaxPool3d
maxPool('nn.MaxPool3d', 3)

---The mean of each window of channels x length.
---@class nn.AvgPool1d: nn.Module
---@overload fun(kernelSize: integer|integer[], options?: nn.AvgPoolOptions): nn.AvgPool1d
averagePool('nn.AvgPool1d', 1)

---The mean of each window of channels x height x width.
---@class nn.AvgPool2d: nn.Module
---@overload fun(kernelSize: integer|integer[], options?: nn.AvgPoolOptions): nn.AvgPool2d
averagePool('nn.AvgPool2d', 2)

---The mean of each window of channels x depth x height x width.
---@class nn.AvgPool3d: nn.Module
---@overload fun(kernelSize: integer|integer[], options?: nn.AvgPoolOptions): nn.AvgPool3d
averagePool('nn.AvgPool3d', 3)

---Pools channels x length to `outputSize` by maxima.
---@class nn.AdaptiveMaxPool1d: nn.Module
---@overload fun(outputSize: integer|(integer|false)[],
---options?: { returnIndices?: boolean }): nn.AdaptiveMaxPool1d
adaptiveMax('nn.AdaptiveMaxPool1d', 1, F.adaptiveMaxPool1d)

---Pools channels x height x width to `outputSize` by maxima. A size of false stays as it is.
---@class nn.AdaptiveMaxPool2d: nn.Module
---@overload fun(outputSize: integer|(integer|false)[],
---options?: { returnIndices?: boolean }): nn.AdaptiveMaxPool2d
adaptiveMax('nn.AdaptiveMaxPool2d', 2, F.adaptiveMaxPool2d)

---Pools channels x depth x height x width to `outputSize` by maxima.
---@class nn.AdaptiveMaxPool3d: nn.Module
---@overload fun(outputSize: integer|(integer|false)[],
---options?: { returnIndices?: boolean }): nn.AdaptiveMaxPool3d
adaptiveMax('nn.AdaptiveMaxPool3d', 3, F.adaptiveMaxPool3d)

---Pools channels x length to `outputSize` by means.
---@class nn.AdaptiveAvgPool1d: nn.Module
---@overload fun(outputSize: integer|(integer|false)[]): nn.AdaptiveAvgPool1d
adaptiveAverage('nn.AdaptiveAvgPool1d', 1, F.adaptiveAvgPool1d)

---Pools channels x height x width to `outputSize` by means. A size of false stays as it is.
---```lua
---print(nn.AdaptiveAvgPool2d { 1, false }(torch.randn(3, 8, 6)):size()) --> {3, 1, 6}
---```
---@class nn.AdaptiveAvgPool2d: nn.Module
---@overload fun(outputSize: integer|(integer|false)[]): nn.AdaptiveAvgPool2d
adaptiveAverage('nn.AdaptiveAvgPool2d', 2, F.adaptiveAvgPool2d)

---Pools channels x depth x height x width to `outputSize` by means.
---@class nn.AdaptiveAvgPool3d: nn.Module
---@overload fun(outputSize: integer|(integer|false)[]): nn.AdaptiveAvgPool3d
adaptiveAverage('nn.AdaptiveAvgPool3d', 3, F.adaptiveAvgPool3d)
