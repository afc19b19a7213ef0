---`torch.profile`: where a function's time goes, op by op.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local profiler = require 'torch.internal.profiler'

---@class torch
local torch = require 'torch.internal.package'

---@class torch.ProfileEntry
---@field name string the op
---@field calls integer
---@field seconds number
---@field flops number of products and convolutions, counted as if computed directly; otherwise 0
---@field bytes integer written by it

---What `torch.profile` found. Printing it shows the ops as a table.
---@class torch.Profile
---@field ops torch.ProfileEntry[] the slowest first
---@field seconds number the whole time, in Lua too
---@field peakBytes integer the most tensor memory that was in use
local Profile = torch.class('torch.Profile')

---Calls `f(...)`, and times every op that it runs on this thread.
---```lua
---local x = torch.randn(64, 64)
---local profile = torch.profile(function() return torch.mm(x, x):tanh() end)
---print(#profile.ops) --> 2
---```
---@param f function
---@param ... any
---@return torch.Profile
function torch.profile(f, ...)
   if type(f) ~= 'function' then
      TH.raise('profile: expected a function, got %s', arguments.describe(f))
   end
   profiler.start()
   local ok, problem = pcall(f, ...)
   local profile = profiler.stop()
   if not ok then error(problem, 0) end
   return profile
end

local LINE, MEBIBYTE = '%-28s %8s %11s %6s %8s %11s', 2 ^ 20

function Profile:__tostring__()
   local lines, rest =
      { LINE:format('op', 'calls', 'ms', '%', 'GFLOP/s', 'MiB written') }, self.seconds
   local function add(name, calls, seconds, speed, memory)
      local share = ('%.1f'):format(100 * seconds / self.seconds)
      table.insert(
         lines,
         (
            LINE:format(name, calls, ('%.3f'):format(seconds * 1e3), share, speed, memory)
               :gsub(' +$', '')
         )
      )
   end
   for _, op in ipairs(self.ops) do
      local speed = op.flops > 0 and ('%.1f'):format(op.flops / op.seconds / 1e9) or ''
      add(op.name, op.calls, op.seconds, speed, ('%.1f'):format(op.bytes / MEBIBYTE))
      rest = rest - op.seconds
   end
   add('(outside ops)', '', rest, '', '')
   table.insert(
      lines,
      ('%.3f ms in all, with at most %.1f MiB of tensors'):format(
         self.seconds * 1e3,
         self.peakBytes / MEBIBYTE
      )
   )
   return table.concat(lines, '\n')
end

local EVENT = '{"name":"%s","ph":"X","pid":1,"tid":1,"ts":%.3f,"dur":%.3f,'
   .. '"args":{"flops":%.0f,"bytes":%.0f}}'

---Writes the first 2^20 runs of ops as a trace, which Perfetto and chrome://tracing show.
---@param path string
function Profile:saveTrace(path)
   local events = {}
   for name, start, seconds, flops, bytes in profiler.runs(self) do
      -- The names are TH's own, and need no escaping.
      events[#events + 1] = EVENT:format(name, start * 1e6, seconds * 1e6, flops, bytes)
   end
   local text = '{"traceEvents":[\n' .. table.concat(events, ',\n') .. '\n]}\n'
   require('torch.io.output').replace(path, text, 'saveTrace')
end
