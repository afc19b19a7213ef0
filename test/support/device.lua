-- Moving nested values between the CPU and a device, for the specs tagged #cuda.
local ffi = require 'ffi'
local tree = require 'torch.internal.tree'

local device = {}

-- Such as torch.CudaLongTensor for torch.LongTensor.
function device.typeFor(name) return (name:gsub('torch%.', 'torch.Cuda'):gsub('FloatT', 'T')) end

-- Each tensor on the current device, with its element type and its strides.
function device.place(value)
   return tree.map(
      value,
      function(x) return nn.utils.recursiveType(x, device.typeFor(x:type())) end
   )
end

-- Each tensor on the CPU. It is an error if one that has elements is there already.
function device.fetch(value)
   return tree.map(value, function(x)
      assert(x:type():find('Cuda') or x:nElement() == 0, 'a result is a ' .. x:type())
      return x:detach():type((x:type():gsub('CudaT', 'FloatT'):gsub('Cuda', '')))
   end)
end

-- Only the emulation counts what it is asked to do.
function device.counted(work)
   if not pcall(ffi.typeof, 'THCCounts') then
      ffi.cdef [[
         typedef struct {
            int64_t launches, waits, allocations, rankings, plans, convolutions, attentions;
         } THCCounts;
         const THCCounts *THC_counts(void);
      ]]
   end
   local counts = require('cutorch.internal.THC').THC_counts()
   local before, made = ffi.new('THCCounts', counts[0]), {}
   work()
   for _, name in ipairs { 'launches', 'waits', 'allocations', 'convolutions', 'attentions' } do
      made[name] = tonumber(counts[name] - before[name])
   end
   return made
end

-- Has the emulation spoil that many of the next captures.
function device.failCaptures(count)
   ffi.cdef 'void THC_failCaptures(int count);'
   require('cutorch.internal.THC').THC_failCaptures(count)
end

-- `describe`, for specs that need those counts.
function device.describeEmulated(...)
   if (os.getenv('MOONFLOW_THC') or ''):find('emulated') then require('busted').describe(...) end
end

return device
