local draw = require 'test.support.draw'

local function pixel(...) return torch.Tensor({ ... }):view(-1, 1, 1) end

describe('colour conversions', function()
   it('give the known values of orange', function()
      local orange = pixel(1, 0.5, 0)
      assert.close(pixel(0.5925), image.rgb2y(orange))
      assert.close(pixel(1 / 12, 1, 1), image.rgb2hsv(orange))
      assert.close(pixel(1 / 12, 1, 0.5), image.rgb2hsl(orange))
      assert.close(pixel(66.96, 43.07, 73.96), image.rgb2lab(orange), 1e-3)
      assert.close(pixel(2 / 3, 1 / 3, 0), image.rgb2nrgb(orange), 1e-5)
   end)

   it('are undone by their inverses, in place too', function()
      for _, space in ipairs { 'yuv', 'hsv', 'hsl', 'lab' } do
         local x = draw.layout(draw.tensor({ 3, 7, 9 }, 0, 1))
         x[{ {}, 1, 1 }], x[{ {}, 1, 2 }] = 0, 1
         local y = image['rgb2' .. space](x)
         assert.close(x, image[space .. '2rgb'](y, y), 2e-3)
      end
   end)

   it('take bytes as levels of 255, where those can hold the space', function()
      assert.close(pixel(170, 255, 200):byte(), image.rgb2hsv(pixel(0, 0, 200):byte()))
      assert.raises(function() image.rgb2lab(pixel(1, 2, 3):byte()) end, 'rgb2lab', 'ByteTensor')
      assert.raises(function() image.rgb2hsv(torch.rand(1, 4, 5)) end, '1x4x5')
   end)
end)

describe('colour maps', function()
   it('run from blue to red in jet', function()
      local jet = torch.Tensor { { 0, 0.5, 1 }, { 0.5, 1, 0.5 }, { 1, 0.5, 0 }, { 0.5, 0, 0 } }
      assert.close(jet, image.jetColormap(4))
      assert.close(jet:t(), image.y2jet(torch.range(1, 4)):select(2, 1))
      assert.close(
         (jet * 255):round():byte():t(),
         image.y2jet(torch.range(1, 4):byte()):select(2, 1)
      )
      assert.raises(function() image.y2jet(torch.zeros(2, 2)) end, 'start at 1')
   end)

   it('step round the wheel of hues', function()
      local hues = image.rgb2hsl(image.colormap(3):t():reshape(3, 1, 3))[1][1]
      assert.close({ 0, 39, 78 }, hues * 360)
   end)
end)
