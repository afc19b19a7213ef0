local draw = require 'test.support.draw'

local function drawPicture()
   return draw.layout(draw.tensor({ draw.integer(1, 3), draw.integer(1, 12), draw.integer(1, 12) }))
end

-- Bilinear resizing of a list: means over cells when shrinking, and a polyline otherwise.
local function resized(values, size)
   local result, count = {}, #values
   for i = 1, size do
      if size <= count then
         result[i] = 0
         for part = (i - 1) * count, i * count - 1 do
            result[i] = result[i] + values[math.floor(part / size) + 1] / count
         end
      else
         local left, t = math.modf((i - 1) * (count - 1) / (size - 1))
         result[i] = values[left + 1] * (1 - t) + (values[left + 2] or 0) * t
      end
   end
   return result
end

local function resizedRows(plane, size)
   local rows = plane:totable()
   for i, row in ipairs(rows) do
      rows[i] = resized(row, size)
   end
   return torch.Tensor(rows)
end

local function sizeOf(x) return x:size():totable() end

describe('image.scale', function()
   it('agrees with a plain reference on random shapes and strides', function()
      for _ = 1, 60 do
         local x, width, height = drawPicture(), draw.integer(1, 20), draw.integer(1, 20)
         local y = image.scale(x, width, height)
         for c = 1, x:size(1) do
            assert.close(resizedRows(resizedRows(x[c], width):t(), height):t(), y[c])
         end
         assert.close(y:float(), image.scale(x:float(), width, height))
      end
   end)

   it('keeps a ramp straight in bicubic mode, up to its ends', function()
      for from = 2, 6 do
         local ramp = torch.linspace(0, 1, from):repeatTensor(3, 1)
         assert.close(
            torch.linspace(0, 1, 11):repeatTensor(2, 1),
            image.scale(ramp, 11, 2, 'bicubic')
         )
      end
   end)

   it('rounds and saturates bytes', function()
      local step = torch.ByteTensor { { 0, 0, 255, 255 } }
      assert.close({ { 0, 0, 0, 128, 255, 255, 255 } }, image.scale(step, 7, 1, 'bicubic'))
      assert.close({ { 0, 0, 255 } }, image.scale(step, 3, 1, 'simple'))
   end)

   it('takes the very pixel, and the very size, that a whole number names', function()
      for from = 1, 60 do
         for _, to in ipairs { 22, 46, 74, 82, 94 } do
            local expected = torch.range(0, to - 1):mul(from):div(to):add(1e-9):floor()
            local row = torch.range(0, from - 1):view(1, from)
            assert.close(expected, image.scale(row, to, 1, 'simple')[1], 0)
         end
      end
      assert.are.same({ 29, 58 }, sizeOf(image.scale(torch.zeros(100, 200), '*0.29')))
   end)

   it('takes a size in every form', function()
      local x = torch.rand(6, 12)
      local sizes = { [4] = { 2, 4 }, ['4'] = { 2, 4 }, ['^4'] = { 4, 8 }, ['5x7'] = { 7, 5 } }
      sizes['*1.5'], sizes['*2/3'], sizes[1] = { 9, 18 }, { 4, 8 }, { 1, 1 }
      for size, expected in pairs(sizes) do
         assert.are.same(expected, sizeOf(image.scale(x, size, 'simple')))
      end
      local batch = torch.zeros(2, 3, 8)
      image.scale(batch[2]:narrow(2, 1, 4), x)
      assert.close(image.scale(x, 4, 3), batch[2]:narrow(2, 1, 4))
   end)

   it('refuses what it cannot do', function()
      local x = torch.rand(3, 4, 4)
      assert.raises(function() image.scale(x, 'big') end, 'big')
      assert.raises(function() image.scale(x, 0, 2) end, '0 wide')
      assert.raises(function() image.scale(x, -7, 2) end, '-7')
      assert.raises(function() image.scale(x, 1e6, 1e6) end, 'limit')
      assert.raises(function() image.scale(x, 2, 2, 'cubic') end, 'cubic', 'bicubic')
      assert.raises(function() image.scale(torch.rand(2, 3, 4, 4), 2) end, '2x3x4x4')
      assert.raises(function() image.scale(torch.rand(1, 2, 2), x) end, '3x4x4', '1x2x2')
      assert.raises(function() image.scale(torch.ByteTensor(3, 2, 2), x) end, 'ByteTensor')
      assert.raises(function() image.scale(x:clone():requireGrad(), 2) end, 'detach')
   end)
end)

describe('cropping, shifting and mirroring', function()
   local x = torch.range(1, 12):view(3, 4)

   it('crop by corners, by place and by the size of the result', function()
      assert.close({ { 6, 7 }, { 10, 11 } }, image.crop(x, 1, 1, 3, 3))
      assert.close({ { 6, 7 } }, image.crop(x, 'c', 2, 1))
      assert.close({ { 11, 12 } }, image.crop(x, 'br', 2, 1))
      assert.close({ { 4 }, { 8 } }, image.crop(torch.zeros(2, 1), x, 3, 0))
      assert.close({ { 8.5 } }, image.crop(torch.zeros(1, 1), x, 1, 1, 3, 3))
      assert.close({ { 6, 7 } }, image.crop(torch.Tensor(), x, 'c', 2, 1))
      assert.raises(function() image.crop(x, 0, 0, 5, 1) end, '(5, 1)', '4 wide')
      assert.raises(function() image.crop(x, 'c', 5, 1) end, '4 wide')
   end)

   it('may write over their source', function()
      local y = x:clone()
      assert.are.equal(y, image.translate(y, y, 2, -1))
      assert.close({ { 0, 0, 5, 6 }, { 0, 0, 9, 10 }, { 0, 0, 0, 0 } }, y)
      assert.close(
         { { 0, 0, 0, 0 }, { 10, 9, 0, 0 }, { 6, 5, 0, 0 } },
         image.vflip(image.hflip(y, y))
      )
      assert.close(torch.zeros(3, 4), image.translate(x, 4, 0))
      assert.close(image.hflip(x), image.flip(x, 2))
   end)
end)

describe('warping', function()
   local MODES = { 'simple', 'bilinear', 'bicubic', 'lanczos' }

   it('by whole pixels is a shift, in every mode', function()
      for _, mode in ipairs(MODES) do
         local x = drawPicture()
         local field = torch.zeros(2, x:size(2), x:size(3))
         field[1], field[2] = 1, -2
         local shifted = image.translate(x, 2, -1)
         assert.close(shifted, image.warp(x, field:float(), mode, true, 'pad'))
         assert.close(shifted, image.affinetransform(x, torch.eye(2), mode, { -1, 2 }, 'pad'))
      end
   end)

   it('blends between pixels, clamps far positions, and fills where there is none', function()
      local x = torch.Tensor { { 0, 1, 4, 9 } }
      local field = torch.Tensor { { { 0, 0, 0, 0 } }, { { 1.5, -1e300, math.huge, 0 / 0 } } }
      assert.close({ { 2.5, 0, 9, 0 } }, image.warp(x, field, 'bilinear', false))
      assert.close({ { 2.25, 7, 7, 7 } }, image.warp(x, field, 'bicubic', false, 'pad', 7))
      assert.raises(function() image.warp(x, field, 'simple', true, 'clamp', 1) end, 'pad')
      assert.raises(function() image.warp(x, torch.zeros(3, 1, 4)) end, '3x1x4')
   end)

   it('by a quarter turn moves the right edge to the top', function()
      local x = torch.rand(2, 5, 5)
      for _, mode in ipairs(MODES) do
         assert.close(image.vflip(x:transpose(2, 3)), image.rotate(x, math.pi / 2, mode))
      end
   end)

   it('is not led to a neighbour, or off the picture, by rounding', function()
      -- With one side odd and one even, a quarter turn puts every position between two pixels.
      local x, quarter = torch.rand(40, 41), torch.Tensor { { 0, 1 }, { -1, 0 } }
      local turned = image.affinetransform(x, quarter, 'simple'):narrow(2, 2, 39)
      assert.close(turned, image.rotate(x, math.pi / 2):narrow(2, 2, 39), 0)
      local cos, sin = math.cos(math.pi), math.sin(math.pi)
      local half = image.affinetransform(x, { { cos, sin }, { -sin, cos } }, 'simple', nil, 'pad')
      assert.close(image.vflip(image.hflip(x)), half, 0)
      -- The four spokes of a disc run along its middle row and column.
      x = torch.rand(40, 40)
      local spokes = image.polar(torch.Tensor(4, 20), x)
      assert.close(image.flip(x[{ { 2, 21 }, 21 }], 1), spokes[3], 0)
      assert.close(x[{ 21, { 21, 40 } }], spokes[4], 0)
   end)

   it('to polar coordinates makes rings into columns', function()
      local rings = image.gaussian { size = 40, mean_horz = 20.5 / 40, mean_vert = 20.5 / 40 }
      local distances = {
         polar = torch.range(0, 7) / 8 * 20,
         logpolar = torch.pow(20, torch.range(0, 7) / 8),
      }
      for name, distance in pairs(distances) do
         local expected = torch.exp(torch.pow(distance / 10, 2) / -2):repeatTensor(12, 1)
         assert.close(expected, image[name](torch.Tensor(12, 8), rings, 'bilinear'), 0.01)
      end
   end)
end)
