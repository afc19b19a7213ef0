---NumPy's arrays of text, whose elements are bytes or UTF-32, padded with zeros to one width.
local ffi = require 'ffi'
local utf8 = require 'torch.internal.utf8'

local strings = {}

---@param range torch.internal.Range
local function fromUtf32(range, bytes, isBigEndian)
   local letters = {}
   for at = 1, #bytes, 4 do
      local a, b, c, d = bytes:byte(at, at + 3)
      if isBigEndian then
         a, b, c, d = d, c, b, a
      end
      local point = a + 256 * (b + 256 * (c + 256 * d))
      if point > utf8.LAST then
         range.stream:refuse('%s has text that is not Unicode', range.what)
      end
      letters[#letters + 1] = utf8.encode(point)
   end
   return table.concat(letters)
end

---Reads one element.
---@param range torch.internal.Range
---@param dtype torch.numpy.Type
---@return string
function strings.read(range, dtype)
   local text = range:readString(dtype.width)
   if dtype.kind == 'U' then text = fromUtf32(range, text, dtype.isBigEndian) end
   local length = #text
   while length > 0 and text:byte(length) == 0 do
      length = length - 1
   end
   return text:sub(1, length)
end

---The code points of a text, if it is UTF-8.
---@return integer[]?
local function pointsOf(text)
   local points = {}
   for letter in text:gmatch('.[\128-\191]*') do
      local point = utf8.decode(letter)
      if not point then return nil end
      points[#points + 1] = point
   end
   return points
end

---Some texts as the elements of an array.
---@param texts string[]
---@return string? descr none if one of them is not UTF-8, or ends as padding does
---@return string? bytes
function strings.encode(texts)
   local lists, width = {}, 1
   for i, text in ipairs(texts) do
      lists[i] = text:byte(-1) ~= 0 and pointsOf(text)
      if not lists[i] then return nil end
      width = math.max(width, #lists[i])
   end
   local elements = ffi.new('uint32_t[?]', #texts * width)
   for i, points in ipairs(lists) do
      for j, point in ipairs(points) do
         elements[(i - 1) * width + j - 1] = point
      end
   end
   return '<U' .. width, ffi.string(elements, 4 * #texts * width)
end

return strings
