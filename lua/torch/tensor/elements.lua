---Visiting a tensor's elements from Lua: `apply`, `map`, `map2` and `totable`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'

---@class torch
local torch = require 'torch.internal.package'

local C, scope, raise, header = TH.C, TH.scope, TH.raise, handles.header

---@class torch.Tensor
local Tensor = handles.Tensor

---A place in a walk over a tensor in row-major order. It has its own copy of the geometry and its
---own hold on the storage, so nothing that a callback does to the tensor can mislead it.
---@class torch.internal.Cursor
---@field holder torch.Storage
---@field storage any the THStorage *
---@field at integer the offset of the next element
---@field sizes integer[] innermost first, with dimensions merged where memory allows
---@field strides integer[]
---@field left integer[] how many steps remain in each dimension

---@param x torch.Tensor not empty
---@return torch.internal.Cursor
local function cursorOver(x)
   local geometry, sizes, strides = header(x), { 1 }, { 0 }
   for d = geometry.dim - 1, 0, -1 do
      local size, stride, n = tonumber(geometry.size[d]), tonumber(geometry.stride[d]), #sizes
      if sizes[n] == 1 then
         sizes[n], strides[n] = size, stride
      elseif size == 1 or stride == sizes[n] * strides[n] then
         sizes[n] = sizes[n] * size
      else
         sizes[n + 1], strides[n + 1] = size, stride
      end
   end
   return {
      holder = Tensor.storage(x),
      storage = geometry.storage,
      at = tonumber(geometry.offset),
      sizes = sizes,
      strides = strides,
      left = { unpack(sizes) },
   }
end

---Moves on by `steps` along dimension d, carrying into the next one at its end.
---@param cursor torch.internal.Cursor
local function advance(cursor, d, steps)
   local left, size, stride = cursor.left[d] - steps, cursor.sizes[d], cursor.strides[d]
   if left > 0 or d == #cursor.sizes then
      cursor.left[d], cursor.at = left, cursor.at + steps * stride
   else
      cursor.left[d], cursor.at = size, cursor.at + (steps - size) * stride
      return advance(cursor, d + 1, 1)
   end
end

-- The callback may shrink or move a storage, so each access looks at the storage afresh.
local function checkedOffset(cursor, i)
   local at = cursor.at + i * cursor.strides[1]
   if at >= cursor.storage.size then
      raise('a storage shrank to %d elements while they were being visited', #cursor.holder)
   end
   return at
end

local function get(cursor, i) return C.TH_storageGet(cursor.storage, checkedOffset(cursor, i)) end

local function set(cursor, i, value)
   local number = tonumber(value)
      or raise('the function must return a number or nil, not %s', arguments.describe(value))
   C.TH_storageSet(cursor.storage, checkedOffset(cursor, i), number)
end

-- Visits `count` elements that lie evenly spaced under the cursors a and, if given, b and c.
local RUN = [[
   local get, set = ...
   return function(f, count, a, b, c)
      for i = 0, count - 1 do
         local value
         if c then
            value = f(get(a, i), get(b, i), (get(c, i)))
         elseif b then
            value = f(get(a, i), (get(b, i)))
         else
            value = f((get(a, i)))
         end
         if value ~= nil then set(a, i, value) end
      end
   end
]]

local WORTH_OWN_LOOP = 1024
local runs = {}

---LuaJIT compiles a loop for the function that it calls, and gives the loop up for good after one
---that it cannot compile. So each function in the program's text gets a copy of the loop.
---@return function
local function runFor(f, count)
   local origin = count >= WORTH_OWN_LOOP and debug.getinfo(f, 'S')
   local key = origin and origin.short_src .. origin.linedefined or 'shared'
   runs[key] = runs[key] or assert(loadstring(RUN, '=[apply]'))(get, set)
   return runs[key]
end

---A cursor over an operand that is read while x is written.
---@return torch.internal.Cursor?
local function sourceFor(x, source, name)
   local count, expected = Tensor.nElement(arguments.tensor(source, name)), Tensor.nElement(x)
   if count ~= expected then
      raise('%s: the tensors have %d and %d elements', name, expected, count)
   elseif C.TH_staysTracked(scope, source) then
      raise('%s: autograd cannot follow a Lua function; detach the tensor first', name)
   end
   if count == 0 then return nil end
   if C.TH_isGlobal(source) then source = Tensor.fullTensor(source) end
   TH.call(C.TH_readable, source)
   local mayOverlap = header(source).storage == header(x).storage and not C.TH_isSetTo(x, source)
   return cursorOver(mayOverlap and Tensor.clone(source) or source)
end

---@param b? torch.internal.Cursor
---@param c? torch.internal.Cursor
---@return torch.Tensor x
local function visit(x, f, name, b, c)
   if type(f) ~= 'function' then
      raise('%s: expected a function, got %s', name, arguments.describe(f))
   end
   if C.TH_isGlobal(arguments.tensor(x, name)) then
      return x:copy(visit(x:fullTensor():clone(), f, name, b, c))
   end
   TH.call(C.TH_writable, scope, x)
   local remaining = Tensor.nElement(x)
   if remaining == 0 then return x end
   local a, run = cursorOver(x), runFor(f, remaining)
   while remaining > 0 do
      local count = math.min(a.left[1], (b or a).left[1], (c or a).left[1])
      run(f, count, a, b, c)
      advance(a, 1, count)
      if b then advance(b, 1, count) end
      if c then advance(c, 1, count) end
      remaining = remaining - count
   end
   return x
end

---Replaces each element, in row-major order, by what `f` returns for it, unless that is nil.
---```lua
---print(torch.range(1, 3):apply(function(value) return value * value end)) --> {1, 4, 9}
---```
---@param f fun(element: number): number?
---@return torch.Tensor self
function Tensor:apply(f) return visit(self, f, 'apply') end

---Like `apply`, but `f` also gets the matching element of y, which has equally many.
---@param y torch.Tensor
---@param f fun(element: number, fromY: number): number?
---@return torch.Tensor self
function Tensor:map(y, f) return visit(self, f, 'map', sourceFor(self, y, 'map')) end

---Like `map`, with two other tensors.
---@param y torch.Tensor
---@param z torch.Tensor
---@param f fun(element: number, fromY: number, fromZ: number): number?
---@return torch.Tensor self
function Tensor:map2(y, z, f)
   return visit(self, f, 'map2', sourceFor(self, y, 'map2'), sourceFor(self, z, 'map2'))
end

local function listFrom(x, d, offset)
   if d == x.dim then return C.TH_storageGet(x.storage, offset) end
   local list, stride = {}, tonumber(x.stride[d])
   for i = 1, tonumber(x.size[d]) do
      list[i] = listFrom(x, d + 1, offset + (i - 1) * stride)
   end
   return list
end

---The elements as nested lists, a level for each dimension. A scalar gives a list of one.
---@return table
function Tensor:totable()
   if C.TH_isGlobal(arguments.tensor(self, 'totable')) then return self:fullTensor():totable() end
   local x = header(self)
   TH.call(C.TH_readable, self)
   local elements = listFrom(x, 0, tonumber(x.offset))
   -- Asking `self` again keeps it, and so the header, alive until here.
   return header(self).dim == 0 and { elements } or elements
end

---The elements of a tensor or a storage as lists.
---@param object torch.Tensor|torch.Storage
---@return table
function torch.totable(object)
   if torch.isStorage(object) then return object:totable() end
   return Tensor.totable(object --[[@as torch.Tensor]])
end
