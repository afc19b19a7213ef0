---The bytes of one of a file's storages, which are read once however many tensors view them.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local encodings = require 'torch.io.encodings'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C = TH.C

---@class torch.pytorch.Record
---@field range torch.internal.Range
---@field isBigEndian? boolean
---@field isPacked? boolean whether it can only be read whole
---@field private vectors table<string, torch.Tensor> its elements, by the codes they were read as
---@field private problems table<string, string>
local Record = {}
Record.__index = Record

---@param range torch.internal.Range
---@param isBigEndian? boolean
---@param isPacked? boolean
---@return torch.pytorch.Record
function Record.new(range, isBigEndian, isPacked)
   local record = { range = range, isBigEndian = isBigEndian, isPacked = isPacked }
   record.vectors, record.problems = {}, {}
   return setmetatable(record, Record)
end

---The next storage of a range, which follows its number of elements. Both are little-endian.
---@param range torch.internal.Range
---@param dtype torch.pytorch.Type
---@return torch.pytorch.Record
function Record.counted(range, dtype)
   return Record.new(range:part(range:readCount(8) * dtype.width))
end

---Reads some of the elements.
---@param dtype torch.pytorch.Type
---@param offset integer
---@param count integer
---@return torch.Tensor vector
---@return string? problem
function Record:read(dtype, offset, count)
   self.range.position = offset * dtype.width
   self.range:expect(count * dtype.width)
   return encodings.read(self.range, dtype.code, count, count * dtype.width, self.isBigEndian)
end

---All the elements, as the same tensor each time.
---@param dtype torch.pytorch.Type
---@param isNegated? boolean
---@return torch.Tensor vector
---@return string? problem
function Record:elements(dtype, isNegated)
   local code, vectors = assert(dtype.code), self.vectors
   if not vectors[code] then
      vectors[code], self.problems[code] =
         self:read(dtype, 0, math.floor(self.range.size / dtype.width))
   end
   local key = isNegated and '-' .. code or code
   vectors[key] = vectors[key] or -vectors[code]
   return vectors[key], self.problems[code]
end

---Lets go of the elements.
function Record:forget() self.vectors = {} end

---Where a tensor's elements lie in its record.
---@class torch.pytorch.Geometry
---@field offset integer
---@field shape integer[]
---@field strides? integer[] by default the contiguous ones

local Strides = ffi.typeof('int64_t[TH_MAX_DIMS]')

---A tensor on a vector's storage.
---@param vector torch.Tensor
---@param geometry torch.pytorch.Geometry one that lies inside it
---@return torch.Tensor
function Record.view(vector, geometry)
   local x, strides = vector.new():set(vector), geometry.strides and Strides(geometry.strides)
   local storage, shape = handles.header(x).storage, arguments.shape('load', unpack(geometry.shape))
   TH.call(C.TH_setStorage, TH.scope, x, storage, geometry.offset, shape, strides)
   return x
end

return Record
