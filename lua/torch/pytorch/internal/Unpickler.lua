---Reads Python's pickles, of protocols 2 to 5, as data. A pickle is a program for a stack machine,
---whose calls of Python's functions go to a builder, so nothing of the file's is ever run.
---
---A class or a function is its name. Lists, tuples, sets and dictionaries are the very tables that
---the user gets, so sharing and cycles cost nothing, and nesting needs no recursion.
local numbers = require 'torch.pytorch.internal.numbers'
local unsigned = require 'torch.io.unsigned'

---What a pickle's calls make. Each method but `find` may give any value.
---@class torch.pytorch.Builder
---@field find fun(self: any, name: string): string checks a class or a function, and names it
---@field call fun(self: any, from: torch.pytorch.Unpickler, name: any, arguments: table): any
---@field build fun(self: any, from: torch.pytorch.Unpickler, object: any, state: any): any
---@field persistent fun(self: any, from: torch.pytorch.Unpickler, id: any): any

---@class torch.pytorch.Unpickler
---@field private range torch.internal.Range
---@field private builder torch.pytorch.Builder
---@field private buffer string bytes that have been read ahead
---@field private at integer the next of those
---@field private start integer where the pickle began in the range
---@field private stack any[]
---@field private top integer
---@field private marks integer[] earlier tops
---@field private memo table<integer, any>
---@field private memos integer
---@field private lengths table<table, integer> of the lists, which may have holes
---@field private dicts table<table, integer> how many times each has been set
---@field private holders table<table, table> where the items of other objects go
---@field private successors table<any, any> what objects became when they got their state
---@field private spent number
local Unpickler = {}
Unpickler.__index = Unpickler

---None, on the stack and in the memo.
local NONE = {}

---@param message string a format
---@param ... any
function Unpickler:refuse(message, ...) self.range.stream:refuse(message, ...) end

---@param message string a format
---@param ... any
---@return any never so that it can follow an `or`
function Unpickler:damaged(message, ...)
   return self:refuse(
      'the pickle is damaged at offset %.0f: %s',
      self:offset(),
      message:format(...)
   )
end

-- Bytes

local READ_AHEAD = 4096

---@private
function Unpickler:offset() return self.range.position - (#self.buffer + 1 - self.at) end

---@private
---@return string
function Unpickler:take(count)
   if self.at + count > #self.buffer + 1 then
      local range = self.range
      range.position = self:offset()
      self.buffer, self.at =
         range:readString(math.max(count, math.min(READ_AHEAD, range:left()))), 1
   end
   self.at = self.at + count
   return self.buffer:sub(self.at - count, self.at - 1)
end

---@private
function Unpickler:count(width) return unsigned(self:take(width)) end

local LONGEST_LINE, LONGEST_INTEGER = 1024, 255

---@private
function Unpickler:line()
   local letters = {}
   for i = 1, LONGEST_LINE do
      letters[i] = self:take(1)
      if letters[i] == '\n' then return table.concat(letters, '', 1, i - 1) end
   end
   self:damaged('a line has no end')
end

local WORK_PER_BYTE, FREE_WORK = 8, 2 ^ 16

---Accounts for the bytes or the items that a call copies. Through the memo, a few bytes could
---otherwise ask for any number of copies of a large value.
---@param work number
function Unpickler:spend(work)
   self.spent = self.spent + work
   if self.spent > FREE_WORK + WORK_PER_BYTE * (self:offset() - self.start) then
      self:refuse('its pickle asks for copies of more than %d times its own size', WORK_PER_BYTE)
   end
end

-- Containers

---@return table
function Unpickler:newList()
   local list = {}
   self.lengths[list] = 0
   return list
end

---@return table
function Unpickler:newDict()
   local dict = {}
   self.dicts[dict] = 0
   return dict
end

---The length of what has to be a list, a tuple or a set.
---@param list any
---@return integer
function Unpickler:lengthOf(list)
   return self.lengths[list] or self:damaged('expected a list or a tuple, got a %s', type(list))
end

---@param value any
---@return boolean
function Unpickler:isDict(value) return self.dicts[value] ~= nil end

---At least the number of keys that a dictionary has ever had.
---@param dict table
---@return integer
function Unpickler:sizeOf(dict) return self.dicts[dict] end

---Lets an object have items, as those of the subclasses of lists and dictionaries do.
---@param object table gets them in its field `items`
function Unpickler:allowItems(object) self.holders[object] = object end

---@private
function Unpickler:itemsOf(object, new)
   if not self.holders[object] then return object end
   object.items = object.items or new(self)
   return object.items
end

---A None leaves a hole, and then the field `n` has the length, as after `table.pack`.
---@param list any
---@param value any
function Unpickler:append(list, value)
   local length = self:lengthOf(list) + 1
   self.lengths[list] = length
   if value == NONE then value = nil end
   list[length] = value
   if value == nil or list.n then list.n = length end
end

---@param dict any
---@param key any
---@param value any
function Unpickler:set(dict, key, value)
   if not self.dicts[dict] then self:damaged('expected a dictionary, got a %s', type(dict)) end
   if key == nil or key == NONE or key ~= key then
      self:refuse('a dictionary has the key None or NaN, which a table cannot have')
   end
   if value == NONE then value = nil end
   dict[key], self.dicts[dict] = value, self.dicts[dict] + 1
end

-- The stack

---@private
function Unpickler:push(value)
   if value == nil then value = NONE end
   self.top = self.top + 1
   self.stack[self.top] = value
end

---Takes `count` items off the stack, or else those since the last mark, and gives their places.
---@private
---@return integer first
---@return integer last
function Unpickler:drop(count)
   local last = self.top
   self.top = count and last - count
      or table.remove(self.marks)
      or self:damaged('a mark is missing')
   if self.top < (self.marks[#self.marks] or 0) then self:damaged('a value is missing') end
   return self.top + 1, last
end

---@private
function Unpickler:pop()
   local value = self.stack[(self:drop(1))]
   if value ~= NONE then return value end
   return nil
end

---@private
function Unpickler:peek()
   local place = self:drop(1)
   self.top = place
   return self.stack[place]
end

-- Instructions

---@type table<string, fun(self: any)>
local INSTRUCTIONS = {}

---Defines instructions that differ in one number, such as the width of a length.
local function family(members, run)
   for code, number in pairs(members) do
      INSTRUCTIONS[code] = function(self) run(self, number) end
   end
end

local function ignore(self, width) self:take(width) end

INSTRUCTIONS['\128'] = function(self)
   local protocol = self:count(1)
   if protocol > 5 then self:refuse('its pickle has protocol %d, and 2 to 5 are read', protocol) end
end
family({ ['\149'] = 8, ['\152'] = 0 }, ignore) -- A frame only helps to read ahead.
family({ N = NONE, ['\136'] = true, ['\137'] = false }, Unpickler.push)
family({ K = 1, M = 2 }, function(self, width) self:push(self:count(width)) end)

INSTRUCTIONS['J'] = function(self) self:push((self:count(4) + 2 ^ 31) % 2 ^ 32 - 2 ^ 31) end

INSTRUCTIONS['G'] = function(self) self:push(numbers.ofDouble(self:take(8))) end

---Python 2 writes this for an integer of more than 32 bits.
INSTRUCTIONS['I'] = function(self)
   self:push(numbers.ofDigits(self:line():match('^%-?%d+$') or self:damaged('expected an integer')))
end

family({ ['\138'] = 1, ['\139'] = 4 }, function(self, width)
   local size = self:count(width)
   if size > LONGEST_INTEGER then
      self:refuse('an integer has %.0f bytes, and the limit is %d', size, LONGEST_INTEGER)
   end
   self:push(numbers.ofBytes(self:take(size), true))
end)

-- Text is UTF-8 in a pickle, so it and bytes are alike.
-- stylua: ignore
family(
   { U = 1, C = 1, ['\140'] = 1, T = 4, B = 4, X = 4, ['\141'] = 8, ['\142'] = 8, ['\150'] = 8 },
   function(self, width) self:push(self:take(self:count(width))) end
)

INSTRUCTIONS['('] = function(self) self.marks[#self.marks + 1] = self.top end
INSTRUCTIONS['0'] = function(self) self:drop(1) end
INSTRUCTIONS['1'] = function(self) self:drop() end
INSTRUCTIONS['2'] = function(self) self:push(self:peek()) end

local MARKED = false

---Tuples, empty lists and sets.
-- stylua: ignore
family({
   [')'] = 0, [']'] = 0, ['\143'] = 0, ['\133'] = 1, ['\134'] = 2, ['\135'] = 3,
   t = MARKED, l = MARKED, ['\145'] = MARKED,
}, function(self, count)
   local list, first, last = self:newList(), self:drop(count)
   for i = first, last do
      self:append(list, self.stack[i])
   end
   self:push(list)
end)

family({ a = 1, e = MARKED, ['\144'] = MARKED }, function(self, count)
   local first, last = self:drop(count)
   local list = self:itemsOf(self:peek(), self.newList)
   for i = first, last do
      self:append(list, self.stack[i])
   end
end)

INSTRUCTIONS['}'] = function(self) self:push(self:newDict()) end

family({ s = 2, u = MARKED }, function(self, count)
   local first, last = self:drop(count)
   local dict = self:itemsOf(self:peek(), self.newDict)
   if (last - first) % 2 == 0 then self:damaged('a key has no value') end
   for i = first, last, 2 do
      self:set(dict, self.stack[i], self.stack[i + 1])
   end
end)

family({ q = 1, r = 4, ['\148'] = 0 }, function(self, width)
   local index = width > 0 and self:count(width) or self.memos
   if self.memo[index] == nil then self.memos = self.memos + 1 end
   self.memo[index] = self:peek()
end)

family({ h = 1, j = 4 }, function(self, width)
   local value = self.memo[self:count(width)]
   if value == nil then self:damaged('it recalls a value that it has not stored') end
   self:push(self.successors[value] or value)
end)

INSTRUCTIONS['c'] = function(self)
   local module = self:line()
   self:push(self.builder:find(module .. '.' .. self:line()))
end

INSTRUCTIONS['\147'] = function(self)
   local name, module = self:pop(), self:pop()
   if type(name) ~= 'string' or type(module) ~= 'string' or #name + #module > LONGEST_LINE then
      self:damaged('expected the name of a class')
   end
   self:push(self.builder:find(module .. '.' .. name))
end

---Calls a function or makes an object, perhaps with keywords.
family({ R = false, ['\129'] = false, ['\146'] = true }, function(self, hasKeywords)
   local keywords = hasKeywords and self:pop()
   local arguments, name = self:pop(), self:pop()
   if hasKeywords then self:append(arguments, keywords) end
   self:push(self.builder:call(self, name, arguments))
end)

INSTRUCTIONS['b'] = function(self)
   local state, object = self:pop(), self:pop()
   local built = self.builder:build(self, object, state)
   if built ~= object then self.successors[object] = built end
   self:push(built)
end

INSTRUCTIONS['Q'] = function(self) self:push(self.builder:persistent(self, self:pop())) end

---Reads the next pickle of a range.
---@param range torch.internal.Range
---@param builder torch.pytorch.Builder
---@return any value
---@return torch.pytorch.Unpickler unpickler which knows the lengths of its lists
function Unpickler.load(range, builder)
   -- stylua: ignore
   local self = setmetatable({
      range = range, builder = builder, start = range.position, buffer = '', at = 1,
      stack = {}, top = 0, marks = {}, memo = {}, memos = 0, spent = 0,
      lengths = {}, dicts = {}, holders = {}, successors = {},
   }, Unpickler)
   local code = self:take(1)
   if code ~= '\128' then self:refuse('it is damaged, or has a pickle of protocol 0 or 1') end
   while code ~= '.' do
      (INSTRUCTIONS[code] or self:damaged('%q is no instruction that is read', code))(self)
      code = self:take(1)
   end
   range.position = self:offset()
   self.buffer, self.at = '', 1
   return self:pop(), self
end

return Unpickler
