---Pooling of one image or of a batch. A setting is one number or `{ height, width }`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local resample = require 'nn.layers.internal.resample'
local settings = require 'nn.functional.internal.settings'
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

local readMax = option.reader('maxPool2d', {
   stride = WHOLES,
   padding = WHOLES,
   dilation = WHOLES,
   ceilMode = false,
   returnIndices = false,
})

---The largest element of each window.
---@param x torch.Tensor
---@param kernelSize integer|integer[]
---@param options? nn.functional.MaxPooling
---@return torch.Tensor maxima
---@return torch.Tensor? indices with `returnIndices`, a LongTensor of their places in their planes
function F.maxPool2d(x, kernelSize, options)
   local how, size = readMax(options), settings.wholes(kernelSize, "maxPool2d's kernel size")
   local maxima, indices = spatial.maxPool(2, tensor(x, 'maxPool2d'), size, how)
   if not how.returnIndices then return maxima end
   return maxima, ops.cast(indices, TH.C.TH_LONG)
end

---@class nn.functional.AveragePooling: nn.functional.Pooling
---@field countIncludePad? boolean whether the padding counts in an average, as it does by default
---@field divisorOverride? integer what each sum is divided by instead

local readAverage = option.reader('avgPool2d', {
   stride = WHOLES,
   padding = WHOLES,
   ceilMode = false,
   countIncludePad = true,
   divisorOverride = option.whole,
})

---The mean of each window.
---@param x torch.Tensor
---@param kernelSize integer|integer[]
---@param options? nn.functional.AveragePooling
---@return torch.Tensor
function F.avgPool2d(x, kernelSize, options)
   local how, size = readAverage(options), settings.wholes(kernelSize, "avgPool2d's kernel size")
   if how.divisorOverride == 0 then TH.raise('avgPool2d: divisorOverride cannot be 0') end
   return spatial.averagePool(2, tensor(x, 'avgPool2d'), size, how)
end

---The means of as many windows as make planes of `outputSize`.
---@param x torch.Tensor
---@param outputSize integer|(integer|false)[] false keeps the size of that dimension
---@return torch.Tensor
function F.adaptiveAvgPool2d(x, outputSize)
   local name = 'adaptiveAvgPool2d'
   local dims = tensor(x, name):dim()
   if dims < 2 then TH.raise('%s: expected images, got a tensor of %d dimensions', name, dims) end
   local given, sizes = type(outputSize) == 'table' and outputSize or { outputSize, outputSize }, {}
   if #given > 2 then TH.raise('%s: expected 2 sizes, got %d', name, #given) end
   for d = 1, 2 do
      sizes[d] = given[d] == false and x:size(dims - 2 + d) or arguments.whole(given[d], name)
   end
   return resample.adaptiveAveragePool(x, sizes)
end
