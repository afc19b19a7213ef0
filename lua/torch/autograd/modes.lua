---Keeps a mode, such as `torch.noGrad` or an autocast, within the coroutine that entered it. Modes
---are the thread's, so `coroutine.yield` is wrapped: it gives the resumer its own back.
local TH = require 'torch.internal.TH'
local autocast = require 'torch.autograd.autocast'

local C, scope, next = TH.C, TH.scope, next
local running, yield = coroutine.running, coroutine.yield

local modes = {}

---@class torch.autograd.Modes
---@field recording boolean
---@field autocast? torch.autograd.Autocast

---For each coroutine that is inside a mode, the modes of the code that resumed it.
---@type table<thread, torch.autograd.Modes>
local ofResumer = setmetatable({}, { __mode = 'k' })

---@return torch.autograd.Modes
local function present()
   local recording = C.TH_isRecording(scope)
   return { recording = recording, autocast = autocast.current }
end

---@param wanted torch.autograd.Modes
---@return torch.autograd.Modes earlier
local function exchange(wanted)
   local earlier = present()
   C.TH_setRecording(scope, wanted.recording)
   autocast.turnTo(wanted.autocast)
   return earlier
end

local function resumed(thread, own, ...)
   ofResumer[thread] = exchange(own)
   return ...
end

rawset(coroutine, 'yield', function(...)
   local thread = next(ofResumer) and running()
   if not ofResumer[thread] then return yield(...) end
   return resumed(thread, exchange(ofResumer[thread]), yield(...))
end)

local function leave(thread, ok, ...)
   exchange(ofResumer[thread])
   ofResumer[thread] = nil
   if not ok then error((...), 0) end
   return ...
end

---Calls `enter(...)`, which runs a program's function in a mode.
---@param enter function
---@param ... any
---@return any ...
function modes.confine(enter, ...)
   local thread, isMain = running()
   if not thread or isMain or ofResumer[thread] then return enter(...) end
   ofResumer[thread] = present()
   return leave(thread, pcall(enter, ...))
end

return modes
