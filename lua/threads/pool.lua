local Crew = require 'torch.internal.workers.Crew'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local mail = require 'torch.internal.workers.mail'
local options = require 'torch.internal.options'
local schemes = require 'threads.internal.schemes'
local threads = require 'threads.internal.package'

local raise, describe = TH.raise, arguments.describe

---A pool of threads. A job goes to one of them with copies of its upvalues and arguments, and its
---results come back to a function in the thread that owns the pool. Globals do not go along; each
---thread has its own, and its number in `__threadid`.
---```lua
---local pool, total = require('threads').Threads(2), 0
---for i = 1, 3 do
---   pool:addjob(function() return i * i end, function(square) total = total + square end)
---end
---pool:terminate()
---print(total) --> 14
---```
---@class threads.Threads
---@field N integer the number of threads
---@field package crew? torch.internal.Crew until the pool is terminated
---@field package scheme string
---@field package isSpecific boolean
---@field package hasFailed boolean
---@field package latest integer the tag of the latest job
---@field package pending table<integer, { ending?: function, queue: integer }> by tag
---@field package loads table<integer, integer> how many of those each queue has
local Threads = torch.class('threads.Threads', threads)

local ANYONE, MOST_THREADS = TH.C.TH_ANYONE, 1024

local SIZE = options.numbers(
   'a whole number from 1 to ' .. MOST_THREADS,
   function(v) return options.period.accepts(v) and v <= MOST_THREADS end
)

local scheme = 'threads.serialize'

---Sets how the jobs and results of later pools travel, or without a name tells. Tensors are copied
---under 'threads.serialize', the default, and shared under 'threads.sharedserialize'.
---@param name? string a package with the functions `save` and `load`
---@return string name
function Threads.serialization(name)
   if name == nil then return scheme end
   local found = type(name) == 'string' and require(name)
   if type(found) ~= 'table' or not (found.save and found.load) then
      raise('serialization: %s is no package with the functions save and load', describe(name))
   end
   scheme = name
   return scheme
end

local function checkFunction(value, name)
   if type(value) ~= 'function' then
      raise('%s: expected a function, got %s', name, describe(value))
   end
end

---@param pool threads.Threads
---@return torch.internal.Crew
local function crewOf(pool, name)
   return pool.crew or raise('%s: the pool has been terminated', name)
end

---@param pool threads.Threads
local function queueOf(pool, id, name)
   if not pool.isSpecific then return ANYONE end
   if options.period.accepts(id) and id <= pool.N then return id end
   raise('%s: in specific mode, expected a thread from 1 to %d, got %s', name, pool.N, describe(id))
end

---@param pool threads.Threads
local function submit(pool, queue, ending, ...)
   local manner = schemes.mannerOf(pool.scheme)
   local parcel
   if schemes.isCustom(pool.scheme) then
      parcel = mail.pack(manner, schemes.perform, pool.scheme, schemes.wrap(pool.scheme, ...))
   else
      parcel = mail.pack(manner, ...)
   end
   pool.latest = pool.latest + 1
   pool.crew:submit(queue, pool.latest, parcel)
   pool.pending[pool.latest] = { ending = ending, queue = queue }
   pool.loads[queue] = (pool.loads[queue] or 0) + 1
end

local function settleIn(id, threadCount)
   rawset(_G, '__threadid', id)
   torch.setnumthreads(threadCount)
end

---@param pool threads.Threads
---@return table[] results those of the last function, for each thread
local function initialise(pool, ...)
   local results = {}
   for id = 1, pool.N do
      results[id] = {}
      submit(pool, id, nil, settleIn, id, torch.getnumthreads())
   end
   for i = 1, select('#', ...) do
      checkFunction(select(i, ...), 'Threads')
      for id = 1, pool.N do
         submit(pool, id, function(...) results[id] = { ... } end, select(i, ...), id)
      end
      pool:synchronize()
   end
   pool:synchronize()
   return results
end

---The constructor also returns a list with, for each thread, a list of the last function's results.
---@param size integer the number of threads
---@param ... fun(id: integer): ... called in each thread, in order
function Threads:__init(size, ...)
   self.N, self.scheme = options.check('Threads', 'the number of threads', SIZE, size), scheme
   self.isSpecific, self.hasFailed, self.latest, self.pending, self.loads = false, false, 0, {}, {}
   local crew = Crew.new(size, schemes.mannerOf(scheme))
   self.crew, crew.finishes = crew, true
   local ok, results = pcall(initialise, self, ...)
   if ok then return results end
   crew:stop()
   error(results, 0)
end

function Threads.__new(...)
   local pool = torch.setmetatable({}, 'threads.Threads')
   return pool, pool:__init(...)
end
Threads.new = Threads.__new

---Whether `addjob` would return at once. A queue has room for N jobs that have not been begun, and
---as many results.
---@param id? integer the thread, in specific mode
---@return boolean
function Threads:acceptsjob(id)
   local crew, queue = crewOf(self, 'acceptsjob'), queueOf(self, id, 'acceptsjob')
   local busy = self.isSpecific and 1 or self.N
   return crew:backlog(queue) < self.N and (self.loads[queue] or 0) < 2 * self.N + busy
end

---@param pool threads.Threads
local function add(pool, id, job, ending, ...)
   local queue = queueOf(pool, id, 'addjob')
   checkFunction(job, 'addjob')
   if ending then checkFunction(ending, 'addjob') end
   while not pool:acceptsjob(id) do
      pool:dojob()
   end
   submit(pool, queue, ending, job, ...)
end

---Queues a job. While the queue is full, it calls `dojob`. In specific mode the number of a thread
---comes before the other arguments.
---@param job function called in a thread of the pool
---@param ending? function called in this thread with the job's results, by `dojob`
---@param ... any arguments for the job
---@overload fun(self: threads.Threads, id: integer, job: function, ending?: function, ...: any)
function Threads:addjob(job, ending, ...)
   crewOf(self, 'addjob')
   self.hasFailed = false
   if self.isSpecific then return add(self, job, ending, ...) end
   add(self, nil, job, ending, ...)
end

local function callEnding(ending, name, ...)
   if schemes.isCustom(name) then return ending(schemes.unwrap(name, ...)) end
   return ending(...)
end

---@param pool threads.Threads
local function conclude(pool, ending, id, ok, ...)
   if not ok then
      pool.hasFailed = true
      raise('[thread %d callback] %s', id, table.concat { ... })
   end
   if not ending then return end
   local ended, problem = xpcall(callEnding, debug.traceback, ending, pool.scheme, ...)
   if ended then return end
   pool.hasFailed = true
   raise('[thread %d endcallback] %s', id, problem)
end

---Waits for a job to end, and calls its ending function or raises its error.
function Threads:dojob()
   local crew = crewOf(self, 'dojob')
   if not self:hasjob() then raise('dojob: there is no job to wait for') end
   self.hasFailed = false
   local tag, message = crew:receive()
   local job = self.pending[tag]
   self.pending[tag], self.loads[job.queue] = nil, self.loads[job.queue] - 1
   conclude(self, job.ending, mail.open(message))
end

---Whether there is a job that `dojob` has yet to deal with.
---@return boolean
function Threads:hasjob() return next(self.pending) ~= nil end

---Whether the latest `dojob` raised an error.
---@return boolean
function Threads:haserror() return self.hasFailed end

---Whether the pool has not been terminated.
---@return boolean
function Threads:isrunning() return self.crew ~= nil end

---Calls `dojob` until no job is left.
function Threads:synchronize()
   while self:hasjob() do
      self:dojob()
   end
end

---Sets whether each job names its thread, after synchronizing if that is a change; or else tells.
---@param flag? boolean
---@return boolean flag
function Threads:specific(flag)
   if
      flag ~= nil
      and options.check('specific', 'the flag', options.flag, flag) ~= self.isSpecific
   then
      self:synchronize()
      self.isSpecific = flag
   end
   return self.isSpecific
end

---Synchronizes, unless an error has just been raised, and ends the threads.
function Threads:terminate()
   local ok, problem = true, nil
   if not self.hasFailed then
      ok, problem = pcall(self.synchronize, self)
   end
   if self.crew then self.crew:stop() end
   self.crew, self.pending = nil, {}
   if not ok then error(problem, 0) end
end
