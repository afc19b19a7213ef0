---libTH through the FFI, and the one way to call it.
local ffi = require 'ffi'
local native = require 'torch.native'

ffi.cdef(native.declarations)

local TH = {}

---Where the native libraries are.
---@type string
TH.folder = assert(package.searchpath('torch.native', package.cpath)):match('^(.*)/')

---The functions and constants of TH's public headers.
---@type table<string, any>
local C = ffi.load(TH.folder .. '/libTH.so') --[[@as any]]
TH.C = C

---The scope of this Lua state. Whatever an op returns lives until the `TH.call` around it ends.
---@type ffi.cdata*
local scope = native.workerScope and ffi.cast('THScope *', native.workerScope) or C.TH_newScope()
TH.scope = scope

local OWN_PACKAGES = [[
   torch nn optim image nngraph vision gnuplot threads cutorch cunn cudnn tds hdf5 loadcaffe
   protobind display transformers
]]

---How the source of each package's files begins. They need not lie side by side.
---@type string[]?
local ownFolders

local function findOwnFolders()
   local folders = { '=[', debug.getinfo(1, 'S').source:match('^(.*)internal/') }
   for name in OWN_PACKAGES:gmatch('%S+') do
      local file = package.searchpath(name .. '.init', package.path)
      folders[#folders + 1] = file and '@' .. file:match('^(.*)init%.lua$')
   end
   return folders
end

---@param source string
---@return boolean
local function isOwnSource(source)
   ownFolders = ownFolders or findOwnFolders()
   for _, prefix in ipairs(ownFolders) do
      if source:sub(1, #prefix) == prefix then return true end
   end
   return false
end

---Whether a function is the framework's, not the program's.
---@param closure function
---@return boolean
function TH.isOwn(closure) return isOwnSource(debug.getinfo(closure, 'S').source) end

TH.isOwnSource = isOwnSource

---Whether a `TH.call` has begun and not ended.
local calling = false

local function nothing() end

---A program's finaliser can run at any allocation. LuaJIT refuses to change the JIT's mode there.
local function inFinaliser()
   ---@diagnostic disable-next-line: param-type-mismatch -- LuaJIT has this option of Lua 5.2
   if collectgarbage('isrunning') then return false end
   return not pcall(jit.off, nothing)
end

---Ends the call in progress, so that neither its tensors nor its error reach the next.
local function abandon()
   calling = false
   if C.TH_endCall(scope) > 0 then C.TH_takeError() end
end

---Whether ops are being recorded for a graph, and not run.
---@return boolean
function TH.isCapturing() return (C.TH_isCapturing(scope)) end

---The level, for its caller, of the innermost function that is the program's, not the framework's.
local function programLevel()
   ownFolders = ownFolders or findOwnFolders()
   return native.levelOutside(ownFolders) - 1
end

---The innermost function that is the program's, and the line that it is at.
---@return debuginfo?
function TH.programFrame() return (debug.getinfo(programLevel(), 'fl')) end

---Raises an error at the innermost line that is the program's, not the framework's. This ends any
---`TH.call` that it is raised in.
---@param message string a format, if there are values
---@param ... any
function TH.raise(message, ...)
   if not (calling and inFinaliser()) then abandon() end
   error(select('#', ...) > 0 and message:format(...) or message, programLevel())
end

---An error's text without the line at which it was raised, to be part of another's.
---@param problem any
---@return string
function TH.withoutPlace(problem) return (tostring(problem):gsub('^[^\n]-:%d+: ', '', 1)) end

---Whether an error is what `th` or `luajit` makes of Ctrl-C, perhaps after a place or a file's
---name. Code that goes on after other errors has to pass such a one on.
---@param problem any
---@return boolean
function TH.isInterruption(problem)
   return type(problem) == 'string' and (': ' .. problem):find(': interrupted!?$') ~= nil
end

-- A collection takes time in proportion to Lua's heap, so that is also the measure of how much
-- tensor memory may pile up before one is worth it.
local BUDGET_PER_HEAP_BYTE, LEAST_BUDGET, MOST_BUDGET = 24, 2 ^ 24, 2 ^ 28

---A full cycle of the collector. Autograd replaces it by one that also frees hooks.
---@type function
TH.fullCollection = collectgarbage

function TH.collect()
   TH.fullCollection()
   local budget = collectgarbage('count') * 1024 * BUDGET_PER_HEAP_BYTE
   -- The least budget fits a last-level cache, which is worth twice as many collections.
   C.TH_collected(budget < 2 * LEAST_BUDGET and LEAST_BUDGET or math.min(budget, MOST_BUDGET))
end

---Whether the next call is to begin by reclaiming. By then this one's operands may be dead too.
local reclaimIsDue = false

---Is called once all the tensors that there are have become too old to be reclaimed.
---@type function?
TH.afterAging = nil

---Gives back the elements of the tensors that have just died, if this LuaJIT can find them.
local function reclaim()
   reclaimIsDue = false
   if native.reclaim and native.reclaim() and TH.afterAging then TH.afterAging() end
end

local MOST_TRIES = 3

---Deals with any status but TH_OK. Returns only if the call succeeded, or is worth another try.
---@param status integer
---@param tries integer how many there have been
---@return boolean retry
local function react(status, tries)
   if status == C.TH_RECLAIM then
      reclaimIsDue = true
      return false
   elseif status == C.TH_COLLECT then
      reclaim()
      if C.TH_garbageDue() == C.TH_COLLECT then TH.collect() end
      return false
   elseif status == C.TH_LOCATE then
      local frame = debug.getinfo(programLevel(), 'Sl')
      C.TH_locate(scope, frame and ('%s:%d'):format(frame.short_src, frame.currentline) or '?')
      return false
   end
   local message = ffi.string(C.TH_takeError())
   if status ~= C.TH_OUT_OF_MEMORY or tries == MOST_TRIES or TH.isCapturing() then
      TH.raise(message)
   end
   -- A compiled trace keeps the closures that it calls, and so perhaps a whole model that is dead.
   if tries > 1 and not inFinaliser() then jit.flush() end
   TH.collect()
   C.TH_emptyCache()
   return true
end

local function resume(suspension, ok, ...)
   C.TH_resume(scope, suspension)
   calling = true
   if not ok then error((...), 0) end
   return ...
end

---A `TH.call` that leaves the one in progress as it is.
local function interrupt(work, ...)
   local suspension = C.TH_suspend(scope)
   if suspension == nil then TH.raise(ffi.string(C.TH_takeError())) end
   calling = false
   return resume(suspension, pcall(TH.call, work, ...))
end

local MOST_NAMED = 6

---A compiled trace ends at `reclaim`, and the next can only begin where the arguments have names.
local function reclaimAndCall(count, work, a, b, c, d, e, f)
   reclaim()
   if count == 0 then return TH.call(work) end
   if count == 1 then return TH.call(work, a) end
   if count == 2 then return TH.call(work, a, b) end
   if count == 3 then return TH.call(work, a, b, c) end
   if count == 4 then return TH.call(work, a, b, c, d) end
   if count == 5 then return TH.call(work, a, b, c, d, e) end
   return TH.call(work, a, b, c, d, e, f)
end

local function retry(work, ...)
   for tries = 2, MOST_TRIES do
      calling = true
      local a, b, c = work(...)
      local status = C.TH_endCall(scope)
      calling = false
      if status == 0 or not react(status, tries) then return a, b, c end
   end
end

---Calls `work(...)`, which uses C, then frees the scope's tensors and raises TH's error if there is
---one. If memory ran out, it collects garbage and calls `work` again; but not in a capture,
---which has recorded a part of the first try.
---@param work function returns up to three values, of which only trailing ones may be nil
---@param ... any
---@return any ...
function TH.call(work, ...)
   if calling and inFinaliser() then return interrupt(work, ...) end
   if reclaimIsDue then
      if select('#', ...) <= MOST_NAMED then return reclaimAndCall(select('#', ...), work, ...) end
      reclaim()
   end
   calling = true
   local a, b, c = work(...)
   local status = C.TH_endCall(scope)
   calling = false
   if status ~= 0 and react(status, 1) then
      a, b, c = retry(work, ...)
   end
   if b == nil then return a end
   if c == nil then return a, b end
   return a, b, c
end

---Raises TH's error unless `ok`, for a lone call that makes no tensor and is not worth retrying.
---@param ok boolean
function TH.check(ok)
   if not ok then TH.raise(ffi.string(C.TH_takeError())) end
end

return TH
