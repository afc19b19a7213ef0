---The softmax family. Each works across the features of a vector or the planes of an image, or of a
---batch of either, or else along the dimension that its option `dim` names.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local markers = require 'nn.protocol.markers'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local tree = require 'torch.internal.tree'

---The dimension to work along, counted from 0, for each number of dimensions.
local FEATURE_DIM = { 0, 1, 0, 1 }

---@param options? { dim?: integer }
local function initialise(module, options)
   nn.Module.__init(module)
   if type(options) == 'table' then
      module.alongDim = option.known(options, { dim = true }, module.__typename).dim
   elseif type(options) == 'number' and markers.isBuiltInClass(getmetatable(module)) then
      -- Torch7 dropped a number, and its programs pass 1 or the number of classes.
      module.alongDim, module.givenNumber =
         options < 0 and options or nil, options > 1 and options or nil
   end
   if module.alongDim then arguments.dim(module.alongDim, module.__typename) end
end

local function acrossFeatures(module, op, input)
   if module.alongDim then
      return module:keepForBackward(
         'output',
         op(input, arguments.dim(module.alongDim, module.__typename))
      )
   end
   local dim = FEATURE_DIM[input:dim()]
   if not dim then
      TH.raise('%s: expected 1 to 4 dimensions, got %s', module.__typename, tree.describe(input))
   end
   local given = module.givenNumber
   if given and given ~= dim + 1 and given <= input:dim() and given ~= input:size(dim + 1) then
      local message = '%s(%d) works along dimension %d of %s; write { dim = %d } for another'
      TH.raise(message, module.__typename, given, dim + 1, tree.describe(input), given)
   end
   return module:keepForBackward('output', op(input, dim))
end

---exp(input), scaled to sum to 1.
---```lua
---print(nn.SoftMax():forward(torch.Tensor { 3, 3 })) --> {0.5, 0.5}
---```
---@class nn.SoftMax: nn.Module
local SoftMax = torch.class('nn.SoftMax', 'nn.Module')

SoftMax.__init = initialise

function SoftMax:compute(input) return acrossFeatures(self, ops.softmax, input) end

---exp(-input), scaled to sum to 1.
---@class nn.SoftMin: nn.Module
local SoftMin = torch.class('nn.SoftMin', 'nn.Module')

SoftMin.__init = initialise

function SoftMin:compute(input) return acrossFeatures(self, ops.softmax, ops.neg(input)) end

---The logarithm of `nn.SoftMax`, which stays finite where that rounds to 0.
---@class nn.LogSoftMax: nn.Module
local LogSoftMax = torch.class('nn.LogSoftMax', 'nn.Module')

LogSoftMax.__init = initialise

function LogSoftMax:compute(input) return acrossFeatures(self, ops.logSoftmax, input) end

---`nn.SoftMax` at each pixel.
---@class nn.SpatialSoftMax: nn.Module
local SpatialSoftMax = torch.class('nn.SpatialSoftMax', 'nn.Module')

SpatialSoftMax.compute = SoftMax.compute

---`nn.LogSoftMax` at each pixel.
---@class nn.SpatialLogSoftMax: nn.Module
local SpatialLogSoftMax = torch.class('nn.SpatialLogSoftMax', 'nn.Module')

SpatialLogSoftMax.compute = LogSoftMax.compute
