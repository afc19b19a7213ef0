---In a capture, `x:sum()` and `x[1]` are tensors where eager code has numbers. Lua tells no one
---when it compares such a value by `==` or uses it as a key, so the program's bytecode has to show
---that.
local TH = require 'torch.internal.TH'
local bytecode = require 'torch.internal.bytecode'
local util = require 'jit.util'

local opcodeIn, decode, nextUse = bytecode.opcodeIn, bytecode.decode, bytecode.nextUse

local comparisons = {}

---The frame that has called the graph. It is the program's innermost after a tail call.
---@type debuginfo?
comparisons.caller = nil

local GET_FIELD, GET_BY_KEY, GET_ITEM =
   opcodeIn 'return a.f', opcodeIn 'return a[b]', opcodeIn 'return a[1]'
local SET_BY_KEY = opcodeIn 'a[b] = a'

local EQUALITIES = {}
for _, test in ipairs { 'a == 1', 'a ~= 1', 'a == b', 'a ~= b' } do
   EQUALITIES[opcodeIn(('if %s then g = 1 end'):format(test))] = true
end

---The position after which an instruction's register holds the number, if it gives one: it is a
---subscript, or it gets the function `name`, which is then called.
local function numberAfter(code, position, name)
   local it = decode(code, position)
   if not name then return (it.op == GET_BY_KEY or it.op == GET_ITEM) and position or nil end
   if it.op == GET_FIELD and util.funck(code, -1 - it.c) == name then
      return nextUse(code, position + 1, it.a)
   end
end

local function isCompared(code, position, register)
   local at = nextUse(code, position + 1, register)
   while at do
      local it = decode(code, at)
      local isKey = (it.op == GET_BY_KEY or it.op == SET_BY_KEY) and it.c == register
      if EQUALITIES[it.op] or isKey then return true end
      at = not (it.setsA and it.a == register) and nextUse(code, at + 1, register) or nil
   end
   return false
end

---Refuses the program's present line if it compares the result of a call of `name`, or of a
---subscript.
---@param name? string
function comparisons.check(name)
   local frame = TH.programFrame()
   local caller = comparisons.caller
   if not frame or caller and caller.func == frame.func then return end
   local code = frame.func
   for position = 1, (util.funcinfo(code).bytecodes or 0) - 1 do
      local isHere = util.funcinfo(code, position).currentline == frame.currentline
      local after = isHere and numberAfter(code, position, name)
      if after and isCompared(code, after, decode(code, position).a) then
         TH.raise('a graph has no values yet, so it cannot compare one or use one as a key')
      end
   end
end

return comparisons
