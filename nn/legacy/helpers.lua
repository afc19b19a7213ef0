---Methods that Torch7's passes called. Nothing here does, but subclasses that write passes do.
local axes = require 'nn.layers.internal.axes'
local window = require 'nn.layers.internal.window'

---@class nn.BatchNormalization
local BatchNormalization = nn.BatchNormalization

---@class nn.Linear
local Linear = nn.Linear

---@class nn.LookupTable
local LookupTable = nn.LookupTable

---For a subclass's own passes: sets the field `addBuffer` to a 1 for each row of a batch.
---@param input torch.Tensor
function Linear:updateAddBuffer(input) self.addBuffer = input.new(input:size(1)):fill(1) end

---For a subclass's own passes: makes the scratch tensors that Torch7's used, if they are missing.
function LookupTable:backCompatibility()
   self._count, self._input = self._count or torch.IntTensor(), self._input or torch.LongTensor()
end

---For a subclass's own passes: the indices as a contiguous LongTensor. If that is a copy, it is
---kept in `_input`, and `copiedInput` is true.
---@param input torch.Tensor
---@return torch.Tensor
function LookupTable:makeInputContiguous(input)
   local indices = input:long():contiguous()
   self.copiedInput = not rawequal(indices, input)
   if self.copiedInput then self._input = indices end
   return indices
end

---For a subclass's own passes: checks for a batch of the right planes, or in evaluation a sample.
---@param input torch.Tensor
function BatchNormalization:checkInputDim(input)
   local dims = self.nDim or math.max(input:dim(), 2)
   if not window.checkInput(self, input, dims - 1) and self.train ~= false then
      error(('%s: training needs a batch'):format(torch.type(self)), 2)
   end
   window.checkSize(self, input, 1 - dims, self.running_mean:nElement(), 'features')
end

local function positiveDimension(module, input)
   local x = torch.isTensor(input) and input or input[1]
   return axes.ofSample(module, x, module.dimension, module.nInputDims)
end

for name in ('JoinTable SplitTable Sum Max Min'):gmatch('%a+') do
   nn[name]._getPositiveDimension = positiveDimension
end

---The older name of `clearState`, which programs call before they save a model.
---@param module nn.Module
---@return nn.Module module
local function empty(module) return module:clearState() end

local POOLINGS = [[SpatialMaxPooling SpatialMaxUnpooling SpatialFractionalMaxPooling
   SpatialAdaptiveMaxPooling SpatialAdaptiveAveragePooling TemporalMaxPooling VolumetricMaxPooling
   VolumetricMaxUnpooling VolumetricFractionalMaxPooling VolumetricAveragePooling]]

for name in POOLINGS:gmatch('%a+') do
   nn[name].empty = empty
end
