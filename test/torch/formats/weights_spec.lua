local json = require 'cjson'
local pickles = require 'test.support.pickles'
local shell = require 'test.support.shell'
local tiny = require 'test.support.transformers'
local transformers = require 'transformers'
local utils = require 'pl.utils'
local world = require 'test.torch.hub.world'
require 'vision'

local BIN = 'pytorch_model.bin'

local function one(value) return torch.FloatTensor { value } end

describe("weights in PyTorch's files", function()
   local folder, path
   before_each(function()
      folder = shell.folder()
      path = folder .. '/' .. BIN
   end)
   after_each(function() paths.rmall(folder, 'yes') end)

   local function weights(...) return require('torch.hub').weights(...) end

   it('are found inside a checkpoint', function()
      local state = { a = one(1), b = one(2) }
      for _, checkpoint in ipairs {
         state,
         { a = state.a, b = state.b, extra = { c = one(3) } },
         { model = state, ema = { a = one(3), b = one(4) } },
         { net = state, loss = one(3), optimizer = { state = { first = state } } },
      } do
         pickles.save(path, checkpoint)
         local found = weights(path)
         assert.are.same({ 1, 2, 2 }, { found.a[1], found.b[1], require('pl.tablex').size(found) })
      end
   end)

   it('are not guessed', function()
      pickles.save(path, { student = { a = one(1) }, teacher = { a = one(2) } })
      assert.raises(function() weights(folder) end, path, 'student, teacher')
      pickles.save(path, one(1))
      assert.raises(function() weights(folder) end, path, 'no state dict')
      utils.writefile(path, 'version https://git-lfs.github.com/spec/v1')
      assert.raises(function() weights(folder) end, path, 'git lfs pull')
   end)

   it('give way to safetensors', function()
      pickles.save(path, { a = one(1) })
      torch.safetensors.save(folder .. '/model.safetensors', { a = one(2) })
      assert.are.equal(2, weights(folder).a[1])
   end)

   it('are read in slices, whatever their strides, packing and layout', function()
      local grid = torch.range(1, 20):float():view(5, 4)
      local given = { rows = grid:narrow(1, 2, 4), columns = grid:t(), wide = grid[2]:expand(4, 4) }
      for _, deflates in ipairs { false, true } do
         pickles.save(path, given, deflates)
         local entries = weights(folder, { lazy = true })
         for name, x in pairs(given) do
            assert.are.same({ name, 'F32' }, { entries[name].name, entries[name].code })
            entries[name]:read(2, 2):zero()
            assert.close(x:narrow(1, 2, 3), entries[name]:read(2, 3), 0)
            assert.close(x, entries[name]:read(), 0)
         end
         assert.raises(function() entries.rows:read(4, 2) end, 'has no 2 slices')
         entries.rows:close()
         assert.raises(function() entries.rows:read() end, 'closed')
      end
      local older = 'test/torch/formats/fixtures/older.pt'
      assert.close(
         torch.load(older).model['0.weight'],
         weights(older, { lazy = true })['0.weight']:read(),
         0
      )
   end)

   it('are checked when their slices are read in order', function()
      local bytes = pickles.save(path, { x = torch.FloatTensor { 1.5, 0 } })
      utils.writefile(path, bytes:gsub('%z%z\192%?', '\0\0\192\64'), true)
      local entry = weights(path, { lazy = true }).x
      entry:read(1, 1)
      assert.raises(function() entry:read(2, 1) end, 'damaged')
   end)

   it('serve `pretrained`, also from inside DataParallel', function()
      local classifier = require 'vision.internal.classifier'
      local function make(classes) return nn.ModuleDict { fc = nn.Linear(2, classes) } end
      local weight, bias = torch.randn(3, 2):float(), torch.randn(3):float()
      for _, prefix in ipairs { '', 'module.', 'module._orig_mod.' } do
         pickles.save(
            path,
            { state_dict = { [prefix .. 'fc.weight'] = weight, [prefix .. 'fc.bias'] = bias } }
         )
         local model = classifier.build('net', { pretrained = path }, 'fc', make)
         assert.close(weight, model:stateDict()['fc.weight'], 0)
      end
   end)

   it('serve transformers.load, sharded or not, and loadAdapter', function()
      local model, input = tiny.model('llama'), tiny.input('llama')
      local function convert(from, write)
         local tensors = torch.safetensors.load(folder .. from)
         os.remove(folder .. from)
         return write(tensors) and tensors
      end
      local function check(loaded)
         assert.close(tiny.output(model, input), tiny.output(loaded, input), 0)
      end
      model:save(folder)
      local state = convert(
         '/model.safetensors',
         function(tensors) return pickles.save(path, tensors) end
      )
      check(transformers.load(folder))

      os.remove(path)
      local shards, shardOf = { ['1.bin'] = {}, ['2.bin'] = {} }, {}
      for key, x in pairs(state) do
         shardOf[key] = key:find('mlp') and '1.bin' or '2.bin'
         shards[shardOf[key]][key] = x
      end
      for name, tensors in pairs(shards) do
         pickles.save(folder .. '/' .. name, tensors)
      end
      utils.writefile(path .. '.index.json', json.encode { weight_map = shardOf })
      check(transformers.load(folder))

      model:addAdapter()
      for key, x in model:namedParameters() do
         if key:find('lora_B') then x:detach():fill(0.1) end
      end
      model:saveAdapter(folder .. '/lora')
      convert(
         '/lora/adapter_model.safetensors',
         function(tensors) return pickles.save(folder .. '/lora/adapter_model.bin', tensors) end
      )
      check(transformers.load(folder):loadAdapter(folder .. '/lora'))
   end)
end)

describe('a model on the hub that has only ' .. BIN, function()
   world.surround(lazy_setup, lazy_teardown, before_each, after_each)

   it('is fetched once, and then serves offline', function()
      local bytes = pickles.save(world.root .. '/made', { x = one(7) })
      world.server:publish(world.OLD, { [BIN] = bytes })
      assert.are.equal(7, world.run().weights('me/net', { lazy = true }).x:read()[1])
      world.server:meddle()
      assert.are.equal(7, world.run().weights('me/net').x[1])
      assert.are.equal(0, #world.server:requests('GET'))
      world.set('HF_HUB_OFFLINE', '1')
      assert.are.equal(7, world.run().weights('me/net').x[1])
   end)
end)
