local draw = require 'test.support.draw'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local function fixture(name) return 'test/image/fixtures/' .. name end

-- A picture of the fixtures' size, from a function of positions that count from 0.
local function picture(channels, value)
   local x = torch.Tensor(channels, 6, 9)
   local i = -1
   return x:apply(function()
      i = i + 1
      return value(math.floor(i / 54), math.floor(i / 9) % 6, i % 9)
   end)
end

local function level(channel, y, x) return 20 + 50 * channel + 5 * y + 4 * x end

describe('image files', function()
   local folder
   before_each(function() folder = shell.folder() end)
   after_each(function() paths.rmall(folder, 'yes') end)

   local function file(name, bytes)
      if bytes then assert(utils.writefile(folder .. '/' .. name, bytes, true)) end
      return folder .. '/' .. name
   end

   local function refused(name, bytes, ...)
      assert.raises(function() image.load(file(name, bytes)) end, name, ...)
   end

   it('keep every byte through the lossless formats, from any strides', function()
      for extension, depths in pairs { png = { 1, 2, 3, 4 }, ppm = { 3 }, PGM = { 1 } } do
         for _, channels in ipairs(depths) do
            local sizes = { channels, draw.integer(1, 20), draw.integer(1, 20) }
            local x, path = draw.layout(draw.tensor(sizes, 0, 256):byte()), file('a.' .. extension)
            image.save(path, x)
            assert.close(x, image.load(path, nil, 'byte'))
            assert.are.same(sizes, image.getSize(path):totable())
         end
      end
   end)

   it('keep all 256 levels through floats and doubles', function()
      local levels = torch.range(0, 255):byte():view(1, 16, 16)
      for _, kind in ipairs { 'float', 'double' } do
         local x = image.decompress(image.compressPNG(levels), 1, kind)
         assert.close(levels:type(x:type()) / 255, x)
         assert.close(levels, image.decompress(image.compressPNG(x), 1, 'byte'))
      end
   end)

   it('clip values, and round them down', function()
      local bytes = image.compressPNG(torch.Tensor { { -1, 0.5, 2, 0 / 0 } })
      assert.close({ { { 0, 127, 255, 0 } } }, image.decompress(bytes, 1, 'byte'))
   end)

   it('are read from palettes, interlacing and every bit depth', function()
      local rgb = picture(3, level)
      assert.close(rgb / 255, image.load(fixture 'interlaced.png'))
      assert.close(rgb / 255, image.load(fixture 'palette.png'))
      assert.close(picture(4, level) / 255, image.load(fixture 'palette-alpha.png'))
      assert.close((rgb * 256 + 1) / 65535, image.load(fixture 'rgb16.png'))
      assert.close(rgb:byte(), image.load(fixture 'rgb16.png', 3, 'byte'), 0.05)
      for _, bits in ipairs { 1, 2, 4 } do
         local grey = picture(1, function(_, y, x) return (y + x) % 2 ^ bits / (2 ^ bits - 1) end)
         assert.close(grey, image.load(fixture('grey' .. bits .. '.png')))
      end
   end)

   it('are read from progressive, CMYK and grey JPEG', function()
      local rgb = picture(3, level) / 255
      assert.close(rgb, image.load(fixture 'progressive.jpg'), 0.01)
      assert.close(rgb, image.load(fixture 'cmyk.jpg'), 0.01)
      assert.are.same({ 3, 6, 9 }, { image.getJPGsize(fixture 'cmyk.jpg') })
      assert.close(rgb[1], image.decompressJPG(image.compressJPG(rgb[1], 98))[1], 0.01)
   end)

   it('are read from Netpbm text and wide samples, with comments', function()
      local text = file('a.pgm', 'P2 # grey\r\n3 1\n# white\n15\n0 5\n15')
      assert.close({ { { 0, 1 / 3, 1 } } }, image.load(text))
      local wide = file('b.ppm', 'P6 1 1 1000\n\0\0\1\244\3\232')
      assert.close({ { { 0 } }, { { 0.5 } }, { { 1 } } }, image.load(wide))
      refused('bright.pgm', 'P5 1 1 15\n\16', 'limit of 15')
      refused('open.pgm', 'P2 1 1 255\n12', 'lacks its last line end')
      refused('word.pgm', 'P2 1 1 15\nx\n', 'not a number')
      refused('black.pgm', 'P5 1 1 0\n\0', 'white')
   end)

   it('are converted to the depth asked for', function()
      local rgb = picture(3, level) / 255
      assert.close(rgb, image.load(fixture 'palette-alpha.png', 3))
      assert.close(image.rgb2y(rgb)[1], image.load(fixture 'palette-alpha.png', 1))
      local greyAndAlpha = image.compressPNG(rgb:narrow(1, 1, 2))
      assert.close(rgb[1]:repeatTensor(3, 1, 1), image.decompress(greyAndAlpha, 3))
      assert.close(rgb:narrow(1, 1, 1), image.decompress(greyAndAlpha, 1))
      assert.raises(function() image.load(fixture 'palette.png', 'byte') end, 'depth', 'byte')
   end)

   it('are told by their contents', function()
      image.savePNG(file('a.jpg'), picture(3, level):byte())
      assert.close(picture(3, level) / 255, image.loadJPG(file('a.jpg')))
      refused('page.png', '<html>', 'HTML')
      refused('moving.jpg', 'GIF89a', 'GIF')
      refused('nothing.png', '', 'empty')
      refused('absent.png', nil, 'No such file')
      assert.raises(function() image.load(folder) end, folder, 'directory')
   end)

   it('are refused by name when cut at any length', function()
      local wholes = { 'P5 2 1 255\nab', 'P2 2 1 255\n12 34' }
      for _, name in ipairs { 'progressive.jpg', 'interlaced.png' } do
         table.insert(wholes, (utils.readfile(fixture(name), true)))
      end
      for _, whole in ipairs(wholes) do
         for length = 4, #whole - 1 do
            refused('part.png', whole:sub(1, length), 'cut short')
         end
      end
   end)

   it('are refused when damaged or oversized, with nothing printed', function()
      local png = utils.readfile(fixture 'interlaced.png', true)
      local files = {
         ['a.png'] = png:sub(1, 59) .. string.char(255 - png:byte(60)) .. png:sub(61),
         ['b.jpg'] = utils.readfile(fixture 'cmyk.jpg', true):sub(1, -40) .. '\255\217',
      }
      local script = [[
         require 'image'
         print(pcall(image.load, 'a.png'))
         print(pcall(image.load, 'b.jpg'))]]
      local run = shell.th { '-e', script, files = files }
      assert.matches('^false.*a%.png.*false.*b%.jpg', run.out)
      assert.are.same({ '', 0 }, { run.err, run.status })
      assert.raises(function() image.load(fixture 'oversized.png') end, '30000', '134217728')
      refused('huge.ppm', 'P6 4294967296 1 255\n', 'width', 'limit')
   end)

   it('stay whole when saving fails', function()
      local path = file('a.jpg', 'earlier')
      assert.raises(function() image.save(path, torch.zeros(1, 70000)) end, 'a.jpg', '65500')
      assert.raises(function() image.save(path, torch.zeros(7, 5, 3)) end, 'a.jpg', '7x5x3')
      assert.are.equal('earlier', utils.readfile(path))
      assert.are.same({ path }, require('pl.dir').getfiles(folder))
      assert.raises(function() image.save(file 'a.gif', torch.zeros(2, 2)) end, 'a.gif', 'png')
      assert.raises(function() image.save(file 'a.pgm', torch.zeros(3, 2, 2)) end, '3x2x2')
   end)

   it('report a full disk', function()
      for _, save in ipairs { image.saveJPG, image.savePNG, image.savePPM } do
         for _, side in ipairs { 2, 300 } do
            local x = torch.rand(3, side, side)
            assert.raises(function() save('/dev/full', x) end, '/dev/full', 'No space')
         end
      end
   end)
end)
