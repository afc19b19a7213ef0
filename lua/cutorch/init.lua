---The `cutorch` package: tensors on CUDA devices. Without a device, requiring it is an error.
require 'torch'
require('torch.internal.cuda').demand('cutorch')

local THC = require 'cutorch.internal.THC'
local facts = require 'cutorch.internal.facts'

---Devices, their memory, their streams and their random numbers.
---@class cutorch
---@field allowTF32 boolean whether float matrix products may round their inputs to TF32
---@field launchBlocking boolean whether each op waits for its kernels, and so raises their faults
---@field hasHalf boolean true: every op takes a `torch.CudaHalfTensor`
---@field driverVersion integer the latest CUDA that the driver supports, such as 13000
local cutorch = require 'cutorch.internal.package'
_G.cutorch = cutorch

require 'cutorch.tensors'
require 'cutorch.internal.hosted'
require 'cutorch.devices'
require 'cutorch.memory'
require 'cutorch.random'
require 'cutorch.streams'

cutorch.hasHalf = true
cutorch.driverVersion = facts.versions().driver

local function capability()
   local properties = facts.properties(cutorch.getDevice())
   return 10 * properties.major + properties.minor
end

---Whether the current device can do arithmetic in half: from compute capability 5.3 on.
---@return boolean
function cutorch.hasHalfInstructions() return capability() >= 53 end

---Whether its compute capability is 6.0, the one at which Torch7 chose half for sums as well.
---Moonflow always sums in float.
---@return boolean
function cutorch.hasFastHalfInstructions() return capability() == 60 end

require('cutorch.internal.switches')(cutorch, {
   allowTF32 = THC.THC_TF32_MATMUL,
   launchBlocking = THC.THC_BLOCKING,
})

return cutorch
