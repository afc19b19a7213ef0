---Putting modules and nested tensors on a CUDA device. What is on the CPU stays there.
local handles = require 'torch.internal.handles'
local tree = require 'torch.internal.tree'

local CPU = require('torch.internal.TH').C.TH_CPU

local placement = {}

---Whether a name is that of a tensor type on the devices, and there are some.
---@param name any
---@return boolean
function placement.isCuda(name)
   local each = handles.typeNamed[name]
   return each ~= nil and each.device() ~= CPU
end

local function move(x, device)
   return handles.header(x).device == CPU and x or handles.toDevice(x, device)
end

---A value of the same structure, whose CUDA tensors are on the device. Autograd follows the copies.
---@param value any
---@param device integer
---@return any
function placement.value(value, device) return tree.map(value, move, device) end

local function hasStrayTensor(module, device)
   for _, part in ipairs(module:listModules()) do
      for _, field in pairs(part) do
         local own = torch.isTensor(field) and field:getDevice() or CPU
         if own ~= CPU and own ~= device then return true end
      end
   end
   return false
end

---Converts a module to a CUDA type, with all its tensors on the device.
---@param module nn.Module
---@param device integer
---@param name string
---@param cache? table
function placement.module(module, device, name, cache)
   -- A conversion leaves alone what has the type already, so that goes by way of the CPU.
   if hasStrayTensor(module, device) then
      module:type(handles.types[handles.typeNamed[name].dtype].Tensor.__typename)
   end
   require('cutorch').withDevice(device, module.type, module, name, cache)
end

return placement
