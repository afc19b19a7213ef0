-- The files of test/image/fixtures, what they show, and ways to make others of them.
local readfile = require('pl.utils').readfile

local files = {}

function files.path(name) return 'test/image/fixtures/' .. name end

function files.read(name) return (assert(readfile(files.path(name), true))) end

-- A picture of the fixtures' size, from a function of positions that count from 0.
function files.picture(channels, value)
   local x = torch.Tensor(channels, 6, 9)
   local i = -1
   return x:apply(function()
      i = i + 1
      return value(math.floor(i / 54), math.floor(i / 9) % 6, i % 9)
   end)
end

function files.level(channel, y, x) return 20 + 50 * channel + 5 * y + 4 * x end

-- The picture in a string, as bytes.
function files.decode(bytes, options)
   local tensor = torch.ByteTensor(torch.ByteStorage():string(bytes))
   return image.decompress(tensor, nil, 'byte', options)
end

-- Pairs of a size in bytes and a number, each with its low byte first.
function files.little(...)
   local fields, bytes = { ... }, {}
   for i = 1, #fields, 2 do
      for k = 0, fields[i] - 1 do
         table.insert(bytes, math.floor(fields[i + 1] / 256 ^ k) % 256)
      end
   end
   return string.char(unpack(bytes))
end

function files.big(size, number) return files.little(size, number):reverse() end

-- EXIF data that holds only an orientation.
function files.exif(orientation, isBigEndian)
   local n = isBigEndian and files.big or files.little
   local entry = n(2, 0x112) .. n(2, 3) .. n(4, 1) .. n(2, orientation) .. n(2, 0)
   return (isBigEndian and 'MM' or 'II') .. n(2, 42) .. n(4, 8) .. n(2, 1) .. entry .. n(4, 0)
end

-- Puts the data behind a segment of XMP, which has the same marker.
function files.jpegWith(jpeg, exif)
   local function segment(data) return '\255\225' .. files.big(2, #data + 2) .. data end
   local xmp = segment('http://ns.adobe.com/xap/1.0/\0')
   return jpeg:sub(1, 2) .. xmp .. segment('Exif\0\0' .. exif) .. jpeg:sub(3)
end

return files
