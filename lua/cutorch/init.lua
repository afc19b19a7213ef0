---The `cutorch` package: tensors on CUDA devices. Without a device, requiring it is an error.
require 'torch'
require('torch.internal.cuda').demand('cutorch')

local THC = require 'cutorch.internal.THC'

---Devices, their memory, their streams and their random numbers.
---@class cutorch
---@field allowTF32 boolean whether float matrix products may round their inputs to TF32
---@field launchBlocking boolean whether each op waits for its kernels, and so raises their faults
---@field hasHalf boolean false: halves can be stored and converted, but not computed with
---@field driverVersion integer the latest CUDA that the driver supports, such as 13000
local cutorch = require 'cutorch.internal.package'
_G.cutorch = cutorch

require 'cutorch.tensors'
require 'cutorch.internal.hosted'
require 'cutorch.devices'
require 'cutorch.memory'
require 'cutorch.random'
require 'cutorch.streams'

cutorch.hasHalf = false
cutorch.driverVersion = require('cutorch.internal.facts').versions().driver

---False, as there is no arithmetic on halves.
---@return boolean
function cutorch.hasHalfInstructions() return false end

cutorch.hasFastHalfInstructions = cutorch.hasHalfInstructions

require('cutorch.internal.switches')(cutorch, {
   allowTF32 = THC.THC_TF32_MATMUL,
   launchBlocking = THC.THC_BLOCKING,
})

return cutorch
