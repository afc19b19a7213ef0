---Tells code that only asks whether a field exists from code that uses it, so that a name which
---Torch7 left free can seem so to its programs.
local bytecode = require 'torch.internal.bytecode'
local util = require 'jit.util'

local asking = {}

---@param code string whose first instruction is the one that is meant
local function op(code) return bytecode.opcodeIn(code) end

local FIELD, GLOBAL, STRING = op 'return a.b', op 'return g', op 'return "s"'

---The instructions that test a value, and the operand that has it.
local TESTS = {
   [op 'return not a'] = 'c',
   [op 'if a then b() end'] = 'c',
   [op 'if not a then b() end'] = 'c',
   [op 'return a or b'] = 'c',
   [op 'return a and b'] = 'c',
   [op 'if a == nil then b() end'] = 'a',
   [op 'if a ~= nil then b() end'] = 'a',
}

---The functions that may define a class, and how many of their arguments may name it.
local DEFINERS = { class = 1, dofile = 1, include = 2, require = 1 }

---The last part of the name of a class, a module or a file, as in 'nn.GRU' and 'models/GRU.lua'.
local function keyOf(name) return name:gsub('%.lua$', ''):match('[^./]*$') end

---@class torch.internal.Survey
---@field tests table<string, true> each line and field, as in '12 GRU', whose presence is tested
---@field defines table<string, true> the keys that the function defines, or loads a file for

---@param code function
---@return torch.internal.Survey
local function survey(code)
   local found, awaited = { tests = {}, defines = {} }, 0
   for at = 1, util.funcinfo(code).bytecodes - 1 do
      local it = bytecode.decode(code, at)
      if it.op == STRING and awaited > 0 then
         found.defines[keyOf(util.funck(code, -1 - it.c))], awaited = true, awaited - 1
      elseif it.op == FIELD or it.op == GLOBAL then
         local key, following = util.funck(code, -1 - it.c), bytecode.decode(code, at + 1)
         awaited = DEFINERS[key] or 0
         if following[TESTS[following.op]] == it.a then
            found.tests[util.funcinfo(code, at).currentline .. ' ' .. key] = true
         end
      end
   end
   return found
end

local surveys = setmetatable({}, { __mode = 'k' })

---@param key string
local function isBeingRequired(key)
   for name, module in pairs(package.loaded) do
      -- While a module is loading, a number stands for it.
      if type(module) == 'number' and keyOf(tostring(name)) == key then return true end
   end
   return false
end

---For an `__index` function to call, and not as its last step.
---@param key string
---@return boolean isTest whether the code that reads the field tests its presence
---@return boolean? willDefine whether it also defines a class of that name, or loads such a file
function asking.about(key)
   local reader = debug.getinfo(3, 'flS')
   if not reader or reader.what == 'C' then return false end
   local found = surveys[reader.func] or survey(reader.func)
   surveys[reader.func] = found
   if not found.tests[reader.currentline .. ' ' .. key] then return false end
   return true, found.defines[key] or isBeingRequired(key)
end

return asking
