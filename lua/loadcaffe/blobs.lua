---A layer's blobs as tensors. Each is checked before a module is made for it, so no module is
---larger than what the file holds.
local protobind = require 'protobind'

local blobs = {}

local function fail(message, ...) error(message:format(...), 0) end

---Old files state four sizes for every blob, so sizes of 1 in front do not count.
local function significant(sizes)
   local first = 1
   while sizes[first] == 1 do
      first = first + 1
   end
   return table.concat(sizes, 'x', first)
end

---@param blob table
---@return integer[] sizes
---@return torch.Tensor elements
function blobs.contents(blob)
   local sizes = protobind.has(blob, 'shape') and blob.shape.dim
      or { blob.num, blob.channels, blob.height, blob.width }
   local elements, count = protobind.has(blob, 'data') and blob.data or blob.double_data, 1
   for _, size in ipairs(sizes) do
      count = count * math.max(size, 0)
   end
   if count == 0 or count ~= elements:nElement() then
      fail('a blob of size %s holds %d numbers', table.concat(sizes, 'x'), elements:nElement())
   end
   return sizes, elements
end

---Checks that the layer has this many blobs.
---@param layer loadcaffe.Layer
---@param count integer
---@return integer elements of the first
function blobs.expect(layer, count)
   if #layer.blobs == 0 then fail('the caffemodel has no weights for it') end
   if #layer.blobs ~= count then
      fail('it needs %d blobs, but the caffemodel has %d', count, #layer.blobs)
   end
   return select(2, blobs.contents(layer.blobs[1])):nElement()
end

---@param layer loadcaffe.Layer
---@param index integer
---@param expected integer[] its sizes
---@return torch.Tensor
function blobs.tensor(layer, index, expected)
   local sizes, elements = blobs.contents(layer.blobs[index])
   if significant(sizes) ~= significant(expected) then
      local message = 'its blob %d should be %s, but in the caffemodel is %s'
      fail(message, index, table.concat(expected, 'x'), table.concat(sizes, 'x'))
   end
   return elements:view(unpack(expected))
end

return blobs
