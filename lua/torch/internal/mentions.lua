---The names that a function's code mentions, from its bytecode.
local bytecode = require 'torch.internal.bytecode'
local util = require 'jit.util'

local opcodeIn, decode, nextUse = bytecode.opcodeIn, bytecode.decode, bytecode.nextUse

---@class torch.internal.Mentions
---@field strings table<string, true> its constants, such as the names of fields and methods
---@field globals table<string, true> those that it loads
---@field read table<string, true> the constants, apart from names that it only sets or counts in
---@field readUpvalues table<string, true> likewise
---@field written table<string, true> the fields and globals that it sets
---@field counted table<string, true> the names in its statements like `n = n + k`
---@field indexes boolean whether it uses a key that is no constant
---@field concatenates boolean
---@field decides boolean whether it compares numbers, takes a remainder, or uses a key that is
---neither a constant nor the counter of a loop
---@field divides boolean
---@field indexesLength boolean whether it has such as `(#x)[1]`
---@field numbers table<number, true> its constants

local GET_GLOBAL, SET_GLOBAL = opcodeIn 'return g', opcodeIn 'g = a'
local GET_UPVALUE, SET_UPVALUE = opcodeIn 'return u', opcodeIn 'u = a'
local GET_FIELD, SET_FIELD, GET_BY_KEY =
   opcodeIn 'return a.f', opcodeIn 'a.f = b', opcodeIn 'return a[b]'
local STRING, CONCATENATE = opcodeIn 'return "s"', opcodeIn('return a .. b', 3)

local SETTER = { [GET_GLOBAL] = SET_GLOBAL, [GET_UPVALUE] = SET_UPVALUE, [GET_FIELD] = SET_FIELD }
local STEPS = {}
for _, sum in ipairs { 'a + 1', '1 + a', 'a + b', 'a - 1', 'a - b' } do
   STEPS[opcodeIn('return ' .. sum)] = true
end
local OR_NUMBER = 'return (a.f or 0) + 1'
local TEST, NUMBER = opcodeIn(OR_NUMBER, 2), opcodeIn(OR_NUMBER, 4)

local LENGTH, GET_ITEM = opcodeIn 'return #a', opcodeIn 'return a[1]'

local LOOP = opcodeIn('for _ = a, b do end', 4)

local DIVISIONS = { [opcodeIn 'return 1 / a'] = true, [opcodeIn 'return a / b'] = true }

local DECISIONS = {}
for _, test in ipairs { 'a < b', 'a <= b', 'a == b', 'a == 1' } do
   DECISIONS[opcodeIn(('if %s then g = 1 end'):format(test))] = true
   DECISIONS[opcodeIn(('if not (%s) then g = 1 end'):format(test))] = true
end
for _, remainder in ipairs { 'a % 2', '2 % a', 'a % b' } do
   DECISIONS[opcodeIn('return ' .. remainder)] = true
end

---The name of what an instruction gets or sets.
local function nameIn(code, instruction)
   if instruction.op == GET_UPVALUE then return util.funcuvname(code, instruction.c) end
   if instruction.op == SET_UPVALUE then return util.funcuvname(code, instruction.a) end
   return util.funck(code, -1 - instruction.c)
end

---What tells the value in a register at a position from others: how it was loaded.
local function originOf(code, position, register)
   for at = position - 1, 1, -1 do
      local it = decode(code, at)
      if it.setsA and it.a == register then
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
   local counters = {}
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
      elseif op == NUMBER then
         found.numbers[instruction.c] = true
      elseif op == LOOP then
         counters[instruction.a + 3] = true
      elseif op == GET_BY_KEY then
         found.decides = found.decides or not counters[instruction.c]
      elseif op == LENGTH then
         local use = decode(code, nextUse(code, position + 1, instruction.a) or position)
         local isIndexed = (use.op == GET_ITEM or use.op == GET_BY_KEY) and use.b == instruction.a
         found.indexesLength = found.indexesLength or isIndexed
      end
      found.decides = found.decides or DECISIONS[op] or false
      found.divides = found.divides or DIVISIONS[op] or false
      found.indexes = found.indexes or op == GET_BY_KEY
      found.concatenates = found.concatenates or op == CONCATENATE
   end
   for slot = 0, info.nconsts - 1 do
      found.numbers[util.funck(code, slot)] = true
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
      decides = false,
      divides = false,
      indexesLength = false,
      numbers = {},
   })
end
