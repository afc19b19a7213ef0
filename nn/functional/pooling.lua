---Pooling of one input or of a batch. A setting is one number, or a list with an entry for each
---spatial dimension, such as `{ height, width }`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local resample = require 'nn.layers.internal.resample'
local settings = require 'torch.internal.settings'
local spatial = require 'nn.layers.internal.spatial'

local tensor, WHOLES = arguments.tensor, settings.WHOLES

---@class nn.functional
local F = nn.functional

---@class nn.functional.Pooling
---@field stride? integer|integer[] the kernel's size by default
---@field padding? integer|integer[] none by default
---@field ceilMode? boolean keeps a last window that is only partly inside

---@class nn.functional.MaxPooling: nn.functional.Pooling
---@field dilation? integer|integer[] 1 by default
---@field returnIndices? boolean

local MAX = {
   stride = WHOLES,
   padding = WHOLES,
   dilation = WHOLES,
   ceilMode = false,
   returnIndices = false,
}

local function withIndices(how, maxima, indices)
   if not how.returnIndices then return maxima end
   return maxima, ops.cast(indices, TH.C.TH_LONG)
end

---@return fun(x: torch.Tensor, kernelSize: integer|integer[], options?: nn.functional.MaxPooling):
---torch.Tensor, torch.Tensor?
local function maxPool(name, dims)
   local read, sizeName = option.reader(name, MAX), name .. "'s kernel size"
   return function(x, kernelSize, options)
      local how, size = read(options), settings.wholes(kernelSize, sizeName)
      return withIndices(how, spatial.maxPool(dims, tensor(x, name), size, how))
   end
end

---The largest element of each window. With `returnIndices` it also gives a LongTensor of their
---places in their planes.
F.maxPool1d, F.maxPool2d, F.maxPool3d =
   maxPool('maxPool1d', 1), maxPool('maxPool2d', 2), maxPool('maxPool3d', 3)

---@class nn.functional.AveragePooling: nn.functional.Pooling
---@field countIncludePad? boolean whether the padding counts in an average, as it does by default
---@field divisorOverride? integer what each sum is divided by instead

local AVERAGE = {
   stride = WHOLES,
   padding = WHOLES,
   ceilMode = false,
   countIncludePad = true,
   divisorOverride = option.whole,
}

---@return fun(x: torch.Tensor, kernelSize: integer|integer[],
---options?: nn.functional.AveragePooling): torch.Tensor
local function averagePool(name, dims)
   local read, sizeName = option.reader(name, AVERAGE), name .. "'s kernel size"
   return function(x, kernelSize, options)
      local how, size = read(options), settings.wholes(kernelSize, sizeName)
      if how.divisorOverride == 0 then TH.raise('%s: divisorOverride cannot be 0', name) end
      return spatial.averagePool(dims, tensor(x, name), size, how)
   end
end

---The mean of each window.
F.avgPool1d, F.avgPool2d, F.avgPool3d =
   averagePool('avgPool1d', 1), averagePool('avgPool2d', 2), averagePool('avgPool3d', 3)

---The last `dims` sizes of the result.
local function sizesFor(name, dims, x, outputSize)
   local first, isList = tensor(x, name):dim() - dims, type(outputSize) == 'table'
   if first < 0 then
      TH.raise('%s: expected at least %d dimensions, got a tensor of %d', name, dims, x:dim())
   elseif isList and #outputSize > dims then
      TH.raise('%s: expected %d sizes, got %d', name, dims, #outputSize)
   end
   local sizes = {}
   for d = 1, dims do
      local size = outputSize
      if isList then size = outputSize[d] end
      sizes[d] = size == false and x:size(first + d) or arguments.whole(size, name)
   end
   return sizes
end

---@return fun(x: torch.Tensor, outputSize: integer|(integer|false)[]): torch.Tensor
local function adaptiveAverage(name, dims)
   return function(x, outputSize)
      return resample.adaptiveAveragePool(x, sizesFor(name, dims, x, outputSize))
   end
end

---The means of as many windows as make planes of `outputSize`, in which false keeps a size.
F.adaptiveAvgPool2d = adaptiveAverage('adaptiveAvgPool2d', 2)

---`F.adaptiveAvgPool2d` for sequences.
F.adaptiveAvgPool1d = adaptiveAverage('adaptiveAvgPool1d', 1)

---`F.adaptiveAvgPool2d` for volumes.
F.adaptiveAvgPool3d = adaptiveAverage('adaptiveAvgPool3d', 3)

---@return fun(x: torch.Tensor, outputSize: integer|(integer|false)[],
---options?: { returnIndices?: boolean }): torch.Tensor, torch.Tensor?
local function adaptiveMax(name, dims)
   local read = option.reader(name, { returnIndices = false })
   return function(x, outputSize, options)
      local how, sizes = read(options), sizesFor(name, dims, x, outputSize)
      return withIndices(how, resample.adaptiveMaxPool(x, sizes))
   end
end

---The maxima of the windows of `F.adaptiveAvgPool2d`, with indices as for `F.maxPool2d`.
F.adaptiveMaxPool2d = adaptiveMax('adaptiveMaxPool2d', 2)

---`F.adaptiveMaxPool2d` for sequences.
F.adaptiveMaxPool1d = adaptiveMax('adaptiveMaxPool1d', 1)

---`F.adaptiveMaxPool2d` for volumes.
F.adaptiveMaxPool3d = adaptiveMax('adaptiveMaxPool3d', 3)
