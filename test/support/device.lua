-- Moving nested values between the CPU and a device, for the specs tagged #cuda.
local nest = require 'nn.internal.nest'

local device = {}

-- Such as torch.CudaLongTensor for torch.LongTensor.
function device.typeFor(name) return (name:gsub('torch%.', 'torch.Cuda'):gsub('Float', '')) end

-- Each tensor on the current device, with its element type and its strides.
function device.place(value)
   return nest.map(
      value,
      function(x) return nn.utils.recursiveType(x, device.typeFor(x:type())) end
   )
end

-- Each tensor on the CPU. It is an error if one that has elements is there already.
function device.fetch(value)
   return nest.map(value, function(x)
      assert(x:type():find('Cuda') or x:nElement() == 0, 'a result is a ' .. x:type())
      return x:detach():type((x:type():gsub('CudaT', 'FloatT'):gsub('Cuda', '')))
   end)
end

return device
