---The device that the cases run on.
local device = {}

local cutorch

---@param name 'cpu'|'cuda'
function device.choose(name)
   if name ~= 'cpu' and name ~= 'cuda' then error('there is no device ' .. name, 0) end
   cutorch = name == 'cuda' and require 'cunn' and require 'cutorch'
end

---Moves a tensor, a module or a criterion to the device.
---@generic T
---@param value T
---@return T
function device.place(value)
   return cutorch and (value --[[@as any]]):cuda() or value
end

---Waits for the device's work.
function device.synchronize()
   if cutorch then cutorch.synchronize() end
end

return device
