---The names that a function's code mentions, from its bytecode.
local util = require 'jit.util'

local band, rshift = bit.band, bit.rshift

---@class torch.internal.Mentions
---@field strings table<string, true> its constants, such as the names of fields and methods
---@field globals table<string, true> those that it loads
---@field read table<string, true> the constants, apart from names that it only sets or counts in
---@field readUpvalues table<string, true> likewise
---@field written table<string, true> the fields and globals that it sets
---@field counted table<string, true> the names in its statements like `n = n + k`
---@field indexes boolean whether it uses a key that is no constant
---@field concatenates boolean

-- The numbers of the opcodes differ between versions of LuaJIT, so each is read off a sample.
local function opcodeIn(code, position)
   local sample = assert(loadstring('local u; return function(a, b) ' .. code .. ' end'))()
   return band(util.funcbc(sample, position or 1) --[[@as integer]], 0xff)
end

local GET_GLOBAL, SET_GLOBAL = opcodeIn 'return g', opcodeIn 'g = a'
local GET_UPVALUE, SET_UPVALUE = opcodeIn 'return u', opcodeIn 'u = a'
local GET_FIELD, SET_FIELD, GET_BY_KEY =
   opcodeIn 'return a.f', opcodeIn 'a.f = b', opcodeIn 'return a[b]'
local STRING, CONCATENATE = opcodeIn 'return "s"', opcodeIn('return a .. b', 3)
local CLOSURE, RETURN_ONE = opcodeIn 'return function() end', opcodeIn 'return a'

local SETTER = { [GET_GLOBAL] = SET_GLOBAL, [GET_UPVALUE] = SET_UPVALUE, [GET_FIELD] = SET_FIELD }
local STEPS = {}
for _, sum in ipairs { 'a + 1', '1 + a', 'a + b', 'a - 1', 'a - b' } do
   STEPS[opcodeIn('return ' .. sum)] = true
end
local OR_NUMBER = 'return (a.f or 0) + 1'
local TEST, NUMBER = opcodeIn(OR_NUMBER, 2), opcodeIn(OR_NUMBER, 4)

---How an instruction uses an operand.
local DESTINATION, BASE, VARIABLE = 1, 2, 3

local function decode(code, position)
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
      useOfB = band(rshift(modes, 3), 15),
      useOfC = band(rshift(modes, 7), 15),
   }
end

---The name of what an instruction gets or sets.
local function nameIn(code, instruction)
   if instruction.op == GET_UPVALUE then return util.funcuvname(code, instruction.c) end
   if instruction.op == SET_UPVALUE then return util.funcuvname(code, instruction.a) end
   return util.funck(code, -1 - instruction.c)
end

---The position of the first instruction from `position` on that may read a register before it is
---set, if there is one.
local function nextUse(code, position, register)
   for at = position, math.huge do
      local it = decode(code, at)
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

---What tells the value in a register at a position from others: how it was loaded.
local function originOf(code, position, register)
   for at = position - 1, 1, -1 do
      local it = decode(code, at)
      if (it.useOfA == DESTINATION or it.useOfA == BASE) and it.a == register then
         if not SETTER[it.op] then return register .. '@' .. at end
         return (it.op == GET_FIELD and originOf(code, at, it.b) or it.op)
            .. '.'
            .. nameIn(code, it)
      end
   end
   return tostring(register)
end

---Whether the value that is got at a position only has something added, and is put back.
local function onlyCounts(code, position)
   local get, at = decode(code, position), position + 1
   if decode(code, at).op == TEST and decode(code, at + 2).op == NUMBER then at = at + 3 end
   local stepAt = nextUse(code, at, get.a)
   local step = stepAt and decode(code, stepAt)
   local setAt = step and STEPS[step.op] and step.a == get.a and nextUse(code, stepAt + 1, get.a)
   local set = setAt and decode(code, setAt)
   return set
      and set.op == SETTER[get.op]
      and nameIn(code, set) == nameIn(code, get)
      and (get.op ~= GET_FIELD or originOf(code, position, get.b) == originOf(code, setAt, set.b))
      and not nextUse(code, setAt + 1, get.a)
end

---The strings in a constant, which may be the template of a table.
local function addStrings(constant, found)
   for key, value in pairs(type(constant) == 'table' and constant or {}) do
      if type(key) == 'string' then found.read[key] = true end
      if type(value) == 'string' then found.read[value] = true end
   end
   if type(constant) == 'string' then found.strings[constant] = true end
end

---@param found torch.internal.Mentions
local function collect(code, found)
   local info = util.funcinfo(code) --[[@as table]]
   for position = 1, info.bytecodes - 1 do
      local instruction = decode(code, position)
      local op = instruction.op
      if SETTER[op] then
         local name = nameIn(code, instruction)
         local reads = op == GET_UPVALUE and found.readUpvalues or found.read
         local set = onlyCounts(code, position) and found.counted or reads
         set[name] = true
         if op == GET_GLOBAL then found.globals[name] = true end
      elseif op == SET_FIELD or op == SET_GLOBAL then
         found.written[nameIn(code, instruction)] = true
      elseif op == STRING then
         found.read[nameIn(code, instruction)] = true
      end
      found.indexes = found.indexes or op == GET_BY_KEY
      found.concatenates = found.concatenates or op == CONCATENATE
   end
   for slot = 1, info.gcconsts do
      local constant = util.funck(code, -slot)
      addStrings(constant, found)
      if type(constant) == 'proto' then collect(constant, found) end
   end
   return found
end

---@param closure function written in Lua; the functions within it count too
---@return torch.internal.Mentions
return function(closure)
   return collect(closure, {
      strings = {},
      globals = {},
      read = {},
      readUpvalues = {},
      written = {},
      counted = {},
      indexes = false,
      concatenates = false,
   })
end
