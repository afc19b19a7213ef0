---The names that a function's code mentions, from its bytecode.
local util = require 'jit.util'

local function opcodeOf(instruction) return bit.band(instruction, 0xff) end

-- The numbers of the opcodes differ between versions of LuaJIT.
local READ_GLOBAL = opcodeOf(util.funcbc(function() return _G end, 1))

local function collect(code, globals, strings)
   local info = util.funcinfo(code) --[[@as table]]
   for position = 1, info.bytecodes - 1 do
      local instruction = util.funcbc(code, position) --[[@as integer]]
      if opcodeOf(instruction) == READ_GLOBAL then
         globals[util.funck(code, -1 - bit.rshift(instruction, 16))] = true
      end
   end
   for slot = 1, info.gcconsts do
      local constant = util.funck(code, -slot)
      if type(constant) == 'string' then strings[constant] = true end
      if type(constant) == 'proto' then collect(constant, globals, strings) end
   end
end

---@param closure function written in Lua; the functions within it count too
---@return table<string, true> globals those that it reads
---@return table<string, true> strings its constants, such as the names of fields and methods
return function(closure)
   local globals, strings = {}, {}
   collect(closure, globals, strings)
   return globals, strings
end
