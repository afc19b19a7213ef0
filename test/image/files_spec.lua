local draw = require 'test.support.draw'
local files = require 'test.support.pictureFiles'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local fixture, level, picture = files.path, files.level, files.picture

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
      assert.close({ { { 10, 20 } } }, image.load(file('open.pgm', 'P2 2 1 255\n10 20'), 1, 'byte'))
      for _, cut in ipairs { 'P2 2 1 255\n10', 'P2 2 1 255\n10 ', 'P2 2 1 25', 'P5 1 1 255' } do
         refused('cut.pgm', cut, 'cut short')
      end
      refused('word.pgm', 'P2 1 1 15\nx\n', 'not a number')
      refused('black.pgm', 'P5 1 1 0\n\0', 'white')
   end)

   it('are written, measured and read through the table of their types', function()
      local pgm, path = image.supported_filetypes.PGM, file('any', '')
      pgm.saver(path, torch.ones(2, 3))
      assert.same({ 1, 2, 3 }, { pgm.sizer(path) })
      assert.close(torch.ones(1, 2, 3), pgm.loader(path))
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
      refused('phone.jpg', '\0\0\0\24ftypheic', 'HEIC')
      refused('web.jpg', '\0\0\0\28ftypavif', 'AVIF')
      refused('nothing.png', '', 'empty')
      refused('absent.png', nil, 'No such file')
      assert.raises(function() image.load(folder) end, folder, 'directory')
   end)

   it('are refused by name when cut at any length', function()
      local wholes = { 'P5 2 1 255\nab', 'P2 2 1 255\n12 3' }
      -- How many bytes at its end each file can do without: closing markers, padding and the like.
      local spare = { ['progressive.jpg'] = 2, ['arithmetic.jpg'] = 0, ['interlaced.png'] = 0 }
      spare['turned.webp'], spare['transparent.gif'], spare['rgb.bmp'] = 0, 2, 1
      spare['cmyk.tif'], spare['palette-turned.tif'], spare['cmyk.jpg'] = 0, 0, 2
      for name, count in pairs(spare) do
         table.insert(wholes, files.read(name):sub(1, -1 - count))
      end
      for _, whole in ipairs(wholes) do
         refused('part.png', whole:sub(1, -2), 'cut short')
         for length = whole:find('^RIFF') and 12 or 4, #whole - 2 do
            assert.raises(function() files.decode(whole:sub(1, length)) end, 'cut short')
         end
      end
   end)

   it('are refused when damaged or oversized, with nothing printed', function()
      local png = utils.readfile(fixture 'interlaced.png', true)
      local damaged = {
         ['a.png'] = png:sub(1, 59) .. string.char(255 - png:byte(60)) .. png:sub(61),
         ['b.jpg'] = utils.readfile(fixture 'cmyk.jpg', true):sub(1, -40) .. '\255\217',
      }
      local script = [[
         require 'image'
         print(pcall(image.load, 'a.png'))
         print(pcall(image.load, 'b.jpg'))]]
      local run = shell.th { '-e', script, files = damaged }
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

   it('stay whole when there is no room for the new picture', function()
      local script = "print(pcall(require('image').save, '%s', torch.rand(3, 99, 99)))"
      for _, name in ipairs { 'a.jpg', 'a.png', 'a.ppm' } do
         local path = file(name, 'earlier')
         local command = ('trap "" XFSZ; ulimit -f 1; %s -e "%s"'):format(shell.TH, script)
         assert.matches('^false.*File too large', sys.execute(command:format(path)))
         assert.are.equal('earlier', utils.readfile(path))
      end
      assert.are.equal(3, #require('pl.dir').getfiles(folder))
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
