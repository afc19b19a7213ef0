---Making tensors, and pointing them at other memory.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local handles = require 'torch.internal.handles'

---@class torch
local torch = require 'torch.internal.package'

local C, scope, raise = TH.C, TH.scope, TH.raise
local kindOf, header, describe = handles.kindOf, handles.header, arguments.describe

---An array of numbers: a view of a `torch.Storage`, with a size and a stride for each dimension.
---`torch.Tensor` makes the default type, which is double at first. Given sizes, it leaves the
---elements unset. Given a table it copies, and given a tensor or a storage it shares the memory.
---```lua
---local x = torch.Tensor { { 1, 2, 3 }, { 4, 5, 6 } }
---print(x:size(2), x[2][1]) --> 3 4
---print(x[{ {}, 2 }]) --> {2, 5}
---print(torch.FloatTensor(2, 3):zero():type()) --> torch.FloatTensor
---```
---@class torch.Tensor
---@overload fun(...: integer): torch.Tensor
---@overload fun(values: table): torch.Tensor
---@overload fun(other: torch.Tensor): torch.Tensor
---@overload fun(storage: torch.Storage, offset?: integer, sizes?: any, strides?: any): torch.Tensor
local Tensor = handles.Tensor

---The sizes of nested lists, judging by the first of each.
---@return integer[]
local function measure(list, name)
   local sizes = {}
   while type(list) == 'table' do
      if #sizes == C.TH_MAX_DIMS then
         raise('%s: the table is nested over %d deep', name, #sizes)
      end
      table.insert(sizes, #list)
      list = list[1]
   end
   return sizes
end

---Writes the numbers of nested lists to `storage` from `offset`, and returns the offset after them.
---@return integer
local function unroll(list, sizes, depth, storage, offset, name)
   if type(list) ~= 'table' or #list ~= sizes[depth] then
      local found = type(list) == 'table' and 'one of ' .. #list or describe(list)
      raise('%s: expected a table of %d elements, got %s', name, sizes[depth], found)
   end
   for i = 1, sizes[depth] do
      if depth < #sizes then
         offset = unroll(list[i], sizes, depth + 1, storage, offset, name)
      else
         C.TH_storageSet(storage, offset, arguments.number(list[i], name))
         offset = offset + 1
      end
   end
   return offset
end

local function fillFromTable(x, list, name)
   local sizes = measure(list, name)
   TH.call(C.TH_resize, scope, x, arguments.sizes(name, unpack(sizes)))
   if sizes[#sizes] > 0 then
      TH.check(C.TH_readable(x)) -- In a capture, only that gives it elements.
      unroll(list, sizes, 1, header(x).storage, 0, name)
   elseif #sizes > 1 then
      raise('%s: the table holds an empty table', name)
   end
end

---A shape and its strides, from two LongStorages or from numbers that alternate between the two.
---@return any shape
---@return any strides an int64_t *, or nil
local function geometryOf(name, sizes, strides, ...)
   if kindOf(sizes) ~= 'storage' then
      local numbers = { sizes, strides, ... }
      sizes, strides = {}, {}
      for d = 1, math.ceil(#numbers / 2) do
         sizes[d], strides[d] = numbers[2 * d - 1], numbers[2 * d] or -1
      end
      return arguments.sizes(name, unpack(sizes)), arguments.shape(name, unpack(strides)).size
   end
   local steps = strides and arguments.shape(name, strides)
   if steps and steps.dim ~= #sizes then
      raise('%s: got %d sizes and %d strides', name, #sizes, steps.dim)
   end
   return arguments.sizes(name, sizes), steps and steps.size
end

local function setToStorage(x, name, storage, offset, ...)
   local pointer, start = handles.pointer(storage), arguments.integer(offset or 1, name) - 1
   local shape, strides
   if ... == nil then
      shape = arguments.sizes(name, math.max(#storage - start, 0))
   else
      shape, strides = geometryOf(name, ...)
   end
   TH.call(C.TH_setStorage, scope, x, pointer, start, shape, strides)
end

---Makes the tensor view what `source` views: another tensor, or a storage from `offset` on with the
---given sizes and strides. With no source it becomes empty.
---@param source? torch.Tensor|torch.Storage
---@param ... any for a storage: the offset, then two LongStorages or size, stride, size, stride...
---@return torch.Tensor self
function Tensor:set(source, ...)
   local kind = kindOf(source)
   arguments.tensor(self, 'set')
   if kind == 'tensor' then
      TH.check(C.TH_set(scope, self, source))
   elseif kind == 'storage' then
      setToStorage(self, 'set', source, ...)
   elseif kind == 'nil' then
      TH.check(C.TH_setStorage(scope, self, nil, 0, arguments.sizes('set'), nil))
   else
      raise('set: expected a tensor or a storage, got %s', describe(source))
   end
   return self
end

---@param each torch.internal.Type
---@return torch.Tensor
local function construct(each, source, ...)
   local x, kind, name =
      handles.newTensor(each.dtype, each.device()), kindOf(source), each.Tensor.__typename
   if kind == 'number' or kind == 'string' then
      TH.call(C.TH_resize, scope, x, arguments.sizes(name, source, ...))
   elseif kind == 'table' and header(x).device ~= C.TH_CPU then
      local values = handles.newTensor(each.dtype)
      fillFromTable(values, source, name)
      x:resizeAs(values):copy(values)
   elseif kind == 'table' then
      fillFromTable(x, source, name)
   elseif kind == 'tensor' then
      TH.check(C.TH_set(scope, x, source))
   elseif
      kind == 'storage'
      and getmetatable(source) == each.Storage
      and kindOf((...)) ~= 'storage'
   then
      setToStorage(x, name, source, ...)
   elseif kind == 'storage' then
      TH.call(C.TH_setStorage, scope, x, nil, 0, geometryOf(name, source, ...))
   elseif kind ~= 'nil' then
      raise('%s: cannot be made from %s', name, describe(source))
   end
   return x
end

---@function torch.ByteTensor(...) A `torch.Tensor` of 8-bit integers without a sign.
---@function torch.CharTensor(...) A `torch.Tensor` of 8-bit integers.
---@function torch.ShortTensor(...) A `torch.Tensor` of 16-bit integers.
---@function torch.IntTensor(...) A `torch.Tensor` of 32-bit integers.
---@function torch.LongTensor(...) A `torch.Tensor` of 64-bit integers.
---@function torch.FloatTensor(...) A `torch.Tensor` of 32-bit floating-point numbers.
---@function torch.DoubleTensor(...) A `torch.Tensor` of 64-bit floating-point numbers.
---@function torch.HalfTensor(...) A `torch.Tensor` of IEEE's 16-bit floating-point numbers.
---@function torch.BFloat16Tensor(...) A `torch.Tensor` of 16-bit numbers with a float's range.
handles.forEachType(function(each)
   local function new(...) return construct(each, ...) end
   torch[each.name .. 'Tensor'] =
      classes.define(each.Tensor.__typename, nil, new, new).__constructor
end)

---Gives the tensor these sizes, growing its storage if need be. Unless it had them, it becomes
---contiguous.
---```lua
---print(torch.Tensor():resize(2, 3):nElement()) --> 6
---```
---@param ... integer|torch.Storage
---@return torch.Tensor self
function Tensor:resize(...)
   TH.call(C.TH_resize, scope, arguments.tensor(self, 'resize'), arguments.sizes('resize', ...))
   return self
end

---Gives the tensor the sizes of another.
---@param other torch.Tensor
---@return torch.Tensor self
function Tensor:resizeAs(other)
   local shape = arguments.shapeOf(arguments.tensor(other, 'resizeAs'))
   TH.call(C.TH_resize, scope, arguments.tensor(self, 'resizeAs'), shape)
   return self
end

---Chooses the type of `torch.Tensor`, of `torch.Storage` and of results such as `torch.zeros`'s.
---@param name string such as 'torch.FloatTensor'
function torch.setdefaulttensortype(name)
   local each = handles.typeNamed[name]
   if not each then raise('setdefaulttensortype: %s is not a tensor type', describe(name)) end
   handles.default = each
   C.TH_setFractionType(scope, each.isFloating and each.dtype or C.TH_DOUBLE)
   torch.Tensor, torch.Storage = each.Tensor.__constructor, each.Storage.__constructor
end

---The type of `torch.Tensor`.
---@return string name such as 'torch.DoubleTensor'
function torch.getdefaulttensortype() return handles.default.Tensor.__typename end

torch.setdefaulttensortype('torch.DoubleTensor')
