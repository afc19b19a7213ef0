---A file that is being downloaded: NAME.part has the bytes so far, and NAME.lock is held by the one
---process that may touch them. It also says which version of the file they are the start of.
local C = require('torch.internal.TH').C
local Failure = require 'torch.hub.internal.Failure'
local ffi = require 'ffi'
local lfs = require 'lfs'
local paths = require 'paths'
local posix = require 'torch.hub.internal.posix'
local system = require 'paths.internal.system'
local utils = require 'pl.utils'

---@class torch.hub.Part
---@field path string
---@field private stem string
---@field package lock file*
---@field private output? file*
local Part = {}
Part.__index = Part

-- With "e", no child inherits the file, and so keeps a lock after this process is killed.
local APPEND = 'abe' ---@type any

local POLL_SECONDS, KEPT_SECONDS = 0.05, 24 * 60 * 60

local function check(what, ok, problem)
   return ok or Failure.throw({}, 'cannot write %s: %s', what, problem)
end

---@return torch.hub.Part
---@return 'taken'|'busy'|'unsupported' state
local function tryLock(stem)
   local lock = check('in the cache', io.open(stem .. '.lock', APPEND))
   local state = posix.lock(lock)
   -- The last holder may have removed the file since it was opened.
   if lfs.attributes(posix.pathOf(lock), 'ino') ~= lfs.attributes(stem .. '.lock', 'ino') then
      state = 'busy'
   end
   return setmetatable({ stem = stem, path = stem .. '.part', lock = lock }, Part), state
end

---A short name for a key of any length.
local function nameFor(key)
   local hash = 0
   for i = 1, #key do
      hash = (hash * 257 + key:byte(i)) % (2 ^ 44 - 17)
   end
   return ('%.0f'):format(hash)
end

---Waits until no other process or thread is downloading `key`.
---@param folder string
---@param key string
---@return torch.hub.Part
function Part.acquire(folder, key)
   check('in the cache', paths.mkdir(folder))
   local stem = folder .. '/' .. nameFor(key)
   local polls = 0
   while true do
      local part, state = tryLock(stem)
      if state == 'taken' then return part end
      part.lock:close()
      if state == 'unsupported' then -- Then the bytes cannot be shared.
         os.remove(stem .. '.lock')
         return (tryLock(stem .. paths.basename(paths.tmpname())))
      end
      polls = polls + 1
      if polls == 20 then io.stderr:write('Waiting for another download of ', key, '\n') end
      system.sleep(POLL_SECONDS)
   end
end

---@return integer bytes
function Part:size() return lfs.attributes(self.path, 'size') or 0 end

---@return string? version nil unless there are bytes that a later transfer could continue
function Part:version()
   local version = self:size() > 0 and utils.readfile(self.stem .. '.lock')
   return version and version ~= '' and version or nil
end

---@private
function Part:closeOutput()
   if self.output then self.output:close() end
   self.output = nil
end

---Drops the bytes, so as to start on another version.
---@param version? string
function Part:restart(version)
   self:closeOutput()
   os.remove(self.path)
   local file = check('in the cache', io.open(self.stem .. '.lock', 'wb'))
   file:write(version or '')
   check(self.stem .. '.lock', file:close())
end

---@param bytes string
function Part:append(bytes)
   self.output = self.output or check('in the cache', io.open(self.path, APPEND))
   if C.TH_writeRecord(self.output, bytes, #bytes) then return end
   check(self.path, false, ffi.string(C.TH_takeError()):match('^cannot write: (.*)'))
end

---Takes all the bytes from a file that has them, without copying.
---@param path string
---@return boolean adopted
function Part:adopt(path)
   self:restart()
   return posix.link(path, self.path)
end

---@param path string where the whole file belongs
function Part:moveTo(path)
   check(self.path, not self.output or posix.sync(self.output), 'the disk did not take it')
   check('in the cache', paths.mkdir(paths.dirname(path)))
   check(path, os.rename(self.path, path))
end

---Lets go of the lock, and keeps only what can be continued.
---@param discard? boolean
function Part:release(discard)
   self:closeOutput()
   if discard or not self:version() then
      os.remove(self.path)
      os.remove(self.stem .. '.lock')
   end
   self.lock:close()
end

local function sweepOne(stem)
   local part, state = tryLock(stem)
   local changed = lfs.attributes(part.path, 'modification')
      or lfs.attributes(stem .. '.lock', 'modification')
   local isOld = changed ~= nil and os.time() - changed > KEPT_SECONDS
   if state == 'taken' or state == 'unsupported' and isOld then return part:release(isOld) end
   part.lock:close()
end

---Removes what dead processes left: at once if it cannot be continued, and otherwise after a day.
---@param folder string
function Part.sweep(folder)
   for name in paths.files(folder, '^[^.]+%.%a+$') do
      Failure.catch(sweepOne, folder .. '/' .. name:match('^[^.]+')) -- The cache may be read-only.
   end
end

return Part
