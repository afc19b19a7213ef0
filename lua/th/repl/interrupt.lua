---Makes Ctrl-C stop the code that runs at the prompt.
---
---Ctrl-C sets a hook, and compiled code never looks at hooks. So the compiler is kept to the
---framework's own functions, which return, and the program's loops are interpreted.
---
---The hook raises its error in the program's code, where the framework expects errors and is
---between two steps of its own. It goes on doing so until the prompt is back, so that a `pcall` in
---a loop cannot swallow it.
local TH = require 'torch.internal.TH'
local frames = require 'th.frames'
local signals = require 'th.signals'
local system = require 'paths.internal.system'

local error = error -- Programs use this global for variables of their own.

local interrupt = {}

-- How long a loop of the framework's, such as a trainer's, may keep from the program's code.
local GRACE_SECONDS = 0.25

-- A check at each instruction would make a long wait much longer, so they are thinned out.
local CLOSE_CHECKS, SPARSE_INTERVAL = 1e5, 997

local SIGINT = 2

local isCompiled = setmetatable({}, { __mode = 'k' })

---LuaJIT calls this for each instruction that it records. Turning a function off drops the trace.
local function onRecord(_, f)
   if isCompiled[f] then return end
   local info = debug.getinfo(f, 'S')
   isCompiled[f] = info.linedefined < 0 or TH.isOwnSource(info.source)
   if not isCompiled[f] then jit.off(f) end
end

local CORE_OF_NN = { ['nn/protocol'] = true, ['nn/graph'] = true, ['nn/distributed'] = true }

---Whether code opens regions, sets modes or calls C, and so must be left to finish.
local function isCore(source)
   if source:find('/workers/waiting%.lua$') then return false end
   local folder = source:match('/(%w+/%w+)/%w+%.lua$') or ''
   return frames.isIn('torch', source) or folder:find('/internal$') or CORE_OF_NN[folder]
end

local function onInterrupt()
   local checks, since = 0, system.steadyTime()
   local function check()
      checks = checks + 1
      if checks == CLOSE_CHECKS then debug.sethook(check, '', SPARSE_INTERVAL) end
      local source = debug.getinfo(2, 'S').source
      if frames.isIn('th', source) and not source:find('/print%.lua$') then return end
      if TH.isOwnSource(source) then
         if isCore(source) or system.steadyTime() - since < GRACE_SECONDS then return end
      end
      checks, since = 0, system.steadyTime()
      debug.sethook(check, '', 1)
      error('interrupted', 0)
   end
   debug.sethook(check, '', 1)
end

---Sets whether the program's code is kept from the compiler, so that its loops can be stopped.
---@param on boolean
function interrupt.guardLoops(on)
   jit.flush()
   ---@diagnostic disable-next-line: undefined-field
   jit.attach(onRecord, on and 'record' or nil)
end

---Has a Ctrl-C that ends a command of `os.execute` stop its caller too. The C library hides the
---signal from a program that is waiting for a command.
function interrupt.guardCommands()
   local execute = os.execute
   local function finish(...)
      local _, how, number = ...
      if how == 'signal' and number == SIGINT then signals.press() end
      return ...
   end
   rawset(os, 'execute', function(command) return finish(execute(command)) end)
end

---Has a second Ctrl-C never quit, where there is another way out of a call that does not return.
interrupt.neverQuit = signals.neverQuit

---Calls `work`, which Ctrl-C may stop.
---@param work function
---@return boolean ok
---@return string? problem with the program's frames
---@return boolean pressed whether there was a Ctrl-C
function interrupt.call(work)
   signals.watch(onInterrupt)
   local ok, problem = xpcall(work, frames.describe)
   return ok, problem, signals.ignore()
end

return interrupt
