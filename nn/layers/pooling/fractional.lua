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
   module.newRandomPool = true
end

local function dimsOf(module) return module.poolSizeT and 3 or 2 end

---The sizes that `randomSamples` must have for this input, and whether it has them.
local function samplesFor(module, input)
   local dims = dimsOf(module)
   local batch = window.checkInput(module, input, dims + 1) and input:size(1) or 1
   local sizes = torch.LongStorage { batch, input:size(input:dim() - dims), dims }
   return sizes, module.randomSamples ~= nil and module.randomSamples:isSize(sizes)
end

---A row for each plane, in which width and height have changed places to be outermost first.
local function phasesOf(module)
   local dims = dimsOf(module)
   local order = torch.LongTensor(dims == 3 and { 1, 3, 2 } or { 2, 1 })
   return ops.indexSelect(module.randomSamples:view(-1, dims), 1, order)
end

---Fractional max pooling of planes x height x width, or of a batch of those.
---@class nn.SpatialFractionalMaxPooling: nn.Module
---@field randomSamples? torch.Tensor
local Spatial, parent = torch.class('nn.SpatialFractionalMaxPooling', 'nn.Module')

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
   self.newRandomPool = fixed == false
   return self
end

function Spatial:updateOutput(input)
   local sizes, fits = samplesFor(self, input)
   if self.newRandomPool or not fits then
      self.randomSamples = (self.randomSamples or input.new()):resize(sizes):uniform()
   end
   return parent.updateOutput(self, input)
end

function Spatial:compute(input)
   if not select(2, samplesFor(self, input)) then
      TH.raise('%s: backward needs a forward pass on an input of this size first', torch.type(self))
   end
   local dims = dimsOf(self)
   local sizes = window.setting(self, dims, 'out')
   for d, ratio in ipairs(window.setting(self, dims, 'ratio')) do
      sizes[d] = math.floor(ratio * input:size(input:dim() - dims + d))
   end
   local lengths = window.setting(self, dims, 'poolSize')
   return common.keepIndices(
      self,
      resample.fractionalMaxPool(input, sizes, lengths, phasesOf(self))
   )
end

function Spatial:clearState()
   self.randomSamples = nil
   return common.clearIndices(self)
end

function Spatial:__tostring__()
   local sizes = { self.outW or self.ratioW, self.outH or self.ratioH }
   if self.poolSizeT then table.insert(sizes, 1, self.outT or self.ratioT) end
   local lengths = window.show(self, dimsOf(self), 'poolSize', ',')
   return ('%s(%s, %s)'):format(torch.type(self), table.concat(sizes, 'x'), lengths)
end

---Fractional max pooling of planes x time x height x width, or of a batch of those.
---@class nn.VolumetricFractionalMaxPooling: nn.Module
local Volumetric = torch.class('nn.VolumetricFractionalMaxPooling', 'nn.Module')

---The settings mean what those of nn.SpatialFractionalMaxPooling do.
function Volumetric:__init(poolSizeT, poolSizeW, poolSizeH, time, width, height)
   parent.__init(self)
   configure(self, { 'T', 'W', 'H' }, poolSizeT, poolSizeW, poolSizeH, time, width, height)
end

Volumetric.updateOutput, Volumetric.compute = Spatial.updateOutput, Spatial.compute
Volumetric.fixPoolingRegions, Volumetric.clearState = Spatial.fixPoolingRegions, Spatial.clearState
Volumetric.__tostring__ = Spatial.__tostring__
