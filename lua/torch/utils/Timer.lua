local system = require 'paths.internal.system'
local torch = require 'torch.internal.package'

---A stopwatch, which runs from the moment that it is made.
---```lua
---local timer = torch.Timer()
---local product = torch.randn(50, 50) * torch.randn(50, 50)
---print(timer:time().real .. ' seconds')
---```
---@class torch.Timer
---@field private banked torch.Times the time counted until the last stop
---@field private started? torch.Times the clocks at the last start, while it runs
local Timer = torch.class('torch.Timer')

---@class torch.Times
---@field real number seconds by the clock on the wall
---@field user number seconds that all threads spent in the program
---@field sys number seconds that they spent in the kernel

---@return torch.Times
local function readClocks()
   local user, sys = system.processorTime()
   return { real = system.steadyTime(), user = user, sys = sys }
end

function Timer:__init() self:reset():resume() end

---Goes back to zero. A timer that was running goes on running.
---@return self
function Timer:reset()
   self.banked = { real = 0, user = 0, sys = 0 }
   self.started = self.started and readClocks()
   return self
end

---Stops counting, and keeps the time so far.
---@return self
function Timer:stop()
   self.banked, self.started = self:time(), nil
   return self
end

---Goes on counting after `stop`.
---@return self
function Timer:resume()
   self.started = self.started or readClocks()
   return self
end

---The time counted so far.
---@return torch.Times
function Timer:time()
   local times, started = readClocks(), self.started
   for clock, now in pairs(times) do
      times[clock] = self.banked[clock] + (started and now - started[clock] or 0)
   end
   return times
end

---@return string
function Timer:__tostring__()
   return ('torch.Timer [status: %s]'):format(self.started and 'running' or 'stopped')
end
