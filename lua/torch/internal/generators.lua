---The state of all this thread's generators, for code that must draw the same numbers twice.
local C = require('torch.internal.TH').C
local torch = require 'torch.internal.package'

local generators = {}

---The generators of the devices, once `cutorch` has been loaded. Their state is a ByteTensor.
---@type { state: (fun(): torch.Tensor), restore: fun(state: torch.Tensor) }?
generators.ofDevices = nil

local OWN_BYTES = C.TH_GENERATOR_STATE_BYTES

---The state as bytes in a storage, which a module's `type` leaves alone.
---@return torch.Storage
function generators.state()
   local own, devices = torch.getRNGState(), generators.ofDevices
   return (devices and torch.cat(own, devices.state()) or own):storage()
end

---@param state torch.Storage from `generators.state`, perhaps of a process with other devices
function generators.restore(state)
   local bytes, devices = torch.ByteTensor(state), generators.ofDevices
   torch.setRNGState(bytes:narrow(1, 1, OWN_BYTES))
   if devices and #state > OWN_BYTES then devices.restore(bytes:sub(OWN_BYTES + 1, -1)) end
end

return generators
