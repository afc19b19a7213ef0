---The classes that Torch7's `nn` lacked. Programs have used their names for classes of their own,
---and many first make sure that the name is free. So these classes live in `nn.modern`, and `nn`
---shows each in turn, except to code that asks whether it exists and is about to define it.
local bytecode = require 'torch.internal.bytecode'
local classes = require 'torch.internal.classes'
local setOf = require 'torch.internal.setOf'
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

local DEFINERS = setOf 'class dofile include require'

---What a function does on each line.
---@class nn.Line
---@field tests table<string, true> the fields whose presence it tests
---@field strings string[] its literals
---@field defines? boolean whether it calls a function that may define a class

---@param code function
---@return table<integer, nn.Line>
local function linesOf(code)
   local lines = {}
   for at = 1, util.funcinfo(code).bytecodes - 1 do
      local it, number = bytecode.decode(code, at), util.funcinfo(code, at).currentline
      if it.op == FIELD or it.op == GLOBAL or it.op == STRING then
         local text, following = util.funck(code, -1 - it.c), bytecode.decode(code, at + 1)
         local line = lines[number] or { tests = {}, strings = {} }
         lines[number] = line
         if it.op == STRING then
            table.insert(line.strings, text)
         elseif following[TESTS[following.op]] == it.a then
            line.tests[text] = true
         elseif DEFINERS[text] then
            line.defines = true
         end
      end
   end
   return lines
end

local linesByFunction = setmetatable({}, { __mode = 'k' })

---Whether a class, a module or a file is called `key`, as 'nn.GRU' and 'models/GRU.lua' are.
local function isCalled(name, key) return name:gsub('%.lua$', ''):match('[^./]*$') == key end

---@param lines table<integer, nn.Line>
---@param key string
local function isAboutToDefine(lines, key)
   for _, line in pairs(lines) do
      for _, text in ipairs(line.defines and line.strings or {}) do
         if isCalled(text, key) then return true end
      end
   end
   for name, module in pairs(package.loaded) do
      -- While a module is loading, a number stands for it.
      if type(module) == 'number' and isCalled(tostring(name), key) then return true end
   end
   return false
end

---`nn[key]`, for a key that `nn` itself lacks.
local function show(_, key)
   local constructor = nn.modern[key]
   local caller = constructor and debug.getinfo(2, 'flS')
   if not caller or caller.what == 'C' then return constructor end
   local lines = linesByFunction[caller.func] or linesOf(caller.func)
   linesByFunction[caller.func] = lines
   local line = lines[caller.currentline]
   if line and line.tests[key] and isAboutToDefine(lines, key) then return nil end
   return constructor
end

local function list(members)
   local all = {}
   for _, holder in ipairs { nn.modern, members } do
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
      nn.modern[key], nn[key] = nn[key], nil
      class.__savedAs = 'nn.modern.' .. key
      classes.byName[class.__savedAs] = class
   end
   setmetatable(nn, { __index = show, __pairs = list })
end

return added
