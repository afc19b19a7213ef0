local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local function run(name, ...) return shell.th { paths.concat('examples', name .. '.lua'), ... } end

describe('the examples of modern models', function()
   local folder
   before_each(function() folder = shell.folder() end)
   after_each(function() paths.rmall(folder, 'yes') end)

   it('classify names the likeliest classes', function()
      local state = vision.models.resnet18({ numClasses = 2 }):stateDict()
      state['fc.weight']:zero()
      state['fc.bias']:copy(torch.Tensor { 0, math.log(3) })
      torch.safetensors.save(folder .. '/model.safetensors', state)
      utils.writefile(folder .. '/config.json', '{"id2label": {"0": "cat", "1": "dog"}}')
      image.save(folder .. '/photo.png', torch.rand(1, 30, 40))
      local result = run(
         'classify',
         folder .. '/photo.png',
         '--model',
         'resnet18',
         '--weights',
         folder,
         '--labels',
         folder
      )
      assert.are.same({ out = ' 75.0%  dog\n 25.0%  cat\n', err = '', status = 0 }, result)
   end)

   it('super-resolution learns to beat bicubic enlargement, and writes the picture', function()
      local picture, out = folder .. '/blocks.png', folder .. '/large.png'
      image.save(picture, image.scale(torch.rand(3, 8, 10), 40, 32, 'simple'))
      local result =
         run('super-resolution', picture, '--train', folder, '--steps', '30', '--out', out)
      assert.are.equal('', result.err)
      assert.is_true(tonumber(result.out:match('.*([-+][%d.]+) dB')) > 0.1)
      assert.close({ 3, 64, 80 }, image.load(out):size())
      assert.matches(
         'no picture of at least 48x48',
         run('super-resolution', picture, '--factor', '3').err
      )
   end)
end)
