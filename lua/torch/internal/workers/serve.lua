---The life of a worker: it does the jobs of its `torch.internal.Crew` until it is stopped.
require 'torch.internal.workers.precompiled'
require 'torch'
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local mail = require 'torch.internal.workers.mail'

local C = TH.C

-- The storages of a result stay alive until this state has collected its handles of them too. That
-- takes time in proportion to Lua's heap.
local SENT_PER_HEAP_BYTE = 4

local function call(job, ...) return job(...) end

local function perform(message, number, manner)
   return mail.pack(manner, number, true, call(mail.open(message)))
end

local function describe(problem) return { tostring(problem), debug.traceback('', 2) } end

---Does one job.
---@return number bytes in the storages of its result
local function answer(message, outbox, number, manner)
   local tag, bytes = message.tag, 0
   local ok, result = xpcall(perform, describe, message, number, manner)
   if not ok then
      -- A lack of memory comes as it is, without a call of the handler.
      result =
         mail.pack(manner, number, false, unpack(type(result) == 'table' and result or { result }))
   end
   mail.post(outbox, C.TH_ANYONE, tag, result)
   for _, storage in ipairs(result.storages) do
      bytes = bytes + tonumber(handles.pointer(storage).capacity)
   end
   return bytes
end

---@param number integer the worker's, from 1
---@param inbox integer the address of the queue of jobs
---@param outbox integer that of the queue of results
---@param manner torch.internal.Manner how results travel
return function(number, inbox, outbox, manner)
   local jobs, results, sent = ffi.cast('THQueue *', inbox), ffi.cast('THQueue *', outbox), 0
   for message in function() return mail.take(jobs, number, math.huge) end do
      sent = sent + answer(message, results, number, manner)
      if sent > SENT_PER_HEAP_BYTE * 1024 * collectgarbage('count') then
         sent = 0
         TH.collect()
      end
   end
end
