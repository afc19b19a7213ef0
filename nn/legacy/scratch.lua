---The scratch fields that Torch7's constructors made and its passes take for granted. Nothing here
---reads them, but a saved module or criterion needs them to run there.

local function tensors(...)
   local fields = {}
   for _, name in ipairs { ... } do
      fields[name] = torch.Tensor()
   end
   return fields
end

local function likelihood()
   return {
      output_tensor = torch.zeros(1),
      total_weight_tensor = torch.ones(1),
      target = torch.LongTensor { 0 },
   }
end

local function sizes(dims)
   return {
      inputSize = torch.LongStorage(dims):fill(0),
      outputSize = torch.LongStorage(dims):fill(0),
   }
end

local function ranking() return { gradInput = { torch.zeros(1), torch.zeros(1) } } end

local function mixture()
   local size, size2 = torch.LongStorage(), torch.LongStorage()
   return { size = size, size2 = size2, batchSize = 0, backwardSetup = false }
end

local function shapes(bottle)
   return { inShape = torch.zeros(bottle.nInputDim), outShape = torch.zeros(bottle.nOutputDim) }
end

local function selection()
   return {
      _maskIndices = torch.LongTensor(),
      _maskIndexBuffer = torch.LongTensor(),
      _maskIndexBufferCPU = torch.FloatTensor(),
      _gradBuffer = torch.Tensor(),
      _gradMask = torch.ByteTensor(),
   }
end

---For each class, a function that makes the fields of an object.
local SCRATCH = {
   ClassNLLCriterion = likelihood,
   SpatialClassNLLCriterion = likelihood,
   MultiLabelMarginCriterion = function() return tensors('isTarget') end,
   MultiLabelSoftMarginCriterion = function() return { sigmoid = nn.Sigmoid() } end,
   ClassSimplexCriterion = function() return tensors('_target') end,
   MarginRankingCriterion = ranking,
   SpatialUpSamplingNearest = function() return sizes(4) end,
   SpatialUpSamplingBilinear = function() return sizes(4) end,
   UpSampling = function() return sizes(5) end,
   SpatialFullConvolution = function() return tensors('ones') end,
   VolumetricFullConvolution = function() return tensors('ones', 'finput', 'fgradInput') end,
   ZipTableOneToMany = function() return tensors('gradInputEl') end,
   MixtureTable = mixture,
   Bottle = shapes,
   CMaxTable = function() return tensors('maxIdx', 'mask', 'maxVals', 'gradMaxVals') end,
   CMinTable = function() return tensors('minIdx', 'mask', 'minVals', 'gradMaxVals') end,
   MaskedSelect = selection,
   TanhShrink = function() return { tanh = nn.Tanh() } end,
}

for name, make in pairs(SCRATCH) do
   local construct = nn[name].__init
   nn[name].__init = function(self, ...)
      construct(self, ...)
      for field, value in pairs(make(self)) do
         self[field] = value
      end
   end
end
