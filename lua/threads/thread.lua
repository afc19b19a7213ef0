local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local start = require 'torch.internal.workers.start'
local threads = require 'threads.internal.package'
local wait = require 'torch.internal.workers.waiting'

local C = TH.C

---One thread, which runs a piece of Lua code in a state of its own.
---```lua
---local threads = require 'threads'
---threads.Thread('local sum = 1 + 1'):free()
---```
---@class threads.Thread
---@field private thread any a THThread *, until it is freed
local Thread = torch.class('threads.Thread', threads)

---@param code string
function Thread:__init(code)
   if type(code) ~= 'string' then
      TH.raise('Thread: expected Lua code as a string, got %s', arguments.describe(code))
   end
   self.thread = ffi.gc(start(code), C.TH_releaseThread)
end

---A number that identifies the thread.
---@return integer?
function Thread:id() return self.thread and torch.pointer(self.thread) end

local function hasEnded(thread, seconds) return C.TH_awaitThread(thread, seconds) end

---Waits for the code to end, and raises its error if it had one.
function Thread:free()
   local thread = self.thread
   if not thread then return end
   wait(hasEnded, thread)
   local failure = C.TH_threadFailure(thread)
   failure, self.thread = failure ~= nil and ffi.string(failure), nil
   C.TH_releaseThread(ffi.gc(thread, nil))
   if failure then TH.raise('Thread: %s', failure) end
end
