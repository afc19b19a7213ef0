---The classes that Torch7's `nn` lacked. Programs have used their names for classes of their own,
---and many first make sure that the name is free. So these classes live in `nn.modern`, and `nn`
---shows each too, except to code that asks whether it exists and is about to define it.
local bytecode = require 'torch.internal.bytecode'
local classes = require 'torch.internal.classes'
local util = require 'jit.util'

local added = {}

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

---@class nn.Survey
---@field tests table<string, true> each line and field, as in '12 GRU', whose presence is tested
---@field defines table<string, true> the keys that the function defines, or loads a file for

---@param code function
---@return nn.Survey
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

---The classes that `nn` shows: those to whose names nothing has been assigned, not even nil.
local shown = {}

local function assign(members, key, value)
   shown[key] = nil
   rawset(members, key, value)
end

---`nn[key]`, for a key that `nn` itself lacks.
local function show(_, key)
   local constructor = shown[key]
   local caller = constructor and debug.getinfo(2, 'flS')
   if not caller or caller.what == 'C' then return constructor end
   local found = surveys[caller.func] or survey(caller.func)
   surveys[caller.func] = found
   local isTest = found.tests[caller.currentline .. ' ' .. key]
   if isTest and (found.defines[key] or isBeingRequired(key)) then return nil end
   return constructor
end

local function list(members)
   local all = {}
   for _, holder in ipairs { shown, members } do
      for key, value in next, holder do
         all[key] = value
      end
   end
   return next, all
end

---Moves classes from `nn` to `nn.modern`. Files have them under that name too, so that they are
---never taken for a program's.
---@param keys string separated by spaces
function added.setAside(keys)
   for key in keys:gmatch('%S+') do
      local class = classes.byName['nn.' .. key]
      nn.modern[key], shown[key], nn[key] = nn[key], nn[key], nil
      class.__savedAs = 'nn.modern.' .. key
      classes.byName[class.__savedAs] = class
   end
   setmetatable(nn, { __index = show, __newindex = assign, __pairs = list })
end

return added
