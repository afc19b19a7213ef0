local draw = require 'test.support.draw'
local gradcheck = require 'test.support.gradcheck'

-- One plane with one kernel, as a sum of shifted copies of the plane.
local function reference(x, kernel, flip, full)
   local result = x.new(
      torch.LongStorage(
         (torch.LongTensor(x:size()) + torch.LongTensor(kernel:size()) - 1):totable()
      )
   ):zero()
   for flat = 0, kernel:nElement() - 1 do
      local tap, target, rest = {}, result, flat
      for d = 1, x:dim() do
         local size = kernel:size(d)
         tap[d], rest = rest % size + 1, math.floor(rest / size)
         target = target:narrow(d, flip and tap[d] or size + 1 - tap[d], x:size(d))
      end
      target:add(kernel[tap], x)
   end
   for d = 1, full and 0 or x:dim() do
      result = result:narrow(d, kernel:size(d), x:size(d) - kernel:size(d) + 1)
   end
   return result
end

for _, name in ipairs { 'conv2', 'xcorr2', 'conv3', 'xcorr3' } do
   local f, rank, flip = torch[name], tonumber(name:sub(-1)), name:find('conv') ~= nil

   describe(name, function()
      it('equals a sum of shifts for single planes, paired planes and banks', function()
         for _ = 1, 12 do
            local mode = draw.oneOf { 'V', 'F' }
            local kind =
               draw.oneOf { 'torch.DoubleTensor', 'torch.FloatTensor', 'torch.ShortTensor' }
            local taps, sizes = draw.sizes(rank, 3), draw.sizes(rank, 3)
            for d = 1, mode == 'V' and rank or 0 do
               sizes[d] = sizes[d] + taps[d] - 1
            end
            local x = draw.layout(draw.tensor({ 2, unpack(sizes) }, -4, 4):round():type(kind))
            local bank = draw.layout(draw.tensor({ 3, 2, unpack(taps) }, -4, 4):round():type(kind))
            local function one(o, i) return reference(x[i], bank[o][i], flip, mode == 'F') end
            assert.close(one(1, 1), f(x[1], bank[1][1], mode))
            assert.close({ one(2, 1), one(2, 2) }, f(x.new(), x, bank[2], mode))
            assert.close(
               { one(1, 1) + one(1, 2), one(2, 1) + one(2, 2), one(3, 1) + one(3, 2) },
               f(x, bank, mode)
            )
         end
      end)

      it('has first and second derivatives', function()
         local x = draw.tensor { unpack({ 2, 3, 2, 1 }, 1, rank + 1) }
         local bank = draw.tensor { unpack({ 1, 2, 2, 2, 1 }, 1, rank + 2) }
         gradcheck(function(a, b) return f(a, b, 'F') end, { x, bank }, { second = true })
      end)
   end)
end

describe('conv2', function()
   it('is right for an image that it takes in bands, even into that image', function()
      local x, kernel = draw.tensor { 2, 130, 120 }, draw.tensor { 2, 7, 5 }
      local first, second = reference(x[1], kernel[1], true), reference(x[2], kernel[2], true)
      torch.conv2(x, x, kernel)
      assert.close(0, x[1]:dist(first) + x[2]:dist(second))
   end)

   it('names what does not fit', function()
      local x = torch.ones(2, 3, 3)
      assert.raises(function() torch.conv2(x, torch.ones(2, 4, 1)) end, 'conv2', '2x4x1', '2x3x3')
      assert.raises(function() torch.conv2(x, torch.ones(1, 5, 2, 2)) end, '1x5x2x2')
      assert.raises(function() torch.conv2(x, x, 'S') end, '"S"')
      assert.raises(function() torch.conv2(x, x:float()) end, 'Float', 'Double')
   end)
end)
