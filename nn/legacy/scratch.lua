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

local function sizes()
   return { inputSize = torch.LongStorage(4):fill(0), outputSize = torch.LongStorage(4):fill(0) }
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

---For each class, a function that makes the fields.
local SCRATCH = {
   ClassNLLCriterion = likelihood,
   SpatialClassNLLCriterion = likelihood,
   MultiLabelMarginCriterion = function() return tensors('isTarget') end,
   SpatialUpSamplingNearest = sizes,
   SpatialUpSamplingBilinear = sizes,
   CMaxTable = function() return tensors('maxIdx', 'mask', 'maxVals', 'gradMaxVals') end,
   CMinTable = function() return tensors('minIdx', 'mask', 'minVals', 'gradMaxVals') end,
   MaskedSelect = selection,
   TanhShrink = function() return { tanh = nn.Tanh() } end,
}

for name, make in pairs(SCRATCH) do
   local construct = nn[name].__init
   nn[name].__init = function(self, ...)
      construct(self, ...)
      for field, value in pairs(make()) do
         self[field] = value
      end
   end
end
