---NumPy's types of element, and its arrays as tensors: those of its own files and of pickles.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local encodings = require 'torch.io.encodings'
local handles = require 'torch.internal.handles'
local product = require 'torch.internal.product'
local strings = require 'torch.numpy.internal.strings'

local C = TH.C

local arrays = {}

-- stylua: ignore
local CODES = {
   b1 = 'BOOL', f2 = 'F16', f4 = 'F32', f8 = 'F64',
   i1 = 'I8', i2 = 'I16', i4 = 'I32', i8 = 'I64',
   u1 = 'U8', u2 = 'U16', u4 = 'U32', u8 = 'U64',
}

---NumPy's name for each of our types that it has.
---@type table<string, string>
arrays.descrOf = {}
for name, code in pairs(CODES) do
   arrays.descrOf[code] = (name:find('1') and '|' or '<') .. name
end

local LACKING = {
   O = 'Python objects',
   V = 'a structured type',
   c = 'complex numbers',
   f = 'long doubles',
   m = 'time differences',
   M = 'dates',
}

---@class torch.numpy.Type
---@field kind string such as 'f'
---@field code? string none for text
---@field width integer in bytes
---@field isBigEndian boolean

---@param descr string such as '<f4'
---@return torch.numpy.Type?
---@return string? problem
function arrays.typeOf(descr)
   local order, kind, width = descr:match('^([<>|=]?)(%a)(%d*)')
   local code = CODES[descr:match('^[<>|=]?(.*)')]
   if code or descr:find('^[<>|=]?[SU]%d%d?%d?%d?%d?%d?%d?%d?%d?$') then
      width = tonumber(width) * (kind == 'U' and 4 or 1)
      return { kind = kind, code = code, width = width, isBigEndian = order == '>' }
   end
   local what = descr:find('^%[') and LACKING.V or LACKING[kind] or 'an unknown type'
   return nil, ('holds %s (dtype %q), which no tensor can'):format(what, descr:sub(1, 80))
end

---How an array lies in memory: as one in C's order, whose dimensions may then have to be permuted.
---@param shape integer[]
---@param isFortran boolean whether the first index varies fastest
---@return integer[] stored the shape of that one
---@return integer[]? axes the arguments of `permute`
function arrays.layout(shape, isFortran)
   if not isFortran or #shape < 2 then return shape end
   local stored, axes = {}, {}
   for d = 1, #shape do
      stored[d], axes[d] = shape[#shape + 1 - d], #shape + 1 - d
   end
   return stored, axes
end

---@param range torch.internal.Range
local function readTensor(range, dtype, count, stored, axes)
   local vector, problem = encodings.read(range, dtype.code, count, range:left(), dtype.isBigEndian)
   if problem then return nil, problem end
   local x = handles.apply(C.TH_view, vector, arguments.shape('load', unpack(stored)))
   if axes and axes[1] then x = x:permute(unpack(axes)):contiguous() end
   if count > 0 and not handles.sharesStorage(x, vector) then vector:storage():resize(0) end
   vector:set()
   return encodings.noteOrigin(x, dtype.code)
end

---How many strings and lists an array of text becomes.
---@param stored integer[]
---@param axes? integer[]
---@return number
function arrays.countItems(stored, axes)
   local level, items = 1, 1
   for d = 1, math.min(#stored, C.TH_MAX_DIMS) do
      level = level * stored[axes and axes[d] or d]
      items = items + level
   end
   return items
end

---An empty array, or one of empty strings, could make any number of them out of no bytes.
local SPARE_ITEMS, MOST_ITEMS = 1024, 2 ^ 26

---Text becomes lists, nested as deep as it has dimensions.
---@param range torch.internal.Range
local function readTexts(range, dtype, count, stored, axes)
   local items = arrays.countItems(stored, axes)
   local limit = math.min(#stored * range:left() + SPARE_ITEMS, MOST_ITEMS)
   if items > limit then
      return nil, ('would be %.0f strings and lists, and its limit is %.0f'):format(items, limit)
   end
   local texts, strides = {}, { [#stored] = 1 }
   for d = #stored - 1, 1, -1 do
      strides[d] = strides[d + 1] * stored[d + 1]
   end
   for i = 1, count do
      texts[i] = strings.read(range, dtype)
   end
   local function nest(d, at)
      if d > #stored then return texts[at] end
      local list, axis = {}, axes and axes[d] or d
      for i = 1, stored[axis] do
         list[i] = nest(d + 1, at + (i - 1) * strides[axis])
      end
      return list
   end
   return nest(1, 1)
end

jit.off(readTexts, true) -- Compiled code would hold on to the closure, and so to the texts.

---Reads an array, whose elements are all the rest of a range.
---@param range torch.internal.Range
---@param descr string
---@param shape integer[] this and `axes` are as `arrays.layout` gives them
---@param axes? integer[]
---@return torch.Tensor|table|string? array
---@return string? problem if it is sound, but of a kind that we lack
function arrays.read(range, descr, shape, axes)
   local dtype, problem = arrays.typeOf(descr)
   if not dtype then return nil, problem end
   if #shape > C.TH_MAX_DIMS then
      return nil, ('has %d dimensions, and the limit is %d'):format(#shape, C.TH_MAX_DIMS)
   end
   local count = product(shape)
   range:expect(count * dtype.width)
   local extra = range:left() - count * dtype.width
   if extra > 0 then range.stream:refuse('%s has %.0f bytes after its array', range.what, extra) end
   return (dtype.code and readTensor or readTexts)(range, dtype, count, shape, axes)
end

return arrays
