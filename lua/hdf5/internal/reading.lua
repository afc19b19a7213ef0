---Reading a box of a dataset, as a tensor or as strings.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local library = require 'hdf5.internal.library'
local product = require 'torch.internal.product'

local C = TH.C

local reading = {}

---The tensor type that each kind of element arrives in, and any wider one that it may need.
local ELEMENTS = {
   Byte = { dtype = C.TH_BYTE },
   Char = { dtype = C.TH_CHAR },
   Short = { dtype = C.TH_SHORT },
   Int = { dtype = C.TH_INT },
   Long = { dtype = C.TH_LONG },
   Float = { dtype = C.TH_FLOAT },
   Double = { dtype = C.TH_DOUBLE },
   Half = { dtype = C.TH_HALF, wide = C.TH_FLOAT },
   UShort = { dtype = C.TH_SHORT, wide = C.TH_INT, modulus = 2 ^ 16 },
   UInt = { dtype = C.TH_INT, wide = C.TH_LONG, modulus = 2 ^ 32 },
   ULong = { dtype = C.TH_LONG, modulus = 2 ^ 64 },
}

-- For more elements than this, the file is asked whether it has them before memory is spent.
local FEW_ELEMENTS = 2 ^ 20

---The name of a tensor class that holds every value of a kind of element, or nil for strings.
---@param element string
---@return string?
function reading.tensorType(element)
   local kind = ELEMENTS[element]
   return kind and handles.types[kind.wide or kind.dtype].Tensor.__typename
end

---Programs expect a signed tensor of the element's width, and get one unless a value is too large.
local function widen(x, element, file, path)
   local kind = ELEMENTS[element]
   if kind.modulus and (x:nElement() == 0 or x:min() >= 0) then return x end
   if kind.modulus and not kind.wide then
      library.refuse(file, path, 'no tensor holds its uint64 values of 2^63 and above')
   end
   if not kind.wide then return x end
   local wide = x:type(reading.tensorType(element))
   return kind.modulus and wide:remainder(kind.modulus) or wide
end

local function parseStrings(text, size)
   local at = 1
   local function parse(d)
      if d > #size then
         local length, first = text:match('^(%d+):()', at)
         at = first + length
         return text:sub(first, at - 1)
      end
      local list = {}
      for i = 1, size[d] do
         list[i] = parse(d + 1)
      end
      return list
   end
   return parse(1)
end

---@param file hdf5.HDF5File
---@param path string
---@param element string
---@param start? integer[] from 0
---@param size integer[]
---@return torch.Tensor|string|table
function reading.box(file, path, element, start, size)
   local count = product(size)
   if element == 'String' then
      if count == 0 then return {} end
      return parseStrings(library.call(file, 'read', path, start, size), size)
   end
   if count > FEW_ELEMENTS then library.call(file, 'check', path, start, size) end
   local shape = arguments.shape('hdf5', unpack(size))
   local x = handles.apply(C.TH_empty, ELEMENTS[element].dtype, C.TH_CPU, shape)
   if count > 0 then library.call(file, 'read', path, start, size, x) end
   return widen(x, element, file, path)
end

return reading
