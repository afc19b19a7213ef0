local files = require 'test.support.pictureFiles'
local shell = require 'test.support.shell'

local decode, little, read = files.decode, files.little, files.read

local RGBA = files.picture(4, files.level):byte()
local RGB = RGBA:narrow(1, 1, 3)

local function refused(bytes, ...)
   assert.raises(function() decode(bytes) end, ...)
end

local function distance(a, b) return (a:int() - b:int()):abs():max() end

-- The fixtures that are twice as wide and three times as high.
local LARGE = image.scale(RGB, 18, 18, 'simple')

describe('a JPEG', function()
   local BASELINE = image.compressJPG(image.scale(image.lena(), 64)):storage():string()
   local PROGRESSIVE = read('progressive.jpg')

   it('is read if its pixels are whole, whatever surrounds them', function()
      for _, jpeg in ipairs { BASELINE, PROGRESSIVE } do
         local open = jpeg:sub(1, -3)
         for _, variant in ipairs {
            open,
            open .. '\255',
            open .. ('\0'):rep(99),
            open .. 'stray\255\217',
            open .. '\255\216\255\2junk',
            (jpeg:gsub('\255\219', 'stray%0', 1)),
         } do
            assert.close(decode(jpeg), decode(variant), 0)
         end
      end
   end)

   it('is refused if it lacks pixels, unless the reading is lenient', function()
      local half, whole = BASELINE:sub(1, -300), decode(BASELINE)
      for ending, problem in pairs {
         [''] = 'cut short',
         ['\255\217'] = 'premature end',
         [('\0'):rep(9999)] = 'cut short',
      } do
         refused(half .. ending, problem)
         local x = decode(half .. ending, { lenient = true })
         assert.close(whole:size(), x:size())
         assert.close(whole:narrow(2, 1, 8), x:narrow(2, 1, 8), 0)
      end
      assert.are.equal(128, decode(half, { lenient = true })[{ 2, 64, 64 }])
   end)

   it('is read leniently when cut anywhere after its header', function()
      local header = PROGRESSIVE:find('\255\218') + 13
      for length = header, #PROGRESSIVE do
         assert.close({ 3, 6, 9 }, decode(PROGRESSIVE:sub(1, length), { lenient = true }):size())
      end
      local cut = PROGRESSIVE:sub(1, header - 1)
      assert.raises(function() decode(cut, { lenient = true }) end, 'cut short')
   end)
end)

describe('a WebP', function()
   it('is read lossy, and lossless with alpha', function()
      assert.is_true(distance(RGB, decode(read('lossy.webp'))) <= 3)
      assert.close(RGBA, decode(read('alpha.webp')), 0)
   end)

   it("gives an animation's first frame, in its place on the canvas", function()
      local canvas = torch.ByteTensor(4, 8, 13):zero()
      canvas[{ {}, { 3, 8 }, { 5, 13 } }]:fill(255):narrow(1, 1, 3):copy(RGB)
      assert.close(canvas, decode(read('moving.webp')), 0)
   end)
end)

describe('a GIF', function()
   it('gives its first frame, interlaced or not', function()
      assert.close(RGB, decode(read('moving.gif')), 0)
      assert.close(LARGE, decode(read('interlaced.gif')), 0)
   end)

   it('has alpha if a colour is transparent', function()
      local expected = RGBA:clone()
      expected[4]:fill(255)[2][2] = 0
      assert.close(expected, decode(read('transparent.gif')), 0)
   end)

   it('has a canvas that holds its frame, up to the limit', function()
      local function dotAt(left, top)
         local canvas = 'GIF89a' .. little(2, 1, 2, 1, 3, 128) .. '\1\1\1\9\9\9'
         return canvas .. ',' .. little(2, left, 2, top, 2, 1, 2, 1, 1, 0) .. '\2\2L\1\0;'
      end
      assert.close({ { 1, 1, 1 }, { 1, 1, 9 } }, decode(dotAt(2, 1))[1], 0)
      refused(dotAt(60000, 60000), '134217728')
   end)
end)

describe('a TIFF', function()
   it('is read from strips, tiles and planes, with its alpha', function()
      assert.close(RGBA, decode(read('alpha.tif')), 0)
      assert.close(RGBA, decode(read('planes.tif')), 0)
      assert.close(LARGE, decode(read('tiled.tif')), 0)
   end)

   it('is read from inks, JPEG, a fax and 16 bits', function()
      assert.close(RGB, decode(read('cmyk.tif')), 0)
      assert.is_true(distance(RGB, decode(read('jpeg.tif'))) <= 3)
      assert.close(decode(read('grey1.png')), decode(read('fax.tif')), 0)
      local deep = (files.picture(1, files.level) * 256 + 1) / 65535
      assert.close(deep, image.load(files.path('grey16.tif')), 1e-12)
   end)

   -- One row of bytes. `tags` has the numbers of those that differ from a grey pixel's.
   local function tiff(pixels, tags)
      local all = { [256] = 1, [257] = 1, [258] = 8, [262] = 1, [273] = 8, [279] = #pixels }
      local entries = {}
      for tag, value in require('pl.tablex').sort(require('pl.tablex').update(all, tags)) do
         table.insert(entries, little(2, tag, 2, 3, 4, 1, 4, value))
      end
      local start = 'II*\0' .. little(4, 8 + #pixels) .. pixels
      return start .. little(2, #entries) .. table.concat(entries) .. little(4, 0)
   end

   it('is read where 0 is white, or alpha has been multiplied in', function()
      assert.close({ { { 255, 55 } } }, decode(tiff('\0\200', { [256] = 2, [262] = 0 })), 0)
      assert.close({ { { 100 } }, { { 51 } } }, decode(tiff('\20\51', { [277] = 2, [338] = 1 })), 0)
   end)

   it('is read from colours of fewer than 8 bits', function()
      local tags = { [256] = 1, [257] = 2, [258] = 4, [262] = 2, [277] = 3 }
      local rows = { { { 17 }, { 255 } }, { { 34 }, { 0 } }, { { 51 }, { 136 } } }
      assert.close(rows, decode(tiff('\x12\x30\xf0\x80', tags)), 0)
      tags = { [256] = 2, [258] = 2, [277] = 2, [338] = 2 }
      assert.close({ { { 85, 255 } }, { { 170, 0 } } }, decode(tiff('\x6c', tags)), 0)
   end)

   it('keeps the alpha that goes with a palette', function()
      local palette = little(2, 0x0a00, 2, 0x1400, 2, 0x1e00, 2, 0x2800, 2, 0x3200, 2, 0xffff)
      local tags = { [256] = 2, [258] = 1, [262] = 3, [277] = 2, [320] = 10, [338] = 2 }
      local six = { [little(2, 320, 2, 3, 4, 1)] = little(2, 320, 2, 3, 4, 6) }
      local bytes = tiff('\x60\0' .. palette, tags):gsub('@\1......', six)
      local planes = { { { 10, 20 } }, { { 30, 40 } }, { { 50, 255 } }, { { 255, 0 } } }
      assert.close(planes, decode(bytes), 0)
   end)

   it('is refused if it is no ordinary picture, or over a limit', function()
      refused(read('float.tif'), 'floats of 32 bits')
      refused(tiff('abcdef', { [277] = 6 }), '6 channels')
      refused(tiff('ab', { [259] = 12345 }), 'cannot read the TIFF', '12345')
      refused(tiff('ab', { [256] = 60000, [257] = 60000 }), '134217728')
      refused(tiff('ab', { [322] = 32768, [323] = 32768 }), 'tiles', 'limit')
   end)
end)

describe('a BMP', function()
   -- `tables` are the masks or the palette.
   local function bmp(width, height, bits, compression, tables, pixels)
      local header = little(4, 40, 4, width, 4, height, 2, 1, 2, bits, 4, compression, 20, 0)
      return 'BM' .. little(8, 0, 4, 54 + #tables) .. header .. tables .. pixels
   end

   local function pixelsOf(bytes) return decode(bytes):permute(2, 3, 1) end

   -- Reds of 0, 10, 20 and 30.
   local PALETTE = '\0\0\0\0\0\0\10\0\0\0\20\0\0\0\30\0'

   it('is read from colours and from palettes, upwards or downwards', function()
      assert.close(RGB, decode(read('rgb.bmp')), 0)
      assert.close(RGB, decode(read('palette.bmp')), 0)
      local rows = '\x12\x30\0\0\x32\x10\0\0'
      assert.close({ { 30, 20, 10 }, { 10, 20, 30 } }, decode(bmp(3, 2, 4, 0, PALETTE, rows))[1], 0)
      assert.close(
         { { 10, 20, 30 }, { 30, 20, 10 } },
         decode(bmp(3, -2, 4, 0, PALETTE, rows))[1],
         0
      )
      assert.close({ { 10, 0, 10 } }, decode(bmp(3, 1, 1, 0, PALETTE, '\xa0'))[1], 0)
   end)

   it('is read from 16 and 32 bits, by its masks', function()
      assert.close({ { { 255, 0, 8 } } }, pixelsOf(bmp(1, 1, 16, 0, '', '\1\x7c')), 0)
      local masks = little(4, 0xf800, 4, 0x7e0, 4, 0x1f)
      assert.close({ { { 0, 255, 8 } } }, pixelsOf(bmp(1, 1, 16, 3, masks, '\xe1\7')), 0)
      assert.close({ { { 3, 2, 1 } } }, pixelsOf(bmp(1, 1, 32, 0, '', '\1\2\3\4')), 0)
      masks = little(4, 0xff00, 4, 0xff0000, 4, 0xff000000, 4, 0xff)
      assert.close({ { { 2, 3, 4, 1 } } }, pixelsOf(bmp(1, 1, 32, 6, masks, '\1\2\3\4')), 0)
   end)

   it('is read from runs, with their literals and moves', function()
      local expected = { { 0, 0, 30, 30 }, { 10, 20, 30, 10 } }
      for bits, runs in pairs {
         [8] = '\0\3\1\2\3\0' .. '\1\1' .. '\0\0' .. '\0\2\2\0' .. '\9\3',
         [4] = '\2\x12' .. '\2\x31' .. '\0\0' .. '\0\2\2\0' .. '\0\3\x33\x30',
      } do
         local file = bmp(4, 2, bits, 3 - bits / 4, PALETTE, runs)
         assert.close(expected, decode(file)[1], 0)
         refused(file:sub(1, -2), 'cut short')
      end
   end)

   it('is refused if its header makes no sense, or is over the limit', function()
      refused(bmp(1, 1, 7, 0, PALETTE, 'abcd'), '7 bits')
      refused(bmp(1, 1, 8, 0, '', 'abcd'), 'palette')
      refused(bmp(1, 1, 32, 3, '', 'abcd'), 'masks')
      refused(bmp(-1, 1, 24, 0, '', 'abcd'), '-1 wide')
      refused(bmp(60000, -2 ^ 31, 24, 0, '', 'abcd'), '134217728')
   end)
end)

describe('damage to any byte of a file', function()
   it('gives a picture or an error with its name, and no library prints', function()
      local script = [[
         require 'image'
         for _, name in ipairs { 'a.webp', 'b.gif', 'c.tif', 'd.tif', 'e.bmp' } do
            local whole, refusals = torch.ByteTensor(torch.ByteStorage(name)), 0
            for i = 1, whole:nElement() do
               local bytes = whole:clone()
               bytes[i] = bit.bxor(bytes[i], 1)
               local ok, problem = pcall(image.decompress, bytes, nil, 'byte')
               assert(ok or problem:find('image.decompress: %a'), problem)
               refusals = refusals + (ok and 0 or 1)
            end
            assert(refusals > 0)
         end]]
      local samples = { ['a.webp'] = read('moving.webp'), ['b.gif'] = read('transparent.gif') }
      samples['c.tif'], samples['d.tif'] = read('jpeg.tif'), read('turned.tif')
      samples['e.bmp'] = read('rgb.bmp')
      assert.are.same(
         { out = '', err = '', status = 0 },
         shell.th { '-e', script, files = samples }
      )
   end)
end)
