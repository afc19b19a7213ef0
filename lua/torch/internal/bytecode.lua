---Reading a function's instructions.
local util = require 'jit.util'

local band, rshift = bit.band, bit.rshift

local bytecode = {}

---The numbers of the opcodes differ between versions of LuaJIT, so each is read off a sample.
---@param code string statements on the arguments `a` and `b` and the upvalue `u`
---@param position? integer of the instruction, 1 by default
---@return integer
function bytecode.opcodeIn(code, position)
   local sample = assert(loadstring('local u; return function(a, b) ' .. code .. ' end'))()
   return band(util.funcbc(sample, position or 1) --[[@as integer]], 0xff)
end

local CLOSURE = bytecode.opcodeIn 'return function() end'
local RETURN_ONE, CONCATENATE = bytecode.opcodeIn 'return a', bytecode.opcodeIn('return a .. b', 3)

---How an instruction uses an operand.
local DESTINATION, BASE, VARIABLE = 1, 2, 3

---@class torch.internal.Instruction
---@field op integer -1 past the end
---@field setsA? boolean
---@field [string] integer its operands `a`, `b` and `c`, and how it uses each

---@param code function
---@param position integer
---@return torch.internal.Instruction
function bytecode.decode(code, position)
   local word, modes = util.funcbc(code, position)
   if not word then return { op = -1 } end
   ---@cast word integer
   ---@cast modes integer
   local hasB = band(rshift(modes, 3), 15) ~= 0
   return {
      op = band(word, 0xff),
      a = band(rshift(word, 8), 0xff),
      b = hasB and rshift(word, 24) or nil,
      c = hasB and band(rshift(word, 16), 0xff) or rshift(word, 16),
      useOfA = band(modes, 7),
      setsA = band(modes, 7) == DESTINATION or band(modes, 7) == BASE,
      useOfB = band(rshift(modes, 3), 15),
      useOfC = band(rshift(modes, 7), 15),
   }
end

---The position of the first instruction from `position` on that may read a register before it is
---set, if there is one.
---@param code function
---@param position integer
---@param register integer
---@return integer?
function bytecode.nextUse(code, position, register)
   for at = position, math.huge do
      local it = bytecode.decode(code, at)
      local readsA = it.useOfA == VARIABLE or it.useOfA == BASE or it.op == RETURN_ONE
      if
         it.op == CLOSURE and it.a > register
         or readsA and it.a == register
         or it.useOfB == VARIABLE and it.b == register
         or it.useOfC == VARIABLE and it.c == register
      then
         return at
      end
      -- A call or a concatenation reads the registers above its first, and frees them.
      local endsIt = it.useOfA == DESTINATION and it.a == register
         or (it.useOfA == BASE or it.op == CONCATENATE) and it.a < register
      if it.op == -1 or endsIt then return nil end
   end
end

return bytecode
