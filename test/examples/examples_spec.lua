local eventsIn = require 'test.support.events'
local ranks = require 'test.support.ranks'
local shell = require 'test.support.shell'

local IMAGES, LABELS = 'train-images-idx3-ubyte', 'train-labels-idx1-ubyte'

local function idx(sizes, bytes)
   local header = string.char(0, 0, 8, #sizes)
   for _, size in ipairs(sizes) do
      header = header .. string.char(0, 0, math.floor(size / 256), size % 256)
   end
   return header .. bytes
end

local function gzipped(bytes)
   local folder = shell.folder { plain = bytes }
   local pipe = assert(io.popen('gzip <' .. folder .. '/plain'))
   local packed = pipe:read('*a')
   pipe:close()
   paths.rmall(folder, 'yes')
   return packed
end

-- A data set in which an image's class is the place of its one bright band.
local function dataSet()
   local files = {}
   for part, count in pairs { train = 129, t10k = 11 } do
      local images, labels = {}, {}
      for i = 1, count do
         local class = i % 10
         images[i] = ('\0'):rep(56 * class) .. ('\255'):rep(56) .. ('\0'):rep(728 - 56 * class)
         labels[i] = string.char(class)
      end
      files[part .. '-images-idx3-ubyte'] = idx({ count, 28, 28 }, table.concat(images))
      files[part .. '-labels-idx1-ubyte'] = idx({ count }, table.concat(labels))
   end
   return files
end

local function run(name, files, ...)
   return shell.th { paths.concat('examples', name .. '.lua'), files = files, ... }
end

describe('the examples', function()
   local out
   before_each(function() out = shell.folder() end)
   after_each(function() paths.rmall(out, 'yes') end)

   local function demo(files, ...)
      return run('fashion-mnist', files, '--data', '.', '--out', out, ...)
   end

   it('fashion-mnist learns, saves a model and a picture, and ends with its accuracy', function()
      local files = dataSet()
      files[IMAGES .. '.gz'], files[IMAGES] = gzipped(files[IMAGES]), nil
      files[LABELS] = gzipped(files[LABELS])
      local result = demo(files)
      assert.are.same({ 0, '' }, { result.status, result.err })
      assert.matches('\ntest accuracy: %d+%.%d%%\n$', result.out)
      local first, second = result.out:match('loss (%S+) | %d+ images/s.*loss (%S+)')
      assert.is_true(tonumber(second) < tonumber(first))
      assert.are.equal(3, image.load(out .. '/fashion-mnist.png'):size(1))
      assert.are.equal(800, image.load(out .. '/fashion-mnist-loss.png'):size(3))
      local steps = eventsIn(out .. '/runs/fashion-mnist').steps
      assert.are.same({ { 3, 6 }, { 6 } }, { steps.parameters, steps['test/guesses'] })
      local net = torch.load(out .. '/fashion-mnist.t7')
      assert.are.equal(0, net:get(1).output:nElement())
      assert.close({ 2, 10 }, net:forward(torch.FloatTensor(2, 1, 28, 28):zero()):size())
   end)

   it('fashion-mnist trains the same model with --autograd, and without protobuf', function()
      local LACKING = [[
         local search = package.searchpath
         function package.searchpath(name, path) return search((name:gsub('THProto', '')), path) end
      ]]
      local function trained() return (torch.load(out .. '/fashion-mnist.t7'):getParameters()) end
      local script = paths.concat('examples/fashion-mnist.lua')
      local result =
         shell.th { '-e', LACKING, script, '--data', '.', '--out', out, files = dataSet() }
      assert.matches('^there is no log[^\n]*libprotobuf%-dev[^\n]*\n$', result.err)
      assert.is_false(paths.dirp(out .. '/runs'))
      local plain = trained()
      assert.are.equal('', demo(dataSet(), '--autograd').err)
      assert.is_true((plain - trained()):abs():max() < 1e-4)
   end)

   local withMpi = ranks.available and it or pending

   withMpi('fashion-mnist learns on two ranks, of which one prints and saves', function()
      local script = paths.concat('examples/fashion-mnist.lua')
      local result = ranks.th(2, { script, '--data', '.', '--out', out, files = dataSet() })
      assert.are.same({ 0, '' }, { result.status, result.err })
      assert.are.equal(1, select(2, result.out:gsub('nn.Sequential', '')))
      local first, second = result.out:match('loss (%S+) | %d+ images/s.*loss (%S+)')
      assert.is_true(tonumber(second) < tonumber(first))
      assert.are.equal('nn.Sequential', torch.type(torch.load(out .. '/fashion-mnist.t7')))
   end)

   withMpi('tensor-parallel-mlp reaches the weights of one process on two and three', function()
      local script, weights = paths.concat('examples/tensor-parallel-mlp.lua'), {}
      local SAME = [[
         local step = require('optim').Adam.step
         function optim.Adam:step()
            step(self)
            local wholeBias = self.paramGroups[1].params[4]
            require('test.ranks.check').identical(wholeBias:toLocal())
         end
      ]]
      for count = 1, 3 do
         local file = out .. '/weights.t7'
         local result = ranks.th(count, { '-e', SAME, script, '--steps', '10', '--out', file })
         assert.matches('^step 10 | loss 0%.%d+\n$', result.out .. result.err)
         weights[count] = torch.load(file)
         assert.close(weights[1], weights[count], 1e-10)
      end
   end)

   it('fashion-mnist names a data file that is missing, cut or wrong', function()
      local good = dataSet()
      local packed = gzipped(good[IMAGES])
      for _, case in ipairs {
         { IMAGES, nil, 'no such file' },
         { IMAGES, good[IMAGES]:sub(1, -2), 'bytes of data' },
         { IMAGES, packed:sub(1, -3), 'cut short' },
         { IMAGES, packed:sub(1, -9) .. 'checksum', 'damaged' },
         { IMAGES, '', 'not an IDX file' },
         { IMAGES, good[LABELS], 'not an IDX file' },
         { IMAGES, idx({ 0, 28, 28 }, ''), 'empty' },
         { IMAGES, idx({ 1, 2, 2 }, 'abcd'), '2x2 images' },
         { LABELS, idx({ 2 }, '\1\2'), '2 labels for 129 images' },
         { LABELS, idx({ 129 }, ('\10'):rep(129)), 'label 10' },
      } do
         local files = dataSet()
         files[case[1]] = case[2]
         local result = demo(files)
         assert.are.equal(1, result.status)
         assert.matches(case[1], result.err, 1, true)
         assert.matches(case[3], result.err, 1, true)
      end
   end)

   it('char-lstm learns a text and continues it', function()
      local flags = '--steps 150 --batch 8 --length 8 --units 16 --sample 14 --temperature 0.05'
      local result =
         run('char-lstm', { text = ('déjà vu '):rep(20) }, 'text', unpack(flags:split(' ')))
      assert.are.equal('', result.err)
      assert.matches('loss [%d.]+\ndéjà vu déjà v\n$', result.out)
   end)

   it('char-lstm names a text that is missing or too short', function()
      assert.matches('absent.txt', run('char-lstm', {}, 'absent.txt').err)
      assert.matches(
         'brief.txt: needs more',
         run('char-lstm', { ['brief.txt'] = 'hi' }, 'brief.txt').err
      )
   end)

   it('dcgan draws a grid of samples', function()
      local result = run('dcgan', dataSet(), '--data', '.', '--out', out, '--epochs', '1')
      assert.are.equal('', result.err)
      assert.matches('critic %d+%.%d+ | generator %d+%.%d+', result.out)
      assert.are.same({ 3 }, eventsIn(out .. '/runs/dcgan').steps.samples)
      assert.close({ 1, 240, 240 }, image.load(out .. '/dcgan.png'):size())
   end)
end)
