---The types of element in other programs' files, by the names that safetensors has for them, and
---how tensors are read from and written as each.
local TH = require 'torch.internal.TH'
local bit = require 'bit'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C = TH.C

local encodings = {}

---@class torch.internal.Encoding
---@field bits integer of an element in the file
---@field dtype? integer the type of tensor that it loads as, if any can hold it
---@field packing? integer how TH converts it, if the bytes differ
---@field rounds? boolean whether any floating tensor can be written as it, to the nearest value

---Those that are no type of tensor, and then one for each that is.
---@type table<string, torch.internal.Encoding>
local ENCODINGS = {
   BOOL = { bits = 8, dtype = C.TH_BYTE, packing = C.TH_PACKED_BOOL },
   U16 = { bits = 16, dtype = C.TH_INT, packing = C.TH_PACKED_U16 },
   U32 = { bits = 32, dtype = C.TH_LONG, packing = C.TH_PACKED_U32 },
   U64 = { bits = 64, dtype = C.TH_LONG },
   F4 = { bits = 4 },
   F6_E2M3 = { bits = 6 },
   F6_E3M2 = { bits = 6 },
   F8_E4M3 = { bits = 8, dtype = C.TH_FLOAT, packing = C.TH_PACKED_F8_E4M3 },
   F8_E4M3FNUZ = { bits = 8, dtype = C.TH_FLOAT, packing = C.TH_PACKED_F8_E4M3FNUZ },
   F8_E5M2 = { bits = 8, dtype = C.TH_FLOAT, packing = C.TH_PACKED_F8_E5M2 },
   F8_E5M2FNUZ = { bits = 8, dtype = C.TH_FLOAT, packing = C.TH_PACKED_F8_E5M2FNUZ },
   F8_E8M0 = { bits = 8, dtype = C.TH_FLOAT, packing = C.TH_PACKED_F8_E8M0 },
   C64 = { bits = 64 },
}

for dtype, each in pairs(handles.types) do
   ENCODINGS[each.code] =
      { bits = 8 * C.TH_dtypeSize(dtype), dtype = dtype, rounds = each.isFloating }
end

---Whether both x and the tensors that an encoding loads as are floating.
---@param encoding torch.internal.Encoding
local function areFloating(x, encoding)
   return handles.isFloating(x) and handles.types[encoding.dtype].isFloating
end

-- Packed elements pass through a buffer that stays in the processor's cache.
local BATCH = 65536
local buffer = ffi.new('uint32_t[?]', BATCH)

---@param x torch.Tensor
---@return string code that of its own type
function encodings.codeOf(x) return handles.types[handles.header(x).dtype].code end

---The type that each loaded tensor had in its file, where that was not its own.
---@type table<torch.Tensor, string>
local origins = setmetatable({}, { __mode = 'k' })

---Notes the type that a tensor was read from.
---@param x torch.Tensor
---@param code string
---@return torch.Tensor x
function encodings.noteOrigin(x, code)
   if code ~= encodings.codeOf(x) then origins[x] = code end
   return x
end

---The type that a tensor was widened from, if its values still fit that.
---@param x torch.Tensor
---@return string?
function encodings.originOf(x)
   return origins[x] and encodings.keeps(x, origins[x]) and origins[x] or nil
end

---@param code string
---@return integer? bits nil for a type that the format did not have when this was written
function encodings.bitsOf(code) return ENCODINGS[code] and ENCODINGS[code].bits end

local function addressOf(x, i) return ffi.cast('char *', C.TH_data(x)) + i * x:elementSize() end

local function hasNegative(x) return x:nElement() > 0 and x:min() < 0 end

local UNSIGNED = { [16] = 'uint16_t *', [32] = 'uint32_t *', [64] = 'uint64_t *' }

local function swapBytes(data, bits, count)
   local elements, shift = ffi.cast(UNSIGNED[bits], data), bits == 16 and 16 or 0
   for i = 0, count - 1 do
      elements[i] = bit.rshift(bit.bswap(elements[i]), shift)
   end
end

---Reads the elements of one tensor.
---@param source torch.internal.Stream|torch.internal.Range
---@param code string
---@param count integer
---@param size integer the bytes that they take
---@param isBigEndian? boolean
---@return torch.Tensor vector
---@return string? problem if the vector has only their bits, and not their values
function encodings.read(source, code, count, size, isBigEndian)
   local encoding = ENCODINGS[code]
   if not (encoding and encoding.dtype) then
      return encodings.read(source, 'U8', size, size), ('has the unsupported type %q'):format(code)
   end
   local vector = handles.types[encoding.dtype].Tensor.new(count)
   local step = encoding.packing and BATCH or math.max(count, 1)
   for done = 0, count - 1, step do
      local part, place = math.min(step, count - done), addressOf(vector, done)
      local bytes = encoding.packing and buffer or place
      source:readBytes(bytes, part * encoding.bits / 8)
      if isBigEndian and encoding.bits > 8 then swapBytes(bytes, encoding.bits, part) end
      if encoding.packing then C.TH_unpackElements(encoding.packing, buffer, place, part) end
   end
   if code == 'U64' and hasNegative(vector) then
      return vector, 'has a U64 value of 2^63 or more, which a LongTensor cannot hold'
   end
   return vector
end

---x in one piece of the host's memory, in the encoding's type unless it is to be packed. The caller
---empties the result afterwards, which frees a copy at once and keeps it alive until then.
---@param encoding torch.internal.Encoding
local function onHost(x, encoding)
   x = handles.toDevice(x:detach(), C.TH_CPU)
   return (encoding.packing and x or handles.apply(C.TH_cast, x, encoding.dtype)):contiguous()
end

---Packs a tensor batch by batch, into `stream` if there is one.
---@param encoding torch.internal.Encoding
---@return boolean kept whether every value was
local function pack(x, encoding, stream)
   local host, kept = onHost(x, encoding), true
   local dtype, count = handles.header(host).dtype, host:nElement()
   for done = 0, count - 1, BATCH do
      local part = math.min(BATCH, count - done)
      kept = C.TH_packElements(encoding.packing, dtype, addressOf(host, done), buffer, part)
         and kept
      if stream then stream:writeBytes(buffer, part * encoding.bits / 8) end
   end
   host:set()
   return kept
end

---Whether a type that widens to x's has all of its values.
---@param x torch.Tensor
---@param code string
---@return boolean
function encodings.keeps(x, code)
   local encoding, dtype = ENCODINGS[code], handles.header(x).dtype
   if encoding.packing and areFloating(x, encoding) then return pack(x, encoding) end
   if dtype ~= encoding.dtype then return false end
   if code == 'U64' then return not hasNegative(x) end
   return not encoding.packing or pack(x, encoding)
end

---Why x cannot be written as a type, if it cannot.
---@param x torch.Tensor
---@param code string
---@return string?
function encodings.objection(x, code)
   local encoding, dtype = ENCODINGS[code], handles.header(x).dtype
   local refusal = ('cannot be written as %s: '):format(code)
   if not (encoding and encoding.dtype) then
      return refusal .. 'that is not a supported type'
   elseif dtype ~= encoding.dtype and not areFloating(x, encoding) then
      return ('%sconvert it to a %sTensor first'):format(
         refusal,
         handles.types[encoding.dtype].name
      )
   elseif not (encoding.rounds or encodings.keeps(x, code)) then
      return refusal .. 'it has a value that this type lacks'
   end
end

---Writes the elements of a tensor as a type to which there is no objection.
---@param stream torch.internal.Stream
---@param x torch.Tensor
---@param code string
function encodings.write(stream, x, code)
   local encoding = ENCODINGS[code]
   if encoding.packing then
      pack(x, encoding, stream)
   elseif x:nElement() > 0 then
      local host = onHost(x, encoding)
      stream:writeBytes(C.TH_data(host), host:nElement() * host:elementSize())
      host:set()
   end
end

---The bytes that `write` would write, as a tensor that the caller empties afterwards.
---@param x torch.Tensor
---@param code string
---@return torch.Tensor
function encodings.inMemory(x, code)
   local encoding = ENCODINGS[code]
   local host = onHost(x, encoding)
   if not encoding.packing then return host end
   local bytes = handles.types[C.TH_BYTE].Tensor.new(host:nElement() * encoding.bits / 8)
   C.TH_packElements(
      encoding.packing,
      handles.header(host).dtype,
      C.TH_data(host),
      C.TH_data(bytes),
      host:nElement()
   )
   host:set()
   return bytes
end

return encodings
