---Discards traces that would crash. Before April 2022, and so in Debian 12, LuaJIT on x64 may swap
---the two results of a table's `next` with a 32-bit `xchg`, which cuts a pointer in half
---(https://github.com/LuaJIT/LuaJIT/issues/829). The choice of registers decides that, so it can
---happen to any `pairs` loop, the program's too, and in one run out of many.
local ffi = require 'ffi'
local util = require 'jit.util'

local miscompiled = {}

local XCHG_EAX_EDX = 0x92

---The instructions that spill a result, `mov [rsp + offset], rax` or `edx`, by the offset's width.
local SPILLS = {
   '^\x48?\x89[\x04\x14]\x24()',
   '^\x48?\x89[\x44\x54]\x24.()',
   '^\x48?\x89[\x84\x94]\x24....()',
}

---@param code string
---@param position integer
---@return integer
local function afterSpills(code, position)
   for _, spill in ipairs(SPILLS) do
      local after = code:match(spill, position)
      if after then return afterSpills(code, after) end
   end
   return position
end

---Whether an address is that of a function that LuaJIT provides for its traces.
---@param address number
---@return boolean
local function isHelper(address)
   local i = 0
   while util.ircalladdr(i) and util.ircalladdr(i) ~= address do
      i = i + 1
   end
   return util.ircalladdr(i) ~= nil
end

---Whether machine code calls such a function, and then swaps the low halves of its results.
---@param code string
---@param address number where it lies
---@return boolean
function miscompiled.hasFault(code, address)
   for operand in code:gmatch('\xe8()') do
      if code:byte(afterSpills(code, operand + 4)) == XCHG_EAX_EDX then
         local distance = ffi.cast('const int32_t *', ffi.cast('const char *', code) + operand - 1)
         if isHelper(address + operand + 3 + distance[0]) then return true end
      end
   end
   return false
end

---Not `bytecode.decode`: `onTrace` must call no Lua that other code uses too. That may have been
---compiled, and to run a trace from the handler crashes LuaJIT.
local function opcodeAt(f, pc) return bit.band(assert(util.funcbc(f, pc)), 0xff) end

---The opcode with which a `pairs` loop takes its next key.
local ITERN = opcodeAt(function(t)
   for _ in next, t do
   end
end, 5)

---LuaJIT gives up on a loop at about its eleventh failed trace.
local MOST_ABORTS = 8

---@type table<string, integer>
local aborts = {}

---A `pairs` loop that LuaJIT gives up on is rewritten while it runs, and from then on may end early
---or drop a key (github.com/LuaJIT/LuaJIT/issues/827, 1510). Its function is interpreted instead.
local function noteAbort(f, loop)
   aborts[loop] = (aborts[loop] or 0) + 1
   if aborts[loop] >= MOST_ABORTS then jit.off(f) end
end

local origin, pairsLoop

---A new trace has not run yet. The function where a bad one began is left to the interpreter.
---@param event string
---@param trace Trace
---@param f function
---@param pc integer
---@param parent? Trace
local function onTrace(event, trace, f, pc, parent)
   if event == 'stop' and miscompiled.hasFault(assert(util.tracemc(trace))) then
      jit.off(origin)
      jit.flush()
   elseif event == 'abort' and pairsLoop then
      noteAbort(origin, pairsLoop)
   end
   local isPairs = event == 'start' and not parent and opcodeAt(f, pc) == ITERN
   pairsLoop = isPairs and util.funcinfo(f).loc .. ':' .. pc
   origin = event == 'start' and f or nil
end

---@type table<string, boolean>
local rewritten = {}

---For a function that stands in for `next`, to call first. The loop that it serves has just been
---rewritten in the same way, so the traces from before then are dropped, once for each loop.
function miscompiled.standInForNext()
   local callee, caller = debug.getinfo(2, 'n'), debug.getinfo(3, 'Sl')
   if callee.name ~= '(for generator)' then return end
   local loop = caller.source .. ':' .. caller.currentline
   if not rewritten[loop] then jit.flush() end
   rewritten[loop] = true
end

---Before October 2024, a compiled `getmetatable` of a file or a C library gives garbage unless it
---finds a `__metatable` (github.com/LuaJIT/LuaJIT/issues/1279). So each gets its own answer as one.
local function pinMetatables()
   for _, special in ipairs { io.stdout, ffi.C } do
      local metatable = debug.getmetatable(special)
      metatable.__metatable = metatable
   end
end

---Guards the traces from now on against the faults that this LuaJIT may have.
function miscompiled.watch()
   pinMetatables()
   ---@diagnostic disable-next-line: undefined-field
   if jit.arch == 'x64' and jit.version:find('beta') then jit.attach(onTrace, 'trace') end
end

return miscompiled
