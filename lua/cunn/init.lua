---The `cunn` package. Every module of `nn` runs on CUDA tensors by itself, so this adds only what
---concerns several devices. Without a device, requiring it is an error.
require 'nn'
require('torch.internal.cuda').demand('cunn')
require 'cutorch'
require('nn.protocol.builtIn')(function() require 'cunn.DataParallelTable' end)

for _, name in ipairs { 'torch.CudaTensor', 'torch.CudaDoubleTensor' } do
   nn.THNN.kernels[name] = nn.THNN.kernels['torch.FloatTensor']
   torch.getmetatable(name).THNN = nn.THNN.kernels[name]
end

---@class nn.Module
local Module = nn.Module

---Converts every tensor to `torch.CudaDoubleTensor`.
---@param cache? table
---@return nn.Module self
function Module:cudaDouble(cache) return self:type('torch.CudaDoubleTensor', cache) end

nn.Criterion.cudaDouble = Module.cudaDouble

return {}
