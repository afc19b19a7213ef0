local json = require 'cjson'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local GPT2, Tokenizer = require 'examples.gpt2', require 'examples.bpe'

local function run(name, ...) return shell.th { paths.concat('examples', name .. '.lua'), ... } end

local CONFIG = { n_layer = 2, n_embd = 8, n_head = 2, n_positions = 12, eos_token_id = 4 }
local VOCABULARY = { a = 0, b = 1, ['Ġ'] = 2, ab = 3, ['<|endoftext|>'] = 4 }

local function tinyWeights()
   local weights = { ['wte.weight'] = torch.randn(5, 8), ['wpe.weight'] = torch.randn(12, 8) }
   local function add(name, ...)
      local weight = torch.randn(...)
      weights[name .. '.weight'], weights[name .. '.bias'] =
         weight, torch.randn(weight:size(weight:dim()))
   end
   for _, layer in ipairs { 'transformer.h.0.', 'transformer.h.1.' } do
      add(layer .. 'ln_1', 8)
      add(layer .. 'attn.c_attn', 8, 24)
      add(layer .. 'attn.c_proj', 8, 8)
      add(layer .. 'ln_2', 8)
      add(layer .. 'mlp.c_fc', 8, 32)
      add(layer .. 'mlp.c_proj', 32, 8)
   end
   add('ln_f', 8)
   return weights
end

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

   it("GPT-2's cache gives the same scores however the text is cut up", function()
      local model = GPT2.new(CONFIG, tinyWeights())
      local whole = model:read { 1, 4, 2, 3, 3, 1 }
      model.length = 0
      model:read { 1, 4 }
      model:read { 2, 3, 3 }
      assert.close(whole, model:read { 1 }, 1e-4)
      assert.raises(function() model:read { 1, 1, 1, 1, 1, 1, 1 } end, 'up to 12 tokens')
   end)

   it('the tokenizer merges by rank, and only within a word', function()
      local tokens, vocabulary =
         ("a b Ġ ab ba Ġab Ã © Ã© aÃ© 1 a1 ' s 's Ċ"):split(' '), {}
      for id, token in ipairs(tokens) do
         vocabulary[token] = id - 1
      end
      local tokenizer =
         Tokenizer.new(vocabulary, "#version: 0.2\na 1\nÃ ©\na Ã©\na b\nb a\nĠ ab\n' s\n")
      local pieces = {}
      for i, id in ipairs(tokenizer:encode("bab  ab's\naéa1")) do
         pieces[i] = tokenizer:decode(id)
      end
      assert.are.same({ 'b', 'ab', ' ', ' ab', "'s", '\n', 'aé', 'a', '1' }, pieces)
      assert.raises(function() tokenizer:encode('a\255') end, 'not UTF-8')
   end)

   it('generate writes the likeliest token until the context is full', function()
      local weights = tinyWeights()
      weights['ln_f.weight']:zero()
      weights['wte.weight'][4]:copy(weights['ln_f.bias']):mul(100)
      torch.safetensors.save(folder .. '/model.safetensors', weights)
      utils.writefile(folder .. '/config.json', json.encode(CONFIG))
      utils.writefile(folder .. '/vocab.json', json.encode(VOCABULARY))
      utils.writefile(folder .. '/merges.txt', 'a b\n')
      local expected = { out = 'b a' .. ('ab'):rep(10) .. '\n', err = '', status = 0 }
      assert.are.same(expected, run('generate', 'b a', '--model', folder))
      assert.are.same(expected, run('generate', 'b a', '--model', folder, '--temperature', '0.5'))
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
