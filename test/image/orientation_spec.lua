local files = require 'test.support.pictureFiles'
local shell = require 'test.support.shell'

local decode = files.decode

-- Where the first row and the first column of the stored pixels belong, in EXIF's order.
local UPRIGHT = {
   function(x) return x end, -- top, left
   image.hflip, -- top, right
   function(x) return image.hflip(image.vflip(x)) end, -- bottom, right
   image.vflip, -- bottom, left
   function(x) return x:transpose(2, 3) end, -- left, top
   function(x) return image.hflip(x:transpose(2, 3)) end, -- right, top
   function(x) return image.hflip(image.vflip(x:transpose(2, 3))) end, -- right, bottom
   function(x) return image.vflip(x:transpose(2, 3)) end, -- left, bottom
}

local JPEG = files.read('progressive.jpg')

-- The chunk goes after this many bytes: the header's 33, or all but the last 12.
local function pngWith(png, exif, place)
   local chunk = files.big(4, #exif) .. 'eXIf' .. exif .. '\0\0\0\0'
   return png:sub(1, place) .. chunk .. png:sub(place + 1)
end

describe('the orientation of a photograph', function()
   local function check(bytes, orientation, stored)
      assert.close(UPRIGHT[orientation](stored), decode(bytes), 0)
      assert.close(stored, decode(bytes, { applyExifOrientation = false }), 0)
   end

   it('is applied to a JPEG or a PNG, in either byte order', function()
      local large = torch.ByteTensor(4, 131, 150):random(0, 255)
      local png, deep = image.compressPNG(large):storage():string(), files.read('rgb16.png')
      for orientation = 1, 8 do
         for _, isBigEndian in ipairs { false, true } do
            local exif = files.exif(orientation, isBigEndian)
            check(files.jpegWith(JPEG, exif), orientation, decode(JPEG))
            check(pngWith(deep, exif, #deep - 12), orientation, decode(deep))
         end
         assert.is_true(
            decode(pngWith(png, files.exif(orientation), 33)):equal(UPRIGHT[orientation](large))
         )
      end
   end)

   it('is applied to a WebP or a TIFF', function()
      local stored, entry = files.picture(3, files.level):byte(), '(\18\1\3%z\1%z%z%z)\6'
      for _, name in ipairs { 'turned.webp', 'turned.tif', 'palette-turned.tif' } do
         for orientation = 1, 8 do
            check(
               files.read(name):gsub(entry, '%1' .. string.char(orientation)),
               orientation,
               stored
            )
         end
         check(files.read(name):gsub(entry, '%1\9'), 1, stored)
      end
   end)

   it('may be a long number', function()
      local exif = 'MM\0*\0\0\0\8\0\1\1\18\0\4\0\0\0\1\0\0\0\8\0\0\0\0'
      check(files.jpegWith(JPEG, exif), 8, decode(JPEG))
   end)

   it('decides the size, and can be ignored in every form of a call', function()
      local path, stored = files.path('turned.webp'), { applyExifOrientation = false }
      assert.close({ 3, 9, 6 }, image.getSize(path))
      assert.close({ 3, 6, 9 }, image.getSize(path, stored))
      assert.are.same({ 3, 9, 6 }, { image.getJPGsize(path) })
      assert.close({ 9, 6 }, image.load(path, 1):size())
      assert.close({ 3, 6, 9 }, image.load(path, stored):size())
      assert.close({ 6, 9 }, image.load(path, 1, stored):size())
      assert.raises(function() image.load(path, { exif = false }) end, 'exif')
   end)

   it('never stops a load by being damaged', function()
      local exif, stored = files.exif(3), decode(JPEG)
      for _, useless in ipairs { '', 'nonsense', exif:sub(1, 15), files.exif(0), files.exif(9) } do
         check(files.jpegWith(JPEG, useless), 1, stored)
      end
      for i = 1, #exif do
         local x = decode(files.jpegWith(JPEG, exif:sub(1, i - 1) .. '\255' .. exif:sub(i + 1)))
         assert.is_true(x:equal(stored) or x:equal(UPRIGHT[3](stored)))
      end
   end)

   it('is read by a library that is loaded only when it is needed', function()
      local script = [[
         local function isLoaded() return io.open('/proc/self/maps'):read('*a'):find('libexif') end
         require('image').load('plain.jpg')
         assert(not isLoaded())
         image.load('turned.jpg')
         assert(isLoaded())]]
      local photos = { ['plain.jpg'] = JPEG, ['turned.jpg'] = files.jpegWith(JPEG, files.exif(6)) }
      assert.are.same({ out = '', err = '', status = 0 }, shell.th { '-e', script, files = photos })
   end)
end)
