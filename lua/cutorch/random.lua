---The generators of the devices. Each thread has one for each device, which until it is seeded
---takes the seed of `torch.manualSeed`. Its numbers differ from the CPU's.
local TH = require 'torch.internal.TH'
local THC = require 'cutorch.internal.THC'
local arguments = require 'torch.internal.arguments'
local cuda = require 'torch.internal.cuda'
local devices = require 'cutorch.internal.devices'
local ffi = require 'ffi'
local generators = require 'torch.internal.generators'

---@class cutorch
local cutorch = require 'cutorch.internal.package'

local BYTES = 16

local function read(device)
   local state = ffi.new('THCGenerator') --[[@as any]]
   TH.check(THC.THC_generator(device, state))
   return state
end

---The generator of a real device. Each function takes the device last.
local generator = {}

function generator.manualSeed(seed, device) TH.check(THC.THC_manualSeed(device, seed)) end

function generator.initialSeed(device) return tonumber(read(device).seed) end

function generator.getRNGState(device)
   local bytes = torch.ByteTensor(BYTES)
   ffi.copy(bytes:data(), read(device), BYTES)
   return bytes
end

function generator.setRNGState(bytes, device)
   if torch.type(bytes) ~= 'torch.ByteTensor' or bytes:nElement() ~= BYTES then
      TH.raise('setRNGState: %s is not a state of cutorch.getRNGState', arguments.describe(bytes))
   end
   local state, whole = ffi.new('THCGenerator'), bytes:contiguous()
   ffi.copy(state, whole:data(), whole:nElement())
   TH.check(THC.THC_setGenerator(device, state))
end

if cuda.isStandIn() then
   -- The CPU's kernels draw from its own generator, whichever device they stand in for.
   function generator.manualSeed(seed) torch.manualSeed(seed) end
   function generator.initialSeed() return torch.initialSeed() end
   function generator.getRNGState() return torch.getRNGState() end
   function generator.setRNGState(bytes) torch.setRNGState(bytes) end
else
   generators.ofDevices = {
      state = function()
         local states = torch.ByteTensor(devices.count, BYTES)
         for device = 1, devices.count do
            states[device]:copy(generator.getRNGState(device))
         end
         return states:view(-1)
      end,
      restore = function(states)
         for device = 1, math.min(devices.count, states:nElement() / BYTES) do
            generator.setRNGState(states:narrow(1, (device - 1) * BYTES + 1, BYTES), device)
         end
      end,
   }
end

---Restarts a device's stream of random numbers from a seed.
---@param seed integer
---@param device? integer by default the current one
function cutorch.manualSeed(seed, device)
   generator.manualSeed(arguments.integer(seed, 'manualSeed'), devices.check(device, 'manualSeed'))
end

---The same for every device.
---@param seed integer
function cutorch.manualSeedAll(seed)
   for device = 1, devices.count do
      cutorch.manualSeed(seed, device)
   end
end

---Restarts a device's stream from a seed that the operating system picks.
---@param device? integer by default the current one
---@return integer seed
function cutorch.seed(device)
   local seed = torch.seed(torch.Generator())
   cutorch.manualSeed(seed, device)
   return seed
end

---The same for every device, with one seed.
---@return integer seed
function cutorch.seedAll()
   local seed = cutorch.seed()
   cutorch.manualSeedAll(seed)
   return seed
end

---The seed that a device's stream started from.
---@param device? integer by default the current one
---@return integer
function cutorch.initialSeed(device)
   return generator.initialSeed(devices.check(device, 'initialSeed')) --[[@as integer]]
end

---The state of a device's stream, as a ByteTensor.
---@param device? integer by default the current one
---@return torch.Tensor
function cutorch.getRNGState(device)
   return generator.getRNGState(devices.check(device, 'getRNGState'))
end

---Returns a device's stream to a state from `cutorch.getRNGState`.
---@param state torch.Tensor
---@param device? integer by default the current one
function cutorch.setRNGState(state, device)
   generator.setRNGState(state, devices.check(device, 'setRNGState'))
end
