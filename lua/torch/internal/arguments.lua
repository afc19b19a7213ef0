---Checks that turn Lua's arguments into TH's. Each takes, last, the name to blame in an error.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'
local ffi = require 'ffi'
local generators = require 'torch.internal.generators'
local handles = require 'torch.internal.handles'

local C, raise, kindOf = TH.C, TH.raise, handles.kindOf

local arguments = {}

---A value in an error message: a number or a short string as it is, and anything else by its type.
---@param value any
---@return string
function arguments.describe(value)
   if type(value) == 'string' and #value <= 40 then return ('%q'):format(value) end
   if type(value) == 'number' or type(value) == 'boolean' or value == nil then
      return tostring(value)
   end
   return 'a ' .. (classes.nameOf(value) or type(value))
end

local describe = arguments.describe

local function refuseAsNumber(value, name)
   local hint = require('torch.internal.hints').forNumber(value)
   raise('%s: expected a number, got %s%s', name, describe(value), hint)
end

---@param value any
---@param name string
---@return torch.Tensor
function arguments.tensor(value, name)
   if kindOf(value) ~= 'tensor' then
      local hint = require('torch.internal.hints').forTensor(value)
      raise('%s: expected a tensor, got %s%s', name, describe(value), hint)
   end
   return value
end

---@param value any
---@param name string
---@return torch.Tensor?
function arguments.optionalTensor(value, name)
   if value ~= nil then return arguments.tensor(value, name) end
end

---@param value any
---@param name string
---@return any storage a THStorage *
function arguments.storage(value, name)
   if kindOf(value) ~= 'storage' then
      raise('%s: expected a storage, got %s', name, describe(value))
   end
   return handles.pointer(value)
end

---A generator that is about to be used.
---@type fun(generator: torch.Generator): torch.Generator
arguments.generator = generators.use

---A number, or a string that spells one, as in Torch7.
---@param value any
---@param name string
---@return number
function arguments.number(value, name)
   local number = tonumber(value)
   if not number then refuseAsNumber(value, name) end
   return number --[[@as number]]
end

---A number that fits 63 bits, truncated toward zero.
---@param value any
---@param name string
---@return integer
function arguments.integer(value, name)
   local number = arguments.number(value, name)
   if number >= 0 and number < 2 ^ 62 then return math.floor(number) end
   if number < 0 and number > -2 ^ 62 then return math.ceil(number) end
   return raise('%s: %s is out of range', name, describe(value)) --[[@as integer]]
end

local integer = arguments.integer

---The same for a number that has no fraction.
---@param value any
---@param name string
---@return integer
function arguments.whole(value, name)
   if type(value) ~= 'number' then refuseAsNumber(value, name) end
   if value % 1 ~= 0 then raise('%s: expected a whole number, got %s', name, describe(value)) end
   return integer(value, name)
end

---A position that counts from 1, as one that counts from 0. A negative one, which counts from the
---end, stays as it is.
---@param value any
---@param name string
---@return integer
function arguments.position(value, name)
   local position = integer(value, name)
   if position == 0 then
      raise('%s: %s is out of range, as counting starts at 1', name, describe(value))
   end
   return position > 0 and position - 1 or position
end

---The same for a dimension.
---@param value any
---@param name string
---@return integer
function arguments.dim(value, name)
   local dim = arguments.position(value, name)
   if math.abs(dim) >= 2 ^ 30 then raise('%s: there is no dimension %s', name, describe(value)) end
   return dim
end

-- Shapes are built in turn in these, as allocating one for each call would cost more than most ops.
local shapes, turn = ffi.new('THShape[4]'), 0

---@param dim integer
---@param name string
---@return any shape a THShape *, valid until three more have been made
function arguments.newShape(dim, name)
   if dim > C.TH_MAX_DIMS then
      raise('%s: a tensor can have up to %d dimensions, not %d', name, C.TH_MAX_DIMS, dim)
   end
   turn = (turn + 1) % 4
   shapes[turn].dim = dim
   return shapes + turn
end

---A copy of x's shape, for a call that does not take x. Its collection may free x and the header.
---@param x torch.Tensor
---@return any shape a THShape *, valid until three more have been made
function arguments.shapeOf(x)
   local shape = arguments.newShape(0, '')
   shape[0] = handles.header(x).shape
   return shape
end

local function shapeFromStorage(name, storage)
   local sizes = handles.pointer(storage)
   if sizes.dtype ~= C.TH_LONG or sizes.device ~= C.TH_CPU then
      raise('%s: sizes must be a torch.LongStorage, not %s', name, describe(storage))
   end
   local shape = arguments.newShape(tonumber(sizes.size) --[[@as integer]], name)
   ffi.copy(shape.size, sizes.data, 8 * shape.dim)
   return shape
end

local function shapeFromList(name, list)
   local shape = arguments.newShape(table.maxn(list), name)
   for d = 1, shape.dim do
      shape.size[d - 1] = integer(list[d], name)
   end
   return shape
end

---A shape from a LongStorage or from numbers. Trailing nils are ignored.
---@param name string
---@return any shape a THShape *, valid until three more have been made
function arguments.shape(name, a, b, c, d, e, ...)
   if kindOf(a) == 'storage' then return shapeFromStorage(name, a) end
   if e ~= nil then return shapeFromList(name, { a, b, c, d, e, ... }) end
   -- No loop for the usual few, as one would keep the caller's loop from being compiled.
   local shape = arguments.newShape(
      d ~= nil and 4 or c ~= nil and 3 or b ~= nil and 2 or a ~= nil and 1 or 0,
      name
   )
   if shape.dim > 0 then shape.size[0] = integer(a, name) end
   if shape.dim > 1 then shape.size[1] = integer(b, name) end
   if shape.dim > 2 then shape.size[2] = integer(c, name) end
   if shape.dim > 3 then shape.size[3] = integer(d, name) end
   return shape
end

---The shape of a tensor to be made by Torch7's rule: the sizes end at the first 0, and with none
---left the tensor is empty, not a scalar. A tensor's `shape` is taken as it is.
---@param name string
---@param first? any a LongStorage, or the first number
---@param ... any
---@return any shape a THShape *
function arguments.sizes(name, first, ...)
   local shape = arguments.shape(name, first, ...)
   if type(first) ~= 'userdata' or not handles.shapes[first] then C.TH_trimSizes(shape) end
   return shape
end

---A list of tensors as a C array. The caller keeps the list alive.
---@param list any
---@param name string
---@return any array a THTensor *[]
---@return integer count
function arguments.tensorList(list, name)
   if type(list) ~= 'table' then
      raise('%s: expected a list of tensors, got %s', name, describe(list))
   end
   local array = ffi.new('THTensor *[?]', #list)
   for i = 1, #list do
      array[i - 1] = arguments.tensor(list[i], name)
   end
   return array, #list
end

---The THDims of x that a dimension or a list of them names. A scalar counts as a vector.
---@param x torch.Tensor
---@param dims? integer|integer[]
---@param name string
---@return integer set 0 if there are none
function arguments.dimSet(x, dims, name)
   local set, own = 0, handles.header(x).dim
   local count = math.max(own, 1)
   for _, given in ipairs(type(dims) == 'table' and dims or { dims }) do
      local dim = arguments.dim(arguments.whole(given, name), name)
      if dim < -count or dim >= count then
         raise('%s: a tensor of %d dimensions has no dimension %d', name, own, given)
      end
      local member = bit.lshift(1, dim % count)
      if bit.band(set, member) ~= 0 then raise('%s: dimension %d is named twice', name, given) end
      set = bit.bor(set, member)
   end
   return set
end

---Whether a value is a function, or an object that can be called.
---@param value any
---@return boolean
function arguments.isCallable(value)
   if type(value) ~= 'table' then return type(value) == 'function' end
   return (getmetatable(value) or {}).__call ~= nil
end

return arguments
