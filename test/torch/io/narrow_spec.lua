-- Half and bfloat16 tensors, wherever tensors are stored or sent.
local hasHdf5, hdf5 = pcall(require, 'hdf5')
local helpers = require 'test.torch.io.helpers'

describe('a .t7 file that is kept', function()
   for _, mode in ipairs { 'binary', 'ascii' } do
      it('gives its 16-bit tensors in the mode ' .. mode, function()
         local kept = torch.load(('test/torch/io/fixtures/narrow-%s.t7'):format(mode), mode)
         assert.are.equal('torch.BFloat16Tensor', kept.x:type())
         assert.are.same(
            { { 1.5, -2 ^ -133, 1 / 0 }, { 255 * 2 ^ 120, 0, -1 / 128 } },
            kept.x:totable()
         )
         assert.is_true(kept.column:isSetTo(kept.x:select(2, 1)))
         assert.is_true(kept.half:equal(torch.HalfTensor { 1.5, 2 ^ -24, -65504 }))
      end)
   end
end)

for _, name in ipairs { 'Half', 'BFloat16' } do
   local typeName = ('torch.%sTensor'):format(name)

   describe('a ' .. typeName, function()
      local folder, x
      before_each(function()
         folder, x = helpers.newFolder(), torch.randn(4, 3):type(typeName)
      end)
      after_each(function() helpers.removeFolder(folder) end)

      local function assertSame(expected, actual)
         assert.are.equal(typeName, actual:type())
         assert.is_true(expected:equal(actual))
      end

      it('keeps every number in a .t7 file', function()
         local all = torch[name .. 'Tensor'](65536)
         for bits = 0, 65535 do
            all:data()[bits] = bits
         end
         all = all[all:eq(all)]
         for _, mode in ipairs { 'binary', 'ascii' } do
            local copy = torch.deserialize(torch.serialize(all, mode), mode)
            assert.are.equal(typeName, copy:type())
            assert.is_true(torch.serialize(all) == torch.serialize(copy))
         end
      end)

      it('is read from a mapped file', function()
         local Storage = torch[name .. 'Storage']
         x.new(Storage(folder .. '/x', true, 12)):copy(x)
         assertSame(x:view(-1), x.new(Storage(folder .. '/x')))
      end)

      it('goes to a thread and back, and into tds', function()
         local pool, result = require('threads').Threads(1), nil
         pool:addjob(function(y) return -y end, function(y) result = y end, x)
         pool:terminate()
         assertSame(-x, result)
         local hash = require('tds').Hash { x = x }
         assertSame(x, hash.x)
         assertSame(x, torch.deserialize(torch.serialize(hash)).x)
      end)

      it("is collated by a loader's workers", function()
         local rows = x
         local dataset = { size = function() return 4 end, get = function(_, i) return rows[i] end }
         assertSame(x, torch.DataLoader(dataset, { batchSize = 4, numWorkers = 1 }):iter()())
      end)

      local withHdf5 = hasHdf5 and it or pending
      withHdf5('keeps its values in an HDF5 file', function()
         local file = hdf5.open(folder .. '/x.h5', 'w')
         file:append('x', x)
         file:append('x', x)
         assert.is_true(file:read('x'):all():equal(torch.cat(x, x, 1):float()))
         file:close()
      end)

      it('is an image', function()
         local image = require 'image'
         local picture = torch.rand(3, 8, 6):type(typeName)
         for _, change in ipairs {
            function(y) return image.scale(y, 9, 5) end,
            function(y) return image.rotate(y, 0.3, 'bilinear') end,
            function(y) return image.convolve(y, torch.ones(2, 2):div(4):typeAs(y)) end,
            image.rgb2hsv,
            image.hflip,
            function(y) return require('vision').transforms.Normalize(0.5, 2)(y) end,
         } do
            assert.are.equal(typeName, change(picture):type())
            assert.close(change(picture:float()), change(picture):float(), 0.01)
         end
         image.save(folder .. '/x.png', picture)
         local loaded = image.load(folder .. '/x.png', 3, typeName)
         assertSame(image.load(folder .. '/x.png', 3, 'double'):type(typeName), loaded)
         assert.close(picture:float(), loaded:float(), 0.01)
      end)

      it('is mixed in batches', function()
         local mixUp = require('vision').transforms.MixUp { numClasses = 2 }
         local images, labels =
            mixUp(torch.ones(2, 3, 4, 4):type(typeName), torch.LongTensor { 1, 2 })
         assert.are.same({ typeName, typeName }, { images:type(), labels:type() })
         assert.close(2, labels:sum(), 0.01)
      end)
   end)
end
