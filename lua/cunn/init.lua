---The `cunn` package. Every module of `nn` runs on CUDA tensors by itself, so this adds only what
---concerns several devices. Without a device, requiring it is an error.
require 'nn'
require('torch.internal.cuda').demand('cunn')
require 'cutorch'
require('nn.protocol.builtIn')(function() require 'cunn.DataParallelTable' end)

for _, kind in ipairs { '', 'Double', 'Half', 'BFloat16' } do
   local name = 'torch.Cuda' .. kind .. 'Tensor'
   nn.THNN.kernels[name] = nn.THNN.kernels['torch.FloatTensor']
   torch.getmetatable(name).THNN = nn.THNN.kernels[name]
end

---@class nn.Module
local Module = nn.Module

---Converts every tensor to `torch.CudaDoubleTensor`.
---@param cache? table
---@return nn.Module self
function Module:cudaDouble(cache) return self:type('torch.CudaDoubleTensor', cache) end

---Converts every tensor to `torch.CudaHalfTensor`.
---@param cache? table
---@return nn.Module self
function Module:cudaHalf(cache) return self:type('torch.CudaHalfTensor', cache) end

---Converts every tensor to `torch.CudaBFloat16Tensor`.
---@param cache? table
---@return nn.Module self
function Module:cudaBFloat16(cache) return self:type('torch.CudaBFloat16Tensor', cache) end

for _, method in ipairs { 'cudaDouble', 'cudaHalf', 'cudaBFloat16' } do
   nn.Criterion[method] = Module[method]
end

return {}
