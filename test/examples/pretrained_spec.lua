local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local function run(name, ...) return shell.th { paths.concat('examples', name .. '.lua'), ... } end

describe('the examples of modern models', function()
   local folder
   before_each(function() folder = shell.folder() end)
   after_each(function() paths.rmall(folder, 'yes') end)

   -- A model for which the second class is three times as likely as the first, whatever it sees.
   local function saveModel(classes, config)
      local state = vision.models.resnet18({ numClasses = classes }):stateDict()
      state['fc.weight']:zero()
      state['fc.bias']:fill(-100):narrow(1, 1, 2):copy(torch.Tensor { 0, math.log(3) })
      torch.safetensors.save(folder .. '/model.safetensors', state)
      utils.writefile(folder .. '/config.json', config)
      image.save(folder .. '/photo.png', torch.rand(1, 30, 40))
   end

   local function classify(weights, ...)
      local script, photo = paths.concat('examples/classify.lua'), folder .. '/photo.png'
      local env = 'HF_HUB_OFFLINE=1 HF_HUB_CACHE="$PWD" XDG_CACHE_HOME="$PWD"'
      return shell.th { env = env, script, photo, '--top', '2', '--weights', weights, ... }
   end

   it("classify takes the model and its classes from the weights' config.json", function()
      saveModel(
         2,
         [[{"architecture": "resnet18", "label_names": ["cat", "n2"],
         "label_descriptions": {"n2": "dog"}, "pretrained_cfg": {"tag": "a1_in1k",
         "input_size": [3, 32, 32], "mean": [0.5, 0.5, 0.5], "std": [1, 1, 1]}}]]
      )
      assert.are.same(
         { out = ' 75.0%  dog\n 25.0%  cat\n', err = '', status = 0 },
         classify(folder)
      )
   end)

   it('classify gives no names that are not known to be those of the model', function()
      saveModel(1000, '{"id2label": {"0": "cat", "1": "dog"}}')
      local other = folder .. '/other.safetensors'
      assert(os.rename(folder .. '/model.safetensors', other))
      local result = classify(other, '--model', 'resnet18', '--size', '32')
      assert.are.equal(' 75.0%  class 2\n 25.0%  class 1\n', result.out)
      assert.matches('does not name its classes', result.err)
      result = classify(other, '--model', 'resnet18', '--size', '32', '--labels', folder)
      assert.matches('has 1000 classes, but there are names for 2', result.err)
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
