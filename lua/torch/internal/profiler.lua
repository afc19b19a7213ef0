---Starts and stops TH's profiler, for `torch.profile` and for `th --profile`.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'

local C = TH.C

local profiler = {}

---TH's record behind each profile, kept apart so that a profile can be saved and printed.
local records = setmetatable({}, { __mode = 'k' })

function profiler.start() TH.check(C.TH_beginProfile()) end

---@return torch.Profile
function profiler.stop()
   local record = ffi.gc(C.TH_endProfile(), C.TH_freeProfile) --[[@as any]]
   local profile = { ops = {}, seconds = record.seconds, peakBytes = tonumber(record.peakBytes) }
   for i = 1, tonumber(record.totalCount) do
      local total = record.totals[i - 1]
      profile.ops[i] = {
         name = ffi.string(total.name),
         calls = tonumber(total.calls),
         seconds = total.seconds,
         flops = total.flops,
         bytes = tonumber(total.bytes),
      }
   end
   table.sort(profile.ops, function(a, b) return a.seconds > b.seconds end)
   records[profile] = record
   return classes.instantiate(profile, classes.byName['torch.Profile']) --[[@as torch.Profile]]
end

---Iterates over the name, start, seconds, flops and bytes of each run.
---@param profile torch.Profile
---@return function
function profiler.runs(profile)
   local record, i = records[profile], -1
   if not record then TH.raise('saveTrace: only a profile made by this process has its runs') end
   return function()
      i = i + 1
      if i >= record.runCount then return nil end
      local run = record.runs[i]
      return ffi.string(run.name), run.start, run.seconds, run.flops, tonumber(run.bytes)
   end
end

return profiler
