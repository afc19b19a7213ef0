---Max pooling by a factor that need not be whole (Graham, "Fractional Max-Pooling"). Each plane has
---its own random mixture of shorter and longer steps, which the field `randomSamples` decides.
local TH = require 'torch.internal.TH'
local common = require 'nn.layers.pooling.common'
local ops = require 'nn.internal.ops'
local resample = require 'nn.layers.internal.resample'
local window = require 'nn.layers.internal.window'

---Sets the fields for these axes, from a window size for each and then a size or ratio for each.
local function configure(module, axes, ...)
   local first = select(#axes + 1, ...)
   local isRatio = (tonumber(first) or 1) < 1
   for i, axis in ipairs(axes) do
      local field = (isRatio and 'ratio' or 'out') .. axis
      module['poolSize' .. axis], module[field] = select(i, ...), select(#axes + i, ...)
      window.checkFields(module, 1, 'poolSize' .. axis)
      window.checkFields(module, isRatio and 0 or 1, field)
      if isRatio and (module[field] == 0 or tonumber(module[field]) >= 1) then
         TH.raise(
            '%s: %s must lie between 0 and 1, not %s',
            torch.type(module),
            field,
            module[field]
         )
      end
   end
   module.newRandomPool = false
end

---The axes in the order of the input's dimensions.
local function axesOf(module)
   if not module.poolSizeT then return { 'H', 'W' } end
   return module.timeFirst and { 'T', 'H', 'W' } or { 'H', 'W', 'T' }
end

---The sizes that `randomSamples` must have for this input, and whether it has them.
local function samplesFor(module, input)
   local dims = #axesOf(module)
   local batch = window.checkInput(module, input, dims + 1) and input:size(1) or 1
   local sizes = torch.LongStorage { batch, input:size(input:dim() - dims), dims }
   return sizes, module.randomSamples ~= nil and module.randomSamples:isSize(sizes)
end

---The column of `randomSamples` for each axis, by the number of axes.
local COLUMNS = { [2] = { W = 1, H = 2 }, [3] = { T = 1, W = 2, H = 3 } }

---Whether a file's layer, of version 1, is Moonflow's. Torch7's indices are longs. Where the
---indices do not tell, the layer is taken to have its maker's default, of windows that vary.
local function isEarlyMoonflow(module)
   local indices = torch.typename(module.indices) or type(module.indices)
   if indices:find('IntTensor') or indices:find('LongTensor') then
      return indices:find('IntTensor') ~= nil
   end
   return module.newRandomPool
end

---Fractional max pooling of planes x height x width, or of a batch of those.
---@class nn.SpatialFractionalMaxPooling: nn.Module
---@field randomSamples? torch.Tensor
---@field newRandomPool boolean true if the windows are fixed, as in Torch7 and despite its name
local Spatial, parent = torch.class('nn.SpatialFractionalMaxPooling', 'nn.Module')

Spatial.__version = 2

---@param poolSizeW integer the window's width
---@param poolSizeH integer and height
---@param width number the output's width, or if less than 1 its ratio to the input's
---@param height number likewise
function Spatial:__init(poolSizeW, poolSizeH, width, height)
   parent.__init(self)
   configure(self, { 'W', 'H' }, poolSizeW, poolSizeH, width, height)
end

---Keeps the same windows from one forward pass to the next, or with `false` stops.
---@param fixed? boolean
---@return nn.Module self
function Spatial:fixPoolingRegions(fixed)
   self.newRandomPool = fixed ~= false
   return self
end

function Spatial:updateOutput(input)
   local sizes, fits = samplesFor(self, input)
   if not (self.newRandomPool and fits) then
      self.randomSamples = (self.randomSamples or input.new()):resize(sizes):uniform()
   end
   return parent.updateOutput(self, input)
end

function Spatial:compute(input)
   if not select(2, samplesFor(self, input)) then
      TH.raise('%s: backward needs a forward pass on an input of this size first', torch.type(self))
   end
   local axes, sizes, lengths, columns = axesOf(self), {}, {}, {}
   for d, axis in ipairs(axes) do
      local ratio, extent = self['ratio' .. axis], input:size(input:dim() - #axes + d)
      sizes[d] = ratio and math.floor(ratio * extent) or self['out' .. axis]
      lengths[d], columns[d] = self['poolSize' .. axis], COLUMNS[#axes][axis]
   end
   local phases = ops.indexSelect(self.randomSamples:view(-1, #axes), 1, torch.LongTensor(columns))
   return common.keepIndices(self, resample.fractionalMaxPool(input, sizes, lengths, phases))
end

---Moonflow's layers of version 1 had the opposite sense of `newRandomPool`, and took time first.
function Spatial:read(file, version)
   parent.read(self, file)
   if version >= 2 or not isEarlyMoonflow(self) then return end
   self.newRandomPool, self.timeFirst = not self.newRandomPool, self.poolSizeT and true
end

function Spatial:clearState()
   self.randomSamples = nil
   return common.clearIndices(self)
end

function Spatial:__tostring__()
   local sizes = { self.outW or self.ratioW, self.outH or self.ratioH }
   if self.poolSizeT then table.insert(sizes, 1, self.outT or self.ratioT) end
   local lengths = window.show(self, #axesOf(self), 'poolSize', ',')
   return ('%s(%s, %s)'):format(torch.type(self), table.concat(sizes, 'x'), lengths)
end

---Fractional max pooling of planes x height x width x time, or of a batch of those. As in Torch7,
---that order is unlike the other volumetric layers'.
---@class nn.VolumetricFractionalMaxPooling: nn.Module
---@field timeFirst? boolean take planes x time x height x width instead
local Volumetric = torch.class('nn.VolumetricFractionalMaxPooling', 'nn.Module')

---The settings mean what those of nn.SpatialFractionalMaxPooling do.
function Volumetric:__init(poolSizeT, poolSizeW, poolSizeH, time, width, height)
   parent.__init(self)
   configure(self, { 'T', 'W', 'H' }, poolSizeT, poolSizeW, poolSizeH, time, width, height)
end

Volumetric.updateOutput, Volumetric.compute = Spatial.updateOutput, Spatial.compute
Volumetric.fixPoolingRegions, Volumetric.clearState = Spatial.fixPoolingRegions, Spatial.clearState
Volumetric.__tostring__, Volumetric.read = Spatial.__tostring__, Spatial.read
Volumetric.__version = Spatial.__version
