-- What the scripts for the null device share: its counts, and the benchmark's cases on it.
package.path = './?.lua;' .. package.path
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'

ffi.cdef [[
   typedef struct {
      int64_t launches, waits, allocations, rankings, plans, convolutions, attentions, offCores;
   } THCCounts;
   const THCCounts *THC_counts(void);
]]
local FIELDS =
   { 'launches', 'waits', 'allocations', 'plans', 'convolutions', 'attentions', 'offCores' }

torch.setdefaulttensortype('torch.FloatTensor')
require('bench.moonflow.device').choose('cuda')
cudnn.benchmark = false

local counter = {}

local collections, collect = 0, TH.fullCollection
function TH.fullCollection()
   collections = collections + 1
   return collect()
end

local function snapshot()
   local counts = { collections = collections }
   for _, field in ipairs(FIELDS) do
      counts[field] = tonumber(ffi.C.THC_counts()[field])
   end
   return counts
end

---What `work` asks of the device, on average over that many calls.
function counter.count(work, calls)
   local before = snapshot()
   for _ = 1, calls do
      work()
   end
   local counts = snapshot()
   for field, count in pairs(counts) do
      counts[field] = (count - before[field]) / calls
   end
   return counts
end

function counter.case(file, name, ...) return require('bench.moonflow.' .. file)[name](...) end

local failures = 0

function counter.report(passed, format, ...)
   failures = failures + (passed and 0 or 1)
   print(format:format(...) .. (passed and '' or '  FAILED'))
end

function counter.finish() os.exit(failures == 0 and 0 or 1) end

return counter
