---Batch and instance normalisation under PyTorch's names.
local F = require 'nn.functional'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local batchnorm = require 'nn.layers.internal.batchnorm'
local handles = require 'torch.internal.handles'
local modern = require 'nn.layers.internal.modern'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'
local unconverted = require 'nn.layers.internal.unconverted'

local reshape = modern.reshape

---@class nn.BatchNormOptions
---@field eps? number added to the variance, 1e-5 by default
---@field momentum? number|false the share of each batch in the running averages, 0.1 by default.
---With false, all the batches so far count alike
---@field affine? boolean whether to learn a scale and a shift, true by default
---@field bias? boolean false leaves out the shift
---@field trackRunningStats? boolean true by default. With false, evaluation measures the batch too

---@class nn.InstanceNormOptions
---@field eps? number added to the variance, 1e-5 by default
---@field momentum? number the share of each batch in the running averages, 0.1 by default
---@field affine? boolean whether to learn a scale and a shift, false by default
---@field bias? boolean false leaves out the shift
---@field trackRunningStats? boolean whether evaluation uses running averages, false by default

local MOMENTUM = {
   text = option.share.text .. ', or false',
   accepts = function(v) return v == false or option.share.accepts(v) end,
}

local EPS = { option.amount, 1e-5 }

local BATCH =
   { eps = EPS, momentum = { MOMENTUM, 0.1 }, affine = true, bias = true, trackRunningStats = true }

local INSTANCE = {
   eps = EPS,
   momentum = { option.share, 0.1 },
   affine = false,
   bias = true,
   trackRunningStats = false,
}

local COUNT = 'num_batches_tracked'

local function scalar(x) return ops.reshape(x, arguments.shape(COUNT)) end

local function configure(layer, features, o)
   layer.numFeatures, layer.train = features, true
   layer.eps, layer.momentum, layer.affine = o.eps, o.momentum, o.affine
   layer.trackRunningStats = o.trackRunningStats
   if o.affine then layer:addParameter('weight', torch.ones(features)) end
   if o.affine and o.bias then layer:addParameter('bias', torch.zeros(features)) end
   layer.running_mean = o.trackRunningStats and torch.zeros(features) or nil
   layer.running_var = o.trackRunningStats and torch.ones(features) or nil
   layer[COUNT] = o.trackRunningStats and scalar(torch.LongTensor { 0 }) or nil
end

local function reset(layer)
   if layer.weight then layer.weight:detach():fill(1) end
   if layer.bias then layer.bias:detach():zero() end
   batchnorm.resetRunningStats(layer)
end

---@return any class
---@return any parent
local function normalisation(name, parentName, known)
   local class, parent = modern.class(name, parentName)
   class.bufferNames, class.reset = { 'running_mean', 'running_var', COUNT }, reset
   class.optionOrder = 'eps momentum affine trackRunningStats'
   class.resetRunningStats = batchnorm.resetRunningStats
   unconverted.declare(class, { COUNT })

   function class:read(file, version)
      parent.read(self, file, version)
      -- A scalar comes back from a file as a vector of one.
      if torch.isTensor(self[COUNT]) then self[COUNT] = scalar(self[COUNT]) end
   end

   function class:__tostring__()
      return modern.describe(self, tostring(self.numFeatures), {
         eps = 1e-5,
         momentum = 0.1,
         affine = known.affine,
         trackRunningStats = known.trackRunningStats,
      })
   end

   return class, parent
end

local function refuse(layer, input, wanted)
   TH.raise('%s: expected %s, got %s', torch.type(layer), wanted, tree.describe(input))
end

local function checkFields(layer)
   modern.checkFixed(layer, 'affine', not not layer.weight)
   if not layer.running_mean then modern.checkFixed(layer, 'trackRunningStats', false) end
end

---Checks that the input has one of two numbers of dimensions, and the layer's channels along `dim`.
local function checkInput(layer, input, least, most, dim)
   local dims = input:dim()
   if dims < least or dims > most then
      local count = least == most and least or least .. ' or ' .. most
      refuse(layer, input, ('an input of %s dimensions'):format(count))
   elseif input:size(dim) ~= layer.numFeatures then
      refuse(layer, input, ('%d channels'):format(layer.numFeatures))
   end
end

---Counts a batch, and gives its share in the running averages.
local function admit(layer)
   local count = layer[COUNT]
   if layer.momentum and passes.claimBuffers(layer, { COUNT }) then
      layer[COUNT]:add(1) -- one kernel, rather than two
      return layer.momentum
   end
   local following = ops.addScalar(count, 1)
   local share = layer.momentum or F.div(1, ops.cast(following, TH.C.TH_DOUBLE))
   layer:updateBuffer(COUNT, following)
   return share
end

local function batchNorm(name, least, most)
   local class, parent = normalisation(name, 'nn.BatchNormalization', BATCH)
   class.nDim = least == most and most

   function class:__init(numFeatures, options)
      parent.__init(self, modern.count(self, 'numFeatures', numFeatures), nil, nil, false)
      configure(self, numFeatures, modern.options(self, options, BATCH))
   end

   local function normalise(layer, input, rectified)
      checkFields(layer)
      checkInput(layer, input, least, most, 2)
      local measures = layer.train or not layer.running_mean
      local isOwn = measures and not batchnorm.isSynchronized(layer) -- no other rank adds to it
      if isOwn and input:nElement() == 0 then return ops.clone(input) end
      if isOwn and input:nElement() == layer.numFeatures then
         refuse(layer, input, 'more than one value for each channel, to measure their variance')
      end
      local momentum = layer.train and batchnorm.isTracking(layer) and admit(layer) or 0
      return batchnorm.normalise(layer, input, momentum, rectified)
   end

   function class:compute(input) return normalise(self, input) end

   batchnorm.rectifiable[class.compute] = normalise
end

---A vector with an element for each channel, for each of `count` samples in turn.
local function repeated(vector, count)
   if not vector then return nil end
   local rows = ops.expand(vector, arguments.shape('expand', count, vector:size(1)))
   return reshape(rows, count * vector:size(1))
end

---The channels of all the samples are normalised as those of a batch of one.
local function byInstance(layer, input, samples)
   if input:nElement() == 0 then return ops.clone(input) end
   local channels = layer.numFeatures
   local x = reshape(input, 1, samples * channels, -1)
   if x:size(3) == 1 then
      refuse(layer, input, 'more than one value in each channel, to measure their variance')
   end
   local weight, bias = repeated(layer.weight, samples), repeated(layer.bias, samples)
   local output, mean, variance = batchnorm.measured(x, weight, bias, layer.eps)
   if batchnorm.isTracking(layer) then
      option.read(torch.type(layer), 'momentum', option.share, layer.momentum)
      mean = F.mean(reshape(mean, samples, channels), { dim = 1 })
      variance = F.mean(reshape(variance, samples, channels), { dim = 1 })
      batchnorm.moveAverages(layer, mean, variance, layer.momentum, x)
   end
   return reshape(output, unpack(handles.sizesOf(input)))
end

local function instanceNorm(name, dims)
   local class, parent = normalisation(name, 'nn.Module', INSTANCE)

   function class:__init(numFeatures, options)
      parent.__init(self)
      options = modern.options(self, options, INSTANCE)
      configure(self, modern.count(self, 'numFeatures', numFeatures), options)
   end

   function class:compute(input)
      local isBatch = input:dim() > dims + 1
      checkFields(self)
      checkInput(self, input, dims + 1, dims + 2, isBatch and 2 or 1)
      if self.train or not batchnorm.isTracking(self) then
         return byInstance(self, input, isBatch and input:size(1) or 1)
      end
      local output = batchnorm.normalise(self, isBatch and input or ops.unsqueeze(input, 0), 0)
      return isBatch and output or ops.squeeze(output, 0)
   end
end

---`nn.BatchNorm2d` for batch x channels, or batch x channels x length.
---@class nn.BatchNorm1d: nn.BatchNormalization
---@overload fun(numFeatures: integer, options?: nn.BatchNormOptions): nn.BatchNorm1d
batchNorm('nn.BatchNorm1d', 2, 3)

---Normalises each channel of batch x channels x height x width: in training by the batch's own mean
---and variance, and in evaluation by running averages of those. The scale starts at 1.
---```lua
---local norm = nn.BatchNorm2d(3, { momentum = 0.5 })
---norm(torch.ones(2, 3, 4, 4))
---print(norm.running_mean) --> {0.5, 0.5, 0.5}
---```
---@class nn.BatchNorm2d: nn.BatchNormalization
---@overload fun(numFeatures: integer, options?: nn.BatchNormOptions): nn.BatchNorm2d
batchNorm('nn.BatchNorm2d', 4, 4)

---`nn.BatchNorm2d` for batch x channels x depth x height x width.
---@class nn.BatchNorm3d: nn.BatchNormalization
---@overload fun(numFeatures: integer, options?: nn.BatchNormOptions): nn.BatchNorm3d
batchNorm('nn.BatchNorm3d', 5, 5)

---`nn.InstanceNorm2d` for channels x length.
---@class nn.InstanceNorm1d: nn.Module
---@overload fun(numFeatures: integer, options?: nn.InstanceNormOptions): nn.InstanceNorm1d
instanceNorm('nn.InstanceNorm1d', 1)

---Normalises each channel of each image by its own mean and variance. The input is channels x
---height x width, or a batch of those.
---@class nn.InstanceNorm2d: nn.Module
---@overload fun(numFeatures: integer, options?: nn.InstanceNormOptions): nn.InstanceNorm2d
instanceNorm('nn.InstanceNorm2d', 2)

---`nn.InstanceNorm2d` for channels x depth x height x width.
---@class nn.InstanceNorm3d: nn.Module
---@overload fun(numFeatures: integer, options?: nn.InstanceNormOptions): nn.InstanceNorm3d
instanceNorm('nn.InstanceNorm3d', 3)
