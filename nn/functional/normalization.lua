---Normalisations that treat each sample by itself.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'

---@class nn.functional
local F = nn.functional

---@class nn.NormOptions
---@field weight? torch.Tensor scales the result
---@field bias? torch.Tensor and shifts it
---@field eps? number added to the variance, 1e-5 by default

local NORM_OPTIONS = { weight = true, bias = true, eps = true }
local RMS_OPTIONS = { weight = true, eps = true }

local function shapeOf(sizes, name)
   if type(sizes) == 'table' then return arguments.shape(name, unpack(sizes)) end
   return arguments.shape(name, sizes)
end

local function weightBiasEps(options, name)
   options = option.known(options, NORM_OPTIONS, name)
   return arguments.optionalTensor(options.weight, name) or false,
      arguments.optionalTensor(options.bias, name) or false,
      arguments.number(options.eps or 1e-5, name)
end

---Gives each slice over the last dimensions of x the mean 0 and the variance 1.
---@param x torch.Tensor
---@param shape integer|integer[]|torch.Storage the sizes of those dimensions
---@param options? nn.NormOptions
---@return torch.Tensor
function F.layerNorm(x, shape, options)
   return ops.layerNorm(x, shapeOf(shape, 'layerNorm'), weightBiasEps(options, 'layerNorm'))
end

---Gives each group of channels in each sample the mean 0 and the variance 1.
---@param x torch.Tensor batch x channels x ...
---@param groups integer
---@param options? nn.NormOptions whose tensors have an element for each channel
---@return torch.Tensor
function F.groupNorm(x, groups, options)
   if arguments.integer(groups, 'groupNorm') ~= groups then
      TH.raise('groupNorm: the number of groups cannot be %s', arguments.describe(groups))
   end
   return ops.groupNorm(x, groups, weightBiasEps(options, 'groupNorm'))
end

---Divides each slice over the last dimensions of x by its root mean square.
---@param x torch.Tensor
---@param shape integer|integer[]|torch.Storage the sizes of those dimensions
---@param options? { weight?: torch.Tensor, eps?: number } eps is by default the type's precision
---@return torch.Tensor
function F.rmsNorm(x, shape, options)
   options = option.known(options, RMS_OPTIONS, 'rmsNorm')
   local precision = x:type():find('Double') and 2 ^ -52 or 2 ^ -23
   return ops.rmsNorm(
      x,
      shapeOf(shape, 'rmsNorm'),
      arguments.optionalTensor(options.weight, 'rmsNorm') or false,
      arguments.number(options.eps or precision, 'rmsNorm')
   )
end
