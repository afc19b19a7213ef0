---All the classes and functions that a file may call, and what each makes here.
local Range = require 'torch.io.Range'
local Tensors = require 'torch.pytorch.internal.Tensors'
local arrays = require 'torch.numpy.internal.arrays'
local numbers = require 'torch.pytorch.internal.numbers'
local types = require 'torch.pytorch.internal.types'
local utf8 = require 'torch.internal.utf8'

local counts = Tensors.counts

---A constructor gets the builder, the unpickler and the call's arguments. For an object that is
---complete only with its state, it gives `builder:awaiting(complete)`, and `complete` then gets the
---builder, the unpickler and the items of the state.
---@type table<string, function>
local constructors = {}

---@param from torch.pytorch.Unpickler
---@return string
local function text(from, value)
   if type(value) ~= 'string' then from:damaged('expected a string, got a %s', type(value)) end
   from:spend(#value)
   return value
end

-- Python's own

local function emptyDict(_, from) return from:newDict() end

local function dict(_, from, items)
   local made = from:newDict()
   if from:isDict(items) then
      from:spend(from:sizeOf(items))
      for key, value in pairs(items) do
         from:set(made, key, value)
      end
   elseif items ~= nil then -- Python 2 gives a list of pairs.
      for i = 1, from:lengthOf(items) do
         from:spend(from:lengthOf(items[i]) + 1)
         from:set(made, items[i][1], items[i][2])
      end
   end
   return made
end

local function list(_, from, items)
   local made, length = from:newList(), items == nil and 0 or from:lengthOf(items)
   from:spend(length)
   for i = 1, length do
      from:append(made, items[i])
   end
   return made
end

local LATIN_1 = {}
for byte = 128, 255 do
   LATIN_1[utf8.encode(byte)] = string.char(byte)
end

---Protocol 2 has no bytes, and so has text with a letter for each.
local function bytes(_, from, letters, encoding)
   if encoding == nil then return text(from, letters or '') end
   if encoding ~= 'latin1' and encoding ~= 'latin-1' then from:damaged('expected Latin-1') end
   return (text(from, letters):gsub('[\194\195].', LATIN_1))
end

-- PyTorch's

local function named(_, from, name) return text(from, name) end

local function device(_, from, kind, index)
   return text(from, kind) .. (Tensors.isCount(index) and (':%.0f'):format(index) or '')
end

local function geometryOf(from, offset, sizes, strides)
   if not Tensors.isCount(offset) then from:damaged('a tensor has no offset') end
   return { offset = offset, shape = counts(from, sizes), strides = counts(from, strides) }
end

---PyTorch may put off a negation, and only note it.
local function isNegated(from, metadata) return from:isDict(metadata) and metadata.neg == true end

local function tensor(builder, from, storage, offset, sizes, strides, _, _, metadata)
   local geometry = geometryOf(from, offset, sizes, strides)
   return builder.tensors:view(from, storage, geometry, nil, isNegated(from, metadata))
end

local function typedTensor(builder, from, storage, offset, sizes, strides, _, _, name, metadata)
   local geometry = geometryOf(from, offset, sizes, strides)
   local dtype = types.ofDtype[name] or from:damaged('a tensor has no dtype')
   return builder.tensors:view(from, storage, geometry, dtype, isNegated(from, metadata))
end

---Before release 0.4, a tensor of no dimensions was empty.
local function earlyTensor(builder, from, storage, offset, sizes, strides)
   local geometry = geometryOf(from, offset, sizes, strides)
   if #geometry.shape == 0 and builder.tensors:isEmpty(storage) then
      geometry.shape, geometry.strides = { 0 }, { 1 }
   end
   return builder.tensors:view(from, storage, geometry)
end

local function earliestTensor(builder) return builder:awaiting(earlyTensor) end

local function first(_, _, value) return value end

---A parameter is its values. In the first releases those come with its state.
local function parameter(builder, _, values) return values or builder:awaiting(first) end

---A tensor on which a program has set attributes.
local function withAttributes(builder, from, name, _, arguments)
   if constructors[name] == withAttributes then from:damaged('a tensor is made of itself') end
   return builder:call(from, name, arguments)
end

-- NumPy's

---A dtype is a string, such as '<f4'.
local function dtypeOf(builder, from, name)
   return builder:awaiting(
      function(_, _, _, order) return text(from, order) .. text(from, name) end
   )
end

jit.off(dtypeOf, true) -- Compiled code would hold on to the closure, and so to the tensors.

---@return any
local function array(builder, from, elements, descr, shape, axes)
   local dtype, problem = arrays.typeOf(text(from, descr))
   local made
   if dtype then
      if not dtype.code then from:spend(arrays.countItems(shape, axes)) end
      local range = Range.ofString(builder.tensors.stream, 'a NumPy array', text(from, elements))
      made, problem = arrays.read(range, descr, shape, axes)
   end
   return made or builder.tensors:lack('a NumPy array in it ' .. problem)
end

local function fillArray(builder, from, _, shape, descr, isFortran, elements)
   return array(
      builder,
      from,
      elements,
      descr,
      arrays.layout(counts(from, shape), isFortran == true)
   )
end

local function emptyArray(builder) return builder:awaiting(fillArray) end

---With protocol 5. An array whose dimensions lie in neither C's order nor Fortran's names theirs.
local function arrayOfBuffer(builder, from, elements, descr, shape, order, axes)
   if axes == nil then
      return fillArray(builder, from, nil, shape, descr, order == 'F', elements)
   end
   local sizes, dims, isSeen = counts(from, shape), counts(from, axes), {}
   for d = 1, math.max(#sizes, #dims) do
      dims[d] = (dims[d] or -1) + 1
      if not sizes[dims[d]] or isSeen[dims[d]] then from:damaged('an array has no such axis') end
      isSeen[dims[d]] = true
   end
   return array(builder, from, elements, descr, sizes, dims)
end

local function scalar(builder, from, descr, element)
   local dtype = arrays.typeOf(text(from, descr))
   local kind = dtype and dtype.kind
   if dtype and (kind == 'i' or kind == 'u') and #text(from, element) == dtype.width then
      return numbers.ofBytes(dtype.isBigEndian and element:reverse() or element, kind == 'i')
   end
   local made = array(builder, from, element, descr, {})
   if kind == 'b' then return made:item() ~= 0 end
   return kind == 'f' and made:item() or made
end

for constructor, names in pairs {
   [dict] = 'builtins.dict collections.OrderedDict collections.Counter',
   [emptyDict] = 'collections.defaultdict',
   [list] = [[builtins.list builtins.tuple builtins.set builtins.frozenset collections.deque
      torch.Size]],
   [bytes] = '_codecs.encode builtins.bytes builtins.bytearray',
   [named] = 'torch.serialization._get_layout torch.torch_version.TorchVersion',
   [device] = 'torch.device',
   [earlyTensor] = 'torch._utils._rebuild_tensor',
   [tensor] = 'torch._utils._rebuild_tensor_v2',
   [typedTensor] = 'torch._utils._rebuild_tensor_v3',
   [parameter] = [[torch._utils._rebuild_parameter torch._utils._rebuild_parameter_with_state
      torch._utils._rebuild_device_tensor_from_cpu_tensor torch.nn.parameter.Parameter
      torch.autograd.variable.Variable]],
   [withAttributes] = 'torch._tensor._rebuild_from_type torch._tensor._rebuild_from_type_v2',
   [dtypeOf] = 'numpy.dtype',
   [emptyArray] = 'numpy.core.multiarray._reconstruct',
   [arrayOfBuffer] = 'numpy.core.numeric._frombuffer',
   [scalar] = 'numpy.core.multiarray.scalar',
} do
   for name in names:gmatch('%S+') do
      constructors[name] = constructor
   end
end

for class in pairs(types.ofTensor) do
   constructors[class] = earliestTensor
end

return constructors
