---The device that the cases run on.
local C = require('torch.internal.TH').C

local device = {}

local cutorch

---@param name 'cpu'|'cuda'
function device.choose(name)
   if name ~= 'cpu' and name ~= 'cuda' then error('there is no device ' .. name, 0) end
   cutorch = name == 'cuda' and require 'cudnn' and require 'cutorch'
   if cutorch then cudnn.benchmark = true end -- as on PyTorch's side
end

---Moves a tensor, a module or a criterion to the device.
---@generic T
---@param value T
---@return T
function device.place(value)
   if not cutorch then return value end
   local any = value --[[@as any]]
   return torch.type(value) == 'torch.LongTensor' and any:cudaLong() or any:cuda()
end

---The device's description, or nil for the CPU.
---@return string?
function device.describe() return cutorch and require('torch.internal.cuda').describe() or nil end

---Waits for the device's work.
function device.synchronize()
   if cutorch then cutorch.synchronize() end
end

---Gives the device's cached memory back, since the other side has to fit beside it.
function device.emptyCache()
   if cutorch then cutorch.emptyCache() end
end

---Sees to it that a result has been computed, and is not merely promised.
---@param result torch.Tensor|number
function device.read(result)
   if type(result) ~= 'number' then assert(C.TH_readable(result)) end
end

return device
