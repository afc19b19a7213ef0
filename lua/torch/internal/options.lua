---Options, and other settings with ranges: their kinds, and the one check of them.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local tree = require 'torch.internal.tree'

local raise, describe = TH.raise, arguments.describe

local options = {}

-- Kinds

---What an option may be.
---@class torch.OptionKind
---@field text string
---@field accepts fun(value: any): boolean
---@field convert? fun(value: any, name: string): any what is used in its place

---@param name string of a Lua type, or 'tensor'
---@param text string
---@return torch.OptionKind
local function ofType(name, text)
   return { text = text, accepts = function(v) return handles.kindOf(v) == name end }
end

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

---@param choices table<string, any> what each permitted string stands for
---@return torch.OptionKind
function options.oneOf(choices)
   local names = {}
   for i, name in ipairs(tree.keys(choices)) do
      names[i] = describe(name)
   end
   return {
      text = 'one of ' .. table.concat(names, ', '),
      accepts = function(v) return choices[v] ~= nil end,
      convert = function(v) return choices[v] end,
   }
end

---@param first torch.OptionKind
---@param second torch.OptionKind
---@return torch.OptionKind
function options.union(first, second)
   return {
      text = first.text .. ', or ' .. second.text,
      accepts = function(v) return first.accepts(v) or second.accepts(v) end,
      convert = function(v, name)
         local convert = (first.accepts(v) and first or second).convert
         if convert then return convert(v, name) end
         return v
      end,
   }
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

options.flag, options.callback =
   ofType('boolean', 'true or false'), ofType('function', 'a function')
options.number, options.text = ofType('number', 'a number'), ofType('string', 'a string')
options.tensor, options.table = ofType('tensor', 'a tensor'), ofType('table', 'a table')
options.whole = options.numbers(
   'a whole number',
   function(v) return v % 1 == 0 and math.abs(v) < 2 ^ 62 end
)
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

---The kind of an option that is declared by its default alone.
local LIKE = { number = options.number, boolean = options.flag, string = options.text }

-- Checks

local function clone(x) return x:detach():clone() end

---A copy of a value, and of any plain tables and tensors in it.
---@generic T
---@param value T
---@return T
function options.copy(value) return tree.map(value, clone) end

local function show(value)
   if type(value) ~= 'table' or getmetatable(value) then return describe(value) end
   local items = {}
   for i = 1, math.min(#value, 8) do
      items[i] = describe(value[i])
   end
   for _, key in ipairs(tree.keys(value)) do
      if type(key) == 'string' and #items < 8 then
         table.insert(items, ('%s = %s'):format(key, describe(value[key])))
      end
   end
   return ('{%s}'):format(table.concat(items, ', '))
end

local function hintFor(kind, value)
   local hints = require 'torch.internal.hints'
   if kind == options.tensor then return hints.forTensor(value) end
   return (kind.accepts(0) or kind.accepts(1)) and hints.forNumber(value) or ''
end

---Checks one setting of the function or the class `name`.
---@param name string
---@param key string
---@param kind torch.OptionKind
---@param value any
---@return any value as it is to be used
function options.read(name, key, kind, value)
   if not kind.accepts(value) then
      raise('%s: %s must be %s, not %s%s', name, key, kind.text, show(value), hintFor(kind, value))
   end
   if kind.convert then return kind.convert(value, name) end
   return value
end

---The same for a setting that is kept, which is therefore copied.
---@param name string
---@param key string
---@param kind torch.OptionKind
---@param value any
---@return any
function options.check(name, key, kind, value)
   return options.copy(options.read(name, key, kind, value))
end

local NO_OPTIONS = {}

---The end of the error for an unknown option: its right spelling, or else all that are known.
local function suggestOption(key, known)
   local names, bare = {}, tostring(key):gsub('_', ''):lower()
   for name in pairs(known) do
      if type(name) == 'string' then
         if name:lower() == bare then return '; write ' .. name end
         table.insert(names, name)
      end
   end
   table.sort(names)
   return #names > 0 and '; the options are ' .. table.concat(names, ', ') or ''
end

---Checks a trailing table of options against the names that a function knows.
---@param given any
---@param known table<any, any>
---@param name string
---@return table options
function options.known(given, known, name)
   if given == nil then return NO_OPTIONS end
   if type(given) ~= 'table' then
      raise('%s: expected a table of options, got %s', name, describe(given))
   end
   for key in pairs(given) do
      if known[key] == nil then
         raise('%s: unknown option %s%s', name, describe(key), suggestOption(key, known))
      end
   end
   return given
end

---An option is declared by a pair of its kind and its default, by its kind if it has none, or by a
---number, a truth value or a string that is its default.
---@alias torch.Option table|number|boolean|string

---@param option torch.Option
---@return torch.OptionKind kind
---@return any default
local function declared(option)
   if type(option) ~= 'table' then return LIKE[type(option)], option end
   return option[1] or option, option[2]
end

---Checks a table of options that is to be kept, and returns a copy with the defaults filled in.
---@param name string
---@param known table<string, torch.Option>
---@param given? table
---@param defaults? table stand in for those of `known`
---@return table
function options.resolve(name, known, given, defaults)
   given = options.known(given, known, name)
   local resolved = {}
   for key, option in pairs(known) do
      local value, kind, default = given[key], declared(option)
      if value == nil and defaults then value = defaults[key] end
      if value == nil then value = default end
      if value ~= nil then resolved[key] = options.check(name, key, kind, value) end
   end
   return resolved
end

---The same as a function, for one that is called often. It copies nothing.
---@param name string
---@param known table<string, torch.Option>
---@return fun(given?: table): table<string, any>
function options.reader(name, known)
   local kinds, defaults = {}, {}
   for key, option in pairs(known) do
      local kind, default = declared(option)
      kinds[key] = kind
      if default ~= nil then defaults[key] = options.read(name, key, kind, default) end
   end
   local inherit = { __index = defaults }
   return function(given)
      if given == nil then return defaults end
      local read = setmetatable({}, inherit)
      for key, value in pairs(options.known(given, kinds, name)) do
         read[key] = options.read(name, key, kinds[key], value)
      end
      return read
   end
end

return options
