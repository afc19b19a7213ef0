---Normalisations that treat each sample by itself, and so do the same in training and evaluation.
local TH = require 'torch.internal.TH'
local modern = require 'nn.layers.internal.modern'
local option = require 'torch.internal.options'
local tree = require 'torch.internal.tree'

local F = nn.functional

local function reset(module)
   if module.weight then module.weight:detach():fill(1) end
   if module.bias then module.bias:detach():zero() end
end

local function addAffine(module, sizes, weight, bias)
   if weight then module:addParameter('weight', torch.ones(unpack(sizes))) end
   if weight and bias then module:addParameter('bias', torch.zeros(unpack(sizes))) end
end

local function sizeList(module, shape)
   if torch.isStorage(shape) then shape = shape:totable() end
   if type(shape) ~= 'table' then shape = { shape } end
   local sizes = {}
   for i = 1, math.max(#shape, 1) do
      sizes[i] = modern.count(module, 'a size', shape[i])
   end
   return sizes
end

local function withShape(module)
   return ('%s(%s)'):format(torch.type(module), table.concat(module.normalizedShape, 'x'))
end

---Gives each slice over the last dimensions the mean 0 and the variance 1, then scales and shifts.
---@class nn.LayerNorm: nn.Module
---@field weight? torch.Tensor
---@field bias? torch.Tensor
local LayerNorm, parent = modern.class('nn.LayerNorm', 'nn.Module')

LayerNorm.reset, LayerNorm.__tostring__, LayerNorm.takesTables = reset, withShape, 'normalizedShape'
LayerNorm.optionOrder = 'eps elementwiseAffine bias'

---@param normalizedShape integer|integer[]|torch.Storage the sizes of those dimensions
---@param options? { eps?: number, elementwiseAffine?: boolean, bias?: boolean }
function LayerNorm:__init(normalizedShape, options)
   parent.__init(self)
   options = modern.options(self, options, { eps = 1e-5, elementwiseAffine = true, bias = true })
   self.normalizedShape, self.eps = sizeList(self, normalizedShape), options.eps
   addAffine(self, self.normalizedShape, options.elementwiseAffine, options.bias)
end

function LayerNorm:compute(input)
   modern.checkFixed(self, 'elementwiseAffine', not not self.weight)
   local options = { weight = self.weight, bias = self.bias, eps = self.eps }
   return F.layerNorm(input, self.normalizedShape, options)
end

---Divides each slice over the last dimensions by its root mean square, then scales it.
---@class nn.RMSNorm: nn.Module
---@field weight? torch.Tensor
local RMSNorm = modern.class('nn.RMSNorm', 'nn.Module')

RMSNorm.reset, RMSNorm.__tostring__, RMSNorm.takesTables = reset, withShape, 'normalizedShape'
RMSNorm.optionOrder = 'eps elementwiseAffine'

---@param normalizedShape integer|integer[]|torch.Storage the sizes of those dimensions
---@param options? { eps?: number, elementwiseAffine?: boolean } eps is by default the precision of
---the input's type
function RMSNorm:__init(normalizedShape, options)
   parent.__init(self)
   options = modern.options(self, options, { eps = option.number, elementwiseAffine = true })
   self.normalizedShape, self.eps = sizeList(self, normalizedShape), options.eps
   addAffine(self, self.normalizedShape, options.elementwiseAffine, false)
end

function RMSNorm:compute(input)
   modern.checkFixed(self, 'elementwiseAffine', not not self.weight)
   return F.rmsNorm(input, self.normalizedShape, { weight = self.weight, eps = self.eps })
end

---Normalises each group of channels in each sample of a batch, then scales and shifts each channel.
---@class nn.GroupNorm: nn.Module
---@field weight? torch.Tensor
---@field bias? torch.Tensor
local GroupNorm = modern.class('nn.GroupNorm', 'nn.Module')

GroupNorm.reset, GroupNorm.optionOrder = reset, 'eps affine'

---@param numGroups integer
---@param numChannels integer
---@param options? { eps?: number, affine?: boolean, bias?: boolean }
function GroupNorm:__init(numGroups, numChannels, options)
   parent.__init(self)
   options = modern.options(self, options, { eps = 1e-5, affine = true, bias = true })
   self.numGroups = modern.count(self, 'the number of groups', numGroups)
   self.numChannels = modern.count(self, 'the number of channels', numChannels)
   self.eps = options.eps
   if numChannels % numGroups ~= 0 then
      local text = '%s: cannot split %d channels into %d groups'
      TH.raise(text, torch.type(self), numChannels, numGroups)
   end
   addAffine(self, { numChannels }, options.affine, options.bias)
end

function GroupNorm:compute(input)
   modern.checkFixed(self, 'affine', not not self.weight)
   if input:dim() < 2 or input:size(2) ~= self.numChannels then
      local text = '%s: expected a batch of %d channels, got %s'
      TH.raise(text, self.__typename, self.numChannels, tree.describe(input))
   end
   local options = { weight = self.weight, bias = self.bias, eps = self.eps }
   return F.groupNorm(input, self.numGroups, options)
end

function GroupNorm:__tostring__()
   return ('%s(%d, %d)'):format(torch.type(self), self.numGroups, self.numChannels)
end
