---Worker threads, each with a Lua state of its own, which call the functions that they are sent.
---A crew that becomes garbage stops.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local mail = require 'torch.internal.workers.mail'
local start = require 'torch.internal.workers.start'
local system = require 'paths.internal.system'
local torch = require 'torch.internal.package'
local wait = require 'torch.internal.workers.waiting'

local C, ANYONE = TH.C, TH.C.TH_ANYONE

-- How long `stop` waits for jobs to end. A worker that takes longer goes when its job does.
local PATIENCE_SECONDS = 2
local POLL_SECONDS = 0.005

local CODE = [[require 'torch.internal.workers.serve'(%d, %.0f, %.0f,
   { name = %q, shares = %s, isLenient = %s })]]

---@class torch.internal.Crew
---@field name string who to blame
---@field threads any[] each a THThread *
---@field jobs any a THQueue *, until the crew is stopped
---@field results any another
---@field arrived any a result that has been taken, kept here in case Ctrl-C ends the wait just then
---@field owed integer how many results have yet to be taken
---@field finishes? boolean whether it does its jobs first when it becomes garbage, as at exit
---@field guard userdata whose finaliser stops the crew
local Crew = {}
Crew.__index = Crew

local function newQueue()
   local queue = C.TH_newQueue()
   TH.check(queue ~= nil)
   return queue
end

---@param size integer
---@param manner torch.internal.Manner how results travel
---@return torch.internal.Crew
function Crew.new(size, manner)
   local self = setmetatable({ name = manner.name, threads = {}, guard = newproxy(true) }, Crew)
   self.owed = 0
   getmetatable(self.guard).__gc = function()
      if self.finishes then self:finish() end
      self:stop()
   end
   self.jobs, self.results = newQueue(), newQueue()
   local jobs, results = torch.pointer(self.jobs), torch.pointer(self.results)
   for number = 1, size do
      local code = CODE:format(number, jobs, results, manner.name, manner.shares, manner.isLenient)
      local ok, thread = pcall(start, code, self.jobs, self.results)
      if not ok then
         self:stop()
         error(thread, 0)
      end
      self.threads[number] = thread
   end
   return self
end

---Queues a job. Each worker takes jobs in the order in which they were queued.
---@param worker? integer any, if none is given
---@param tag integer comes back with the result
---@param parcel torch.internal.Parcel a function and its arguments
function Crew:submit(worker, tag, parcel)
   mail.post(self.jobs, worker or ANYONE, tag, parcel)
   self.owed = self.owed + 1
end

---How many of the jobs for this worker, or of those for any, have not been begun.
---@param worker? integer
---@return integer
function Crew:backlog(worker)
   return tonumber(C.TH_countMessages(self.jobs, worker or ANYONE)) --[[@as integer]]
end

---@param self torch.internal.Crew
local function poll(self, seconds)
   self.arrived = self.arrived or mail.take(self.results, ANYONE, seconds)
   if self.arrived then return true end
   for number, thread in ipairs(self.threads) do
      local failure = C.TH_threadFailure(thread)
      if failure ~= nil then
         TH.raise('%s: thread %d has died: %s', self.name, number, ffi.string(failure))
      end
   end
end

---Waits for the next result. `mail.open` gives its worker, whether the job succeeded, and then what
---that returned, or else the error and its traceback.
---@return integer tag
---@return any message
function Crew:receive()
   wait(poll, self)
   local message = self.arrived
   local tag = tonumber(message.tag) --[[@as integer]]
   self.arrived, self.owed = nil, self.owed - 1
   return tag, message
end

---Waits until the jobs are done, or all wait for something that only this thread could give.
---@package
function Crew:finish()
   local owed = self.owed - (self.arrived and 1 or 0)
   while self.results and C.TH_countMessages(self.results, ANYONE) < owed do
      if C.TH_areOthersWaiting() or C.TH_isStopped() then return end
      C.TH_awaitThread(self.threads[1], POLL_SECONDS)
   end
end

---Drops the jobs that have not been begun and all results, and ends the threads.
function Crew:stop()
   local threads, jobs, results = self.threads, self.jobs, self.results
   self.threads, self.jobs, self.results = {}, nil, nil
   for _, thread in ipairs(threads) do
      C.TH_stopThread(thread)
   end
   local deadline = system.steadyTime() + PATIENCE_SECONDS
   for _, thread in ipairs(threads) do
      C.TH_awaitThread(thread, deadline - system.steadyTime())
      C.TH_releaseThread(thread)
   end
   C.TH_releaseQueue(jobs)
   C.TH_releaseQueue(results)
end

return Crew
