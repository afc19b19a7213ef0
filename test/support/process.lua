-- What this process holds.
local C = require('torch.internal.TH').C
local ffi = require 'ffi'

local process = {}

-- A thread that has been joined can stay on the kernel's list for a moment.
function process.threads(expected)
   for _ = 1, 500 do
      local count =
         tonumber(require('pl.utils').readfile('/proc/self/status'):match('Threads:%s*(%d+)'))
      if not expected or count <= expected then return count end
      sys.sleep(0.01)
   end
   return math.huge
end

-- The bytes of tensor memory in use, and not merely cached.
function process.liveBytes()
   local stats = ffi.new('THMemoryStats')
   C.TH_memoryStats(C.TH_CPU, stats)
   return tonumber(stats.liveBytes)
end

-- The same, without what only garbage holds.
function process.heldBytes()
   collectgarbage()
   collectgarbage()
   return process.liveBytes()
end

return process
