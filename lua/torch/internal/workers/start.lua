---Starts a thread whose Lua state finds the packages that this one does.
local TH = require 'torch.internal.TH'
local native = require 'torch.native'

-- All on one line, so that the lines of the code keep their numbers.
local PROLOGUE = "package.path, package.cpath = %q, %q; require 'torch.native'; "

---@param code string
---@param inbox? any a THQueue * for the thread to keep alive
---@param outbox? any another
---@return any thread a THThread *
return function(code, inbox, outbox)
   code = PROLOGUE:format(package.path, package.cpath) .. code
   local thread = TH.C.TH_startThread(native.runWorker, code, #code, inbox, outbox)
   TH.check(thread ~= nil)
   return thread
end
