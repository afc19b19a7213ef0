---NumPy's arrays of text, whose elements are bytes or UTF-32, padded with zeros to one width.
local ffi = require 'ffi'

local strings = {}

local LAST_POINT = 0x10ffff

local function utf8Of(point)
   if point < 0x80 then return string.char(point) end
   local tail, room = '', 0x40
   while point >= room do
      tail, point, room = string.char(0x80 + point % 64) .. tail, math.floor(point / 64), room / 2
   end
   return string.char(256 - 2 * room + point) .. tail
end

---@param range torch.internal.Range
local function fromUtf32(range, bytes, isBigEndian)
   local letters = {}
   for at = 1, #bytes, 4 do
      local a, b, c, d = bytes:byte(at, at + 3)
      if isBigEndian then
         a, b, c, d = d, c, b, a
      end
      local point = a + 256 * (b + 256 * (c + 256 * d))
      if point > LAST_POINT then
         range.stream:refuse('%s has text that is not Unicode', range.what)
      end
      letters[#letters + 1] = utf8Of(point)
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
      if #letter > 4 then return nil end
      local point = letter:byte() % 2 ^ (#letter == 1 and 7 or 7 - #letter)
      for i = 2, #letter do
         point = point * 64 + letter:byte(i) % 64
      end
      if point > LAST_POINT or utf8Of(point) ~= letter then return nil end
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
