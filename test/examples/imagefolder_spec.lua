local eventsIn = require 'test.support.events'
local ranks = require 'test.support.ranks'
local shell = require 'test.support.shell'

local SCRIPT = paths.concat('examples/train-imagefolder.lua')

-- Pictures whose class is the direction of their stripes. One is named like the training set.
local function stripes(count, prefix)
   local files = {}
   for i = 1, count do
      local x = torch.ByteTensor(3, 40, 40):random(0, 40)
      x:view(3, 5, 8, 40):narrow(3, 1, 4):add(200)
      local class = i % 2 == 0 and 'across' or 'train'
      local jpeg = image.compressJPG(class == 'train' and x:transpose(2, 3) or x)
      files[('%s%s/%d.jpg'):format(prefix or '', class, i)] = jpeg:storage():string()
   end
   return files
end

describe('train-imagefolder.lua', function()
   local root
   after_each(function() paths.rmall(root, 'yes') end)

   -- `prelude` runs before the script.
   local function train(out, flags, prelude, count)
      local line = ('--size 32 --batch 8 --out %s/%s %s'):format(root, out, flags)
      local run = { '-e', prelude or '', SCRIPT, root .. '/photos', unpack(line:split(' ')) }
      return count and ranks.th(count, run) or shell.th(run)
   end

   it('resumes after kills to the very weights of an unbroken run', function()
      root = shell.folder(stripes(18, 'photos/'))
      local flags = '--epochs 2 --mix'
      assert.are.equal('', train('whole', flags .. ' --workers 0').err)

      -- The kill comes in the middle of writing the checkpoint after this many.
      local KILL = [[
         local save, left = torch.save, %d
         function torch.save(path, state)
            if left == 0 then
               state.last = torch.setmetatable({}, torch.class('Killer').__typename)
               function Killer.write() os.execute('kill -9 $PPID') end
            end
            left = left - 1
            return save(path, state)
         end
      ]]
      for saves, expected in ipairs { 'pictures to train', 'after epoch 0 and 1 batches' } do
         local result = train('broken', flags .. ' --every 0', KILL:format(saves))
         assert.are.equal(137, result.status)
         assert.matches(expected, result.out)
      end
      assert.matches('after epoch 1 and 0 batches', train('broken', flags).out)
      local whole, broken =
         torch.load(root .. '/whole/checkpoint.t7'), torch.load(root .. '/broken/checkpoint.t7')
      assert.are.same(whole.progress, broken.progress)
      for name, tensor in pairs(whole.model) do
         assert.is_true(tensor:equal(broken.model[name]), name)
      end
      assert.are.equal(
         'checkpoint.t7\nlogs\nmodel.safetensors',
         sys.execute('ls -A ' .. root .. '/broken')
      )
      local steps = eventsIn(root .. '/broken/logs').steps
      assert.are.same({ 1, 2, 3, 4 }, steps['training/loss'])
      assert.are.same({ 2, 4 }, steps['validation/accuracy'])
      assert.matches('--epochs 2, not 3', train('broken', '--epochs 3 --mix').err, 1, true)
   end)

   local withMpi = ranks.available and it or pending

   withMpi('goes on with three ranks from where one of two was killed', function()
      root = shell.folder(stripes(18, 'photos/'))
      local flags = '--epochs 1 --workers 0'
      local KILL = [[
         require 'optim'
         local step, steps = optim.AdamW.zeroGrad, 0
         function optim.AdamW.zeroGrad(...)
            steps = steps + 1
            if steps == 2 then torch.distributed.barrier() end -- which follows the checkpoint
            if steps == 2 and torch.distributed.rank() == 1 then os.execute('kill -9 $PPID') end
            return step(...)
         end
      ]]
      assert.matches('rank 1 .*signal 9', train('run', flags .. ' --every 0', KILL, 2).err)

      -- The third rank can read none of its pictures.
      local result = train(
         'run',
         flags,
         [[
         require 'vision'
         if torch.distributed.rank() == 2 then
            function vision.datasets.Subset.get() error('unreadable') end
            vision.datasets.Subset.getInto = false
         end
      ]],
         3
      )
      assert.are.equal(0, result.status, result.err)
      assert.matches('unreadable', result.err)
      assert.matches('^2 classes[^\n]*\nresuming after epoch 0 and 1 batches\n 2/2', result.out)
      assert.are.equal(1, select(2, result.out:gsub('best accuracy', '')))
      assert.are.equal(2, torch.load(root .. '/run/checkpoint.t7').optimizer.state[1].step)
   end)

   it('fine-tunes to other classes, validates on val/ and skips a bad file', function()
      local files =
         require('pl.tablex').union(stripes(15, 'photos/train/'), stripes(1, 'photos/val/'))
      files['photos/train/train/bad.jpg'] = 'no picture'
      root = shell.folder(files)
      local weights = vision.models.resnet18 { numClasses = 5 }:stateDict()
      torch.safetensors.save(root .. '/start.safetensors', weights)
      local result = train('run', '--epochs 1 --pretrained ' .. root .. '/start.safetensors')
      assert.matches('^[^\n]*train/bad.jpg[^\n]*skipped%)\n$', result.err)
      assert.matches('2 classes, 16 pictures to train on and 1 to validate on', result.out)
      local tuned, metadata = torch.safetensors.load(root .. '/run/model.safetensors')
      assert.are.same({ model = 'resnet18', size = '32', classes = '["across","train"]' }, metadata)
      assert.close({ 2, 512 }, tuned['fc.weight']:size())
      local change = (tuned['conv1.weight'] - weights['conv1.weight']):abs():max()
      assert.is_true(change > 0 and change < 1e-3)

      -- classify.lua agrees with the validation, also on weights that lack their size.
      local photo, best = root .. '/photos/val/train/1.jpg', root .. '/run/model.safetensors'
      local model = vision.models.resnet18 { pretrained = best }
      model:evaluate()
      local batch = vision.transforms.swinEval(32)(image.load(photo, 3, 'byte')):view(1, 3, 32, 32)
      local chance = nn.functional.softmax(model:forward(batch)[1], { dim = 1 })[1]
      for _ = 1, 2 do
         local said = shell.th { paths.concat('examples/classify.lua'), photo, '--weights', best }
         assert.matches(('%.1f%%  across\n'):format(100 * chance), said.out, 1, true)
         metadata.size = nil
         torch.safetensors.save(best, tuned, { metadata = metadata })
      end
   end)
end)
