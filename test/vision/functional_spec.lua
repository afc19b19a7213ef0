local pictures = require 'test.support.pictures'

local F, tensors = vision.transforms.functional, pictures.tensors

describe('vision.transforms.functional #kernel', function()
   local byName = {}
   for _, case in ipairs(pictures.cases.functional) do
      byName[case.name] = byName[case.name] or {}
      table.insert(byName[case.name], case)
   end

   local function verify(case, x)
      local result, label = F[case.name](x, unpack(case.arguments)), require('cjson').encode(case)
      if case.checksum then
         return assert.are.equal(case.checksum, pictures.checksum(result), label)
      end
      local expected = tensors[case.result]
      assert.are.same(
         { expected:type(), expected:size():totable() },
         { result:type(), result:size():totable() }
      )
      local errors = (result:double() - expected:double()):abs()
      assert.is_true(errors:max() <= case.within, label)
      assert.is_true(errors:ge(1):double():mean() < 0.02, label)
   end

   for name in pairs(F) do
      it(name .. ' agrees with Pillow, torchvision or timm, whatever the strides', function()
         assert.is_table(byName[name], 'there is no case')
         for _, case in ipairs(byName[name]) do
            local x = tensors[case.picture]:clone()
            verify(case, x)
            verify(case, x:permute(2, 3, 1):contiguous():permute(3, 1, 2))
            assert.is_true(x:equal(tensors[case.picture]), 'the picture has changed')
         end
      end)
   end

   it('takes a grey picture of two dimensions', function()
      for _, case in ipairs(pictures.cases.functional) do
         if case.picture == 'grey' then
            local flat = F[case.name](tensors.grey[1], unpack(case.arguments))
            assert.close(F[case.name](tensors.grey, unpack(case.arguments))[1], flat, 0)
         end
      end
   end)

   it('keeps a flat picture flat, down to one pixel and across several runs', function()
      for _, size in ipairs { { 1, 1 }, { 2, 600 }, { 33, 2 } } do
         local x = torch.ByteTensor(3, size[1], size[2]):fill(201)
         local bicubic = { interpolation = 'bicubic', fill = 201 }
         for _, result in ipairs {
            F.resize(x, { 40, 3 }, { interpolation = 'lanczos' }),
            F.rotate(x, 3, bicubic),
            F.affine(x, 0, { 1e300, 0 }, 1e-300, 90, bicubic),
            F.pad(x, 3, { paddingMode = 'reflect' }),
            F.adjustSharpness(x, 2),
            F.adjustContrast(x, 2),
            F.adjustHue(x, 0.2),
            F.autocontrast(x),
            F.equalize(x),
         } do
            assert.are.same({ 201, 201 }, { result:min(), result:max() })
         end
      end
   end)

   it('zooms to the pixel whose edge a position lies on', function()
      local row = torch.range(0, 39):byte():view(1, 40)
      for _, tenths in ipairs { 11, 12, 15, 30, 50 } do
         for _, shift in ipairs { 0, 0.5 } do
            local zoomed = F.affine(row, 0, { shift, 0 }, tenths / 10, 0)
            for i = 0, 39 do
               assert.are.equal(20 + math.floor((i - 19.5 - shift) * 10 / tenths), zoomed[1][i + 1])
            end
         end
      end
   end)

   it('moves every pixel of a wide picture', function()
      local x = torch.ByteTensor(2, 3, 600):random(0, 255)
      local moved = F.affine(x, 0, { -7, 1 }, 1, 0, { interpolation = 'bicubic' })
      assert.close(F.crop(x, 0, 8, 3, 600), moved, 0)
   end)

   it('crops, pads, flips and normalises floats and batches like bytes', function()
      local x, mean = tensors.small, { 0.1, 0.2, 0.3 }
      for _, change in ipairs {
         F.hflip,
         F.vflip,
         function(y) return F.centerCrop(y, { 30, 5 }) end,
         function(y) return F.pad(y, 2, { paddingMode = 'edge' }) end,
      } do
         assert.close(change(x):double(), change(x:double()), 0)
      end
      local expected = F.normalize(x, mean, 0.5)
      assert.close(expected, F.normalize(F.toTensor(x), mean, 0.5), 1e-6)
      assert.close(expected, F.normalize(x:repeatTensor(2, 1, 1, 1), mean, 0.5)[2], 1e-6)
   end)

   it('names what is wrong with a call', function()
      local x = tensors.small
      for _, case in ipairs {
         { 'resize', { x:float(), 8 }, 'takes a ByteTensor' },
         { 'resize', { x, 0 }, 'size must be' },
         { 'resize', { x, { 1e5, 1e5 } }, 'over the limit' },
         { 'resize', { x, { 4, 4 }, { maxSize = 9 } }, 'maxSize' },
         { 'resize', { x, 8, { interpolation = 'cubic' } }, '"bicubic"' },
         { 'resize', { x, 8, { filter = 1 } }, 'filter' },
         { 'crop', { x, 1, 1, 1e5, 1e5 }, 'over the limit' },
         { 'pad', { x, 1e5, { paddingMode = 'edge' } }, 'over the limit' },
         { 'pad', { x, 1, { fill = 256 } }, 'fill must be' },
         { 'rotate', { x, 0 / 0 }, 'angle' },
         { 'rotate', { x, 5, { fill = { 1, 2 } } }, '2 values for 3 channels' },
         { 'hflip', { 'photo.jpg' }, 'expected a tensor' },
         { 'invert', { torch.ByteTensor() }, 'height x width' },
         { 'adjustContrast', { x:narrow(1, 1, 2), 1 }, '1 or 3 channels' },
         { 'adjustHue', { x, 0.6 }, '-0.5 to 0.5' },
         { 'posterize', { x, 9 }, '0 to 8' },
         { 'normalize', { x, 0, 0 }, 'above 0' },
         { 'normalize', { x:long(), 0, 1 }, 'torch.LongTensor' },
      } do
         assert.raises(function() F[case[1]](unpack(case[2])) end, case[1] .. ':', case[3])
      end
   end)
end)
