---Waiting that Ctrl-C can end. It is answered by a hook, which runs only in interpreted Lua, and
---at the prompt it raises its error in this file although in no other of the core.
local TH = require 'torch.internal.TH'

local SLICE_SECONDS = 0.05

---Calls `attempt(subject, seconds)`, which waits that long at most, until it returns true.
---@param attempt fun(subject: any, seconds: number): boolean?
---@param subject any
local function wait(attempt, subject)
   while not attempt(subject, SLICE_SECONDS) do
      if TH.C.TH_isStopped() then TH.raise('the thread has been stopped') end
   end
end

jit.off(wait)

return wait
