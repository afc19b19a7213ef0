---The layout of PyTorch's first releases, in which torchvision's first weights still go round: a
---tar archive of `storages`, `tensors` and `pickle`, each of which refers to the earlier by number.
local Builder = require 'torch.pytorch.internal.Builder'
local Range = require 'torch.io.Range'
local Record = require 'torch.pytorch.internal.Record'
local Tensors = require 'torch.pytorch.internal.Tensors'
local types = require 'torch.pytorch.internal.types'

local unpickle = Builder.unpickle

local BLOCK, KEY_DIGITS = 512, 20

---@param file torch.internal.Range
---@return table<string, torch.internal.Range>
local function untar(file)
   local parts = {}
   while file:left() >= BLOCK do
      local block = file:readString(BLOCK)
      local name, digits = block:match('^%Z*'), block:sub(125, 136):match('[0-7]+')
      if name == '' or not digits then break end
      parts[name] = file:part(tonumber(digits, 8) --[[@as integer]])
      file.position = file.position + -parts[name].size % BLOCK
   end
   if not (parts.storages and parts.tensors and parts.pickle) then
      file.stream:refuse("it is a tar archive, but not a whole file of PyTorch's")
   end
   return parts
end

---Calls `use(from, key, second, third)` on each of a counted run of pickled tuples.
---@param range torch.internal.Range
local function forEachTuple(range, tensors, use)
   local count, from = unpickle(range, tensors)
   for _ = 1, Tensors.isCount(count) and count or from:damaged('expected a count') do
      local tuple, own = unpickle(range, tensors)
      if own:lengthOf(tuple) ~= 3 or not Tensors.isCount(tuple[1]) then
         own:damaged('expected a key')
      end
      use(own, tuple[1], tuple[2], tuple[3])
   end
end

---@param range torch.internal.Range
---@param tensors torch.pytorch.Tensors
local function readStorages(range, tensors, objects)
   local spans = {}
   forEachTuple(range, tensors, function(from, key, _, class)
      local dtype = types.ofStorage[class] or from:damaged('a storage has no type')
      local record = Record.counted(range, dtype)
      spans[key] =
         { record = record, dtype = dtype, offset = 0, count = record.range.size / dtype.width }
      objects[key] = tensors:storage(spans[key])
   end)
   local views, from = unpickle(range, tensors)
   for i = 1, from:lengthOf(views) do
      local key, root, offset, count = unpack(Tensors.counts(from, views[i]), 1, 4)
      local whole = count and spans[root] or from:damaged('a view has no storage')
      objects[key] = tensors:storage {
         record = whole.record,
         dtype = whole.dtype,
         offset = offset,
         count = count,
      }
   end
end

---@param range torch.internal.Range
---@return torch.pytorch.Geometry
local function readGeometry(range)
   local dims, shape, strides = range:readCount(8) % 2 ^ 32, { 0 }, { 1 }
   range:expect(16 * dims)
   for _, list in ipairs { shape, strides } do
      for d = 1, dims do
         list[d] = range:readCount(8)
      end
   end
   return { shape = shape, strides = strides, offset = range:readCount(8) }
end

---@param stream torch.internal.Stream
---@param tensors torch.pytorch.Tensors
---@return any
local function read(stream, tensors)
   local parts, objects = untar(Range.ofFile(stream)), {}
   readStorages(parts.storages, tensors, objects)
   local function readTensor(from, key, storage)
      objects[key] = tensors:view(from, objects[storage], readGeometry(parts.tensors))
   end
   local function resolve(from, id)
      if type(id) == 'table' then return rawget(id, 1) end -- a class, with the text of its source
      local object = type(id) == 'string' and objects[tonumber(id:sub(1, KEY_DIGITS))]
      return object or from:damaged('it refers to nothing')
   end
   forEachTuple(parts.tensors, tensors, readTensor)
   return (unpickle(parts.pickle, tensors, resolve))
end

jit.off(true, true) -- Compiled code would hold on to the closures, and so to the tensors.

return read
