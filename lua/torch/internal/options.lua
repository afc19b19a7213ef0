---Options with defaults and ranges, for classes that keep them as fields.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'

local options = {}

---What an option may be.
---@class torch.OptionKind
---@field text string
---@field accepts fun(value: any): boolean

---@param text string
---@param accepts fun(value: number): boolean
---@return torch.OptionKind
function options.numbers(text, accepts)
   return { text = text, accepts = function(v) return type(v) == 'number' and accepts(v) end }
end

---@param a string
---@param b string
---@return torch.OptionKind
function options.either(a, b)
   return { text = ('%q or %q'):format(a, b), accepts = function(v) return v == a or v == b end }
end

---@param kind torch.OptionKind
---@param length? integer
---@return torch.OptionKind
function options.listOf(kind, length)
   local function accepts(list)
      if type(list) ~= 'table' or #list ~= (length or table.maxn(list)) then return false end
      for _, value in pairs(list) do
         if not kind.accepts(value) then return false end
      end
      return true
   end
   local size = length and ' of ' .. length or ''
   return { text = ('a list%s, each %s'):format(size, kind.text), accepts = accepts }
end

options.flag = { text = 'true or false', accepts = function(v) return type(v) == 'boolean' end }
options.callback = { text = 'a function', accepts = function(v) return type(v) == 'function' end }
options.finite = options.numbers('a finite number', function(v) return math.abs(v) < math.huge end)
options.amount = options.numbers('a number from 0 up', function(v) return v >= 0 and v < 1 / 0 end)
options.fraction = options.numbers('from 0 to below 1', function(v) return v >= 0 and v < 1 end)
options.share = options.numbers('from 0 to 1', function(v) return v >= 0 and v <= 1 end)
options.count = options.numbers(
   'a whole number from 0 up',
   function(v) return v >= 0 and v % 1 == 0 end
)
options.period = options.numbers(
   'a whole number from 1 up',
   function(v) return v >= 1 and v % 1 == 0 end
)

---A copy of a value, and of any plain tables and tensors in it.
---@generic T
---@param value T
---@return T
function options.copy(value)
   if torch.isTensor(value) then
      return (value --[[@as any]]):detach():clone()
   end
   if type(value) ~= 'table' or getmetatable(value) then return value end
   local copy = {}
   for key, item in pairs(value) do
      copy[key] = options.copy(item)
   end
   return copy
end

local function show(value)
   if type(value) ~= 'table' or getmetatable(value) then return arguments.describe(value) end
   local items = {}
   for i = 1, math.min(#value, 8) do
      items[i] = arguments.describe(value[i])
   end
   return ('{%s}'):format(table.concat(items, ', '))
end

---@param name string
---@param key string
---@param kind torch.OptionKind
---@param value any
---@return any value a copy of it
function options.check(name, key, kind, value)
   if not kind.accepts(value) then
      TH.raise('%s: %s must be %s, not %s', name, key, kind.text, show(value))
   end
   return options.copy(value)
end

---Checks a table of options, and returns a copy with the defaults filled in.
---@param name string
---@param known table<string, table> the kind and the default of each option, as a pair
---@param given? table
---@param defaults? table stand in for those of `known`
---@return table
function options.resolve(name, known, given, defaults)
   given = arguments.options(given, known --[[@as table]], name)
   local resolved = {}
   for key, option in pairs(known) do
      local value = given[key]
      if value == nil and defaults then value = defaults[key] end
      if value == nil then value = option[2] end
      if value ~= nil then resolved[key] = options.check(name, key, option[1], value) end
   end
   return resolved
end

return options
