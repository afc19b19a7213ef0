---An image whose file has been read but not decoded. It stands in for the tensor until a transform
---needs pixels, so that a crop can have only its own region decoded.
local TH = require 'torch.internal.TH'
local contents = require 'image.internal.contents'
local ffi = require 'ffi'
local pictures = require 'image.internal.pictures'

local C = TH.C

---@class vision.internal.Encoded
---@field path string
---@field bytes string
---@field how integer a THDecoding
---@field height integer
---@field width integer
local Encoded = {}
Encoded.__index = Encoded

local info = ffi.new('THImageInfo') --[[@as any]]

---@param path string
---@param how integer a THDecoding
---@return vision.internal.Encoded
function Encoded.read(path, how)
   local bytes = contents.read(path, 'ImageFolder')
   pictures.call(path, C.TH_inspectImage, bytes, #bytes, how, info)
   local fields =
      { path = path, bytes = bytes, how = how, height = info.height, width = info.width }
   return setmetatable(fields, Encoded)
end

---@param value any
---@return boolean
function Encoded.is(value) return getmetatable(value) == Encoded end

---Decodes the region whose corner is at (top, left), counting from 0.
---@return torch.Tensor rgb 3 x height x width bytes
function Encoded:region(top, left, height, width)
   local path, bytes, how = self.path, self.bytes, self.how
   return pictures.apply(path, C.TH_decompressRegion, bytes, #bytes, how, top, left, height, width)
end

---The whole image of an Encoded. Any other value stays as it is.
---@param value any
---@return any
function Encoded.decoded(value)
   if not Encoded.is(value) then return value end
   return value:region(0, 0, value.height, value.width)
end

return Encoded
