local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'

---@class threads
local threads = require 'threads.internal.package'

local C = TH.C

---The id of a new lock, or of one that exists, which then has one more reference.
local function open(kind, id, name)
   if id == nil then
      id = tonumber(C.TH_newLock(kind))
      TH.check(id ~= 0)
   else
      id = arguments.integer(id, name)
      TH.check(C.TH_retainLock(kind, id))
   end
   return id
end

---An object that was sent from another thread has no reference of its own to give up.
local owners = setmetatable({}, { __mode = 'k' })

local function close(kind, lock)
   if owners[lock] then TH.check(C.TH_releaseLock(kind, lock:id())) end
   owners[lock] = nil
end

local function checkMutex(value, name)
   if torch.isTypeOf(value, 'threads.Mutex') then return value end
   TH.raise('%s: expected a Mutex, got %s', name, arguments.describe(value))
end

---A lock that one thread holds at a time. Send another thread the object, or its id.
---```lua
---local mutex = require('threads').Mutex()
---mutex:lock()
---mutex:unlock()
---mutex:free()
---```
---@class threads.Mutex
---@field private number integer
local Mutex = torch.class('threads.Mutex', threads)

---@param id? integer that of a mutex that exists, to have this object stand for it
function Mutex:__init(id)
   self.number, owners[self] = open(C.TH_MUTEX, id, 'Mutex'), true
end

---The number by which any thread can have this mutex.
---@return integer
function Mutex:id() return self.number end

---Waits until no other thread holds the mutex, and takes it.
function Mutex:lock() TH.check(C.TH_lockMutex(self.number)) end

---Lets go of the mutex, which this thread must hold.
function Mutex:unlock() TH.check(C.TH_unlockMutex(self.number)) end

---The mutex goes when every object that was constructed for it has been freed.
function Mutex:free() close(C.TH_MUTEX, self) end

---A condition variable. Send another thread the object, or its id.
---@class threads.Condition
---@field private number integer
local Condition = torch.class('threads.Condition', threads)

---@param id? integer that of a condition that exists, to have this object stand for it
function Condition:__init(id)
   self.number, owners[self] = open(C.TH_CONDITION, id, 'Condition'), true
end

---The number by which any thread can have this condition.
---@return integer
function Condition:id() return self.number end

---Lets go of the mutex, waits for a signal, and takes the mutex again.
---@param mutex threads.Mutex
function Condition:wait(mutex)
   TH.check(C.TH_awaitCondition(self.number, checkMutex(mutex, 'wait'):id()))
end

---Wakes the thread that has waited longest, if there is one.
function Condition:signal() TH.check(C.TH_signalCondition(self.number)) end

---The condition goes when every object that was constructed for it has been freed.
function Condition:free() close(C.TH_CONDITION, self) end

local function unlockAfter(mutex, ok, ...)
   mutex:unlock()
   if not ok then error((...), 0) end
   return ...
end

---A function that does what `work` does, in one thread at a time.
---@generic F: function
---@param work F
---@param mutex? threads.Mutex by default a new one
---@return F
function threads.safe(work, mutex)
   if type(work) ~= 'function' then
      TH.raise('safe: expected a function, got %s', arguments.describe(work))
   end
   local lock = checkMutex(mutex or threads.Mutex(), 'safe')
   return function(...)
      lock:lock()
      return unlockAfter(lock, pcall(work, ...))
   end
end
