---The tensor and storage classes of the devices. They have the methods of the CPU's, of which those
---that visit elements one by one work on a copy there.
local TH = require 'torch.internal.TH'
local THC = require 'cutorch.internal.THC'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'

local C, header, tensor = TH.C, handles.header, arguments.tensor

---The methods as the CPU has them, before any program has changed them.
local plain = {}
for name in ('resize resizeAs apply map map2 totable __tostring__'):gmatch('%S+') do
   plain[name] = handles.Tensor[name]
end

local plainStorage = { totable = handles.Storage.totable, text = handles.Storage.__tostring__ }

local function toHost(x) return torch.isTensor(x) and handles.toDevice(x, C.TH_CPU) or x end

local function storageToHost(storage, name)
   local dtype = arguments.storage(storage, name).dtype
   return handles.types[dtype].Storage.new(#storage):copy(storage)
end

---The text of a copy on the CPU, under the name of the original's class.
local function renamed(text, original)
   return (text:gsub('%[torch%.%w+', '[' .. torch.type(original)))
end

local Tensor, Storage = {}, {}

-- As in Torch7, new memory is taken from the current device.

for _, name in ipairs { 'resize', 'resizeAs' } do
   Tensor[name] = function(self, ...)
      header(tensor(self, name)).device = select(2, handles.destination(self))
      return plain[name](self, ...)
   end
end

function Tensor:clone()
   local device = handles.typeOf(header(tensor(self, 'clone'))).device()
   if header(self).device == device then return handles.apply(C.TH_clone, self) end
   return handles.toDevice(self, device)
end

for _, name in ipairs { 'apply', 'map', 'map2' } do
   Tensor[name] = function(self, a, b, c)
      local visited = plain[name](toHost(tensor(self, name)), toHost(a), toHost(b), c)
      -- A function that only looks may be given a tensor that cannot be written.
      if C.TH_mayRepeat(self) and visited:equal(toHost(self)) then return self end
      return self:copy(visited)
   end
end

function Tensor:totable() return plain.totable(toHost(tensor(self, 'totable'):detach())) end

function Tensor:__tostring__()
   if C.TH_isGlobal(tensor(self, 'tostring')) then return plain.__tostring__(self) end
   return renamed(plain.__tostring__(toHost(self:detach())), self)
end

function Storage:totable() return plainStorage.totable(storageToHost(self, 'totable')) end

function Storage:__tostring__()
   return renamed(plainStorage.text(storageToHost(self, 'tostring')), self)
end

---These exist once `cutorch` has been required. New ones lie on the current device.
---@function torch.CudaTensor(...) A `torch.Tensor` of floats on a CUDA device.
---@function torch.CudaByteTensor(...) A `torch.ByteTensor` on a CUDA device.
---@function torch.CudaCharTensor(...) A `torch.CharTensor` on a CUDA device.
---@function torch.CudaShortTensor(...) A `torch.ShortTensor` on a CUDA device.
---@function torch.CudaIntTensor(...) A `torch.IntTensor` on a CUDA device.
---@function torch.CudaLongTensor(...) A `torch.LongTensor` on a CUDA device.
---@function torch.CudaDoubleTensor(...) A `torch.DoubleTensor` on a CUDA device.
---@function torch.CudaHalfTensor(...) A `torch.HalfTensor` on a CUDA device.
---@function torch.CudaBFloat16Tensor(...) A `torch.BFloat16Tensor` on a CUDA device.
---@function torch.CudaStorage(...) A `torch.Storage` of floats on a CUDA device.
---@function torch.CudaByteStorage(...) A `torch.ByteStorage` on a CUDA device.
---@function torch.CudaCharStorage(...) A `torch.CharStorage` on a CUDA device.
---@function torch.CudaShortStorage(...) A `torch.ShortStorage` on a CUDA device.
---@function torch.CudaIntStorage(...) A `torch.IntStorage` on a CUDA device.
---@function torch.CudaLongStorage(...) A `torch.LongStorage` on a CUDA device.
---@function torch.CudaDoubleStorage(...) A `torch.DoubleStorage` on a CUDA device.
---@function torch.CudaHalfStorage(...) A `torch.HalfStorage` on a CUDA device.
---@function torch.CudaBFloat16Storage(...) A `torch.BFloat16Storage` on a CUDA device.
---@function torch.Tensor:cuda() The tensor as a `torch.CudaTensor`.
---@function torch.Tensor:cudaByte() The tensor as a `torch.CudaByteTensor`.
---@function torch.Tensor:cudaChar() The tensor as a `torch.CudaCharTensor`.
---@function torch.Tensor:cudaShort() The tensor as a `torch.CudaShortTensor`.
---@function torch.Tensor:cudaInt() The tensor as a `torch.CudaIntTensor`.
---@function torch.Tensor:cudaLong() The tensor as a `torch.CudaLongTensor`.
---@function torch.Tensor:cudaDouble() The tensor as a `torch.CudaDoubleTensor`.
---@function torch.Tensor:cudaHalf() The tensor as a `torch.CudaHalfTensor`.
---@function torch.Tensor:cudaBFloat16() The tensor as a `torch.CudaBFloat16Tensor`.
for dtype, host in pairs(handles.types) do
   local name = dtype == C.TH_FLOAT and 'Cuda' or 'Cuda' .. host.name
   local each = handles.defineType(dtype, name, THC.THC_device)
   for class, methods in pairs { [each.Tensor] = Tensor, [each.Storage] = Storage } do
      for key, method in pairs(methods) do
         class[key] = method
      end
   end
end

---@function torch.Tensor:getDevice() The device of the elements: 0 for the CPU, or with none.
---@function torch.Storage:getDevice() The device of the elements, or 0 for the CPU.
handles.Tensor.getDevice = function(self)
   local storage = header(tensor(self, 'getDevice')).storage
   return storage ~= nil and storage.device or 0
end

handles.Storage.getDevice = function(self) return arguments.storage(self, 'getDevice').device end
