local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local show = require 'tds.internal.show'
local torch = require 'torch'
local values = require 'tds.internal.values'

local C, given, check = values.C, values.given, values.check
local found = ffi.new('TDSValue')

local MOST_ENTRIES = 2 ^ 32

---A list that lies outside Lua's heap.
---@class tds.Vec
---@field [integer] any
local Vec = {}

local class = {}

local checked = values.checker(C.TDS_VEC)

---@param value any
---@param least integer
---@return integer
local function whole(value, least)
   if type(value) ~= 'number' or value < least or value > MOST_ENTRIES or value % 1 ~= 0 then
      local text = 'tds.Vec: expected a whole number from %d to 2^32, got %s'
      TH.raise(text, least, arguments.describe(value))
   end
   return value
end

---Puts a value at a position, by default after the last, and moves up those from there on.
---@param index integer
---@param ... any the value
---@overload fun(self: tds.Vec, value: any)
function Vec:insert(index, ...)
   if select('#', ...) == 0 then return check(C.TDS_insert(checked(self), -1, given(index))) end
   check(C.TDS_insert(checked(self), whole(index, 1) - 1, given((...))))
end

---Takes out the value at a position, by default the last, and moves down those after it.
---@param index? integer
function Vec:remove(index) C.TDS_remove(checked(self), index and whole(index, 1) - 1 or -1) end

---Drops values from the end, or adds nils there.
---@param size integer
function Vec:resize(size) check(C.TDS_resize(checked(self), whole(size, 0))) end

---Sorts the values. Those that compare as equal keep their order.
---@param precedes fun(a: any, b: any): any
function Vec:sort(precedes)
   if type(precedes) ~= 'function' then
      TH.raise('sort: expected a Lua function, got %s', arguments.describe(precedes))
   end
   local earlier, order = {}, {}
   for i = 1, #checked(self) do
      earlier[i], order[i] = self[i], i
   end
   -- Asking both ways lets `precedes` be a `<=`, on which table.sort would fail.
   table.sort(order, function(i, j)
      local ahead, behind =
         not precedes(earlier[j], earlier[i]), not precedes(earlier[i], earlier[j])
      if ahead == behind then return i < j end
      return ahead
   end)
   for i, from in ipairs(order) do
      self[i] = earlier[from]
   end
end

---The values as text, joined, in a CharStorage.
---@param separator? string
---@param first? integer
---@param last? integer
---@return torch.Storage
function Vec:concatstorage(separator, first, last)
   local file = torch.MemoryFile():binary()
   for i = first or 1, last or #checked(self) do
      if separator and i > (first or 1) then file:writeString(separator) end
      file:writeString(tostring(self[i]))
   end
   local size, bytes = file:position() - 1, file:storage()
   file:close()
   return bytes:resize(size)
end

---The same as a string.
---@param separator? string
---@param first? integer
---@param last? integer
---@return string
function Vec:concat(separator, first, last)
   return self:concatstorage(separator, first, last):string()
end

function class:__index(key)
   if type(key) == 'string' then return Vec[key] end
   C.TDS_get(checked(self), whole(key, 1) - 1, found)
   return values.taken(found)
end

function class:__newindex(index, value)
   check(C.TDS_set(checked(self), whole(index, 1) - 1, given(value)))
end

function class:__len() return C.TDS_count(checked(self)) end

local function after(self, index)
   if index < #self then return index + 1, self[index + 1] end
end

function class:__ipairs() return after, self, 0 end

class.__pairs = class.__ipairs

function class:__tostring()
   return show(self, function(index) return ('%5d'):format(index) end)
end

---@param file torch.File
function class:__write(file)
   file:writeLong(#self)
   for _, value in ipairs(self) do
      file:writeObject(value)
   end
end

---@param file torch.File
function class:__read(file)
   for index = 1, values.readCount(file) do
      self[index] = file:readObject()
   end
end

return values.define('Vec', C.TDS_VEC, class)
