local cjson = require 'cjson'
local safetensors = require 'torch.safetensors'
local tablex = require 'pl.tablex'
local tiny = require 'test.support.transformers'
local tokenizers = require 'test.support.tokenizers'
local transformers = require 'transformers'
local utils = require 'pl.utils'

local function inFolder(name, body)
   it(name, function() tiny.inFolder(body) end)
end

local function writeJson(path, value)
   assert(paths.mkdir(paths.dirname(path)))
   assert(utils.writefile(path, cjson.encode(value)))
end

local function changeConfig(folder, changes)
   local path = folder .. '/config.json'
   writeJson(path, tablex.update(cjson.decode(utils.readfile(path)), changes))
end

local function changeWeights(folder, change)
   local path = folder .. '/model.safetensors'
   local tensors = safetensors.load(path)
   safetensors.save(path, change(tensors) or tensors)
end

local function assertSame(family, expected, actual, tolerance)
   local input = tiny.input(family)
   assert.close(
      tiny.output(expected, input):float(),
      tiny.output(actual, input):float(),
      tolerance or 0
   )
end

describe('a saved model', function()
   for family in tablex.sort(tiny.CONFIGS) do
      inFolder('comes back as it was: ' .. family, function(folder)
         local isLanguage = family == 'llama' or family == 'qwen2' or family == 'gpt2'
         for _, options in ipairs {
            { head = 'none' },
            isLanguage and {} or { labels = { 'a"\n', 'é', 'c' } },
         } do
            local model = tiny.model(family, options)
            model:save(folder .. '/new/model')
            local state, loaded = torch.getRNGState(), transformers.load(folder .. '/new/model')
            assert.close(state, torch.getRNGState())
            assertSame(family, model, loaded)
            assert.are.same(
               { model.head, model.labels, false },
               { loaded.head, loaded.labels, loaded.train }
            )
         end
      end)
   end

   inFolder('keeps the nulls in a list of its settings', function(folder)
      local windows = { cjson.null, 4, cjson.null, 8 }
      tiny.model('gpt2'):save(folder)
      changeConfig(folder, { windows = windows })
      transformers.load(folder):save(folder)
      assert.are.same(windows, cjson.decode(utils.readfile(folder .. '/config.json')).windows)
   end)

   inFolder("has Hugging Face's keys and layout", function(folder)
      tiny.model('gpt2'):save(folder)
      local tensors = safetensors.load(folder .. '/model.safetensors')
      assert.are.same({ 16, 48 }, tensors['transformer.h.1.attn.c_attn.weight']:size():totable())
      assert.is_nil(tensors['lm_head.weight'])
      tiny.model('bert'):save(folder)
      assert.truthy(
         safetensors.load(folder .. '/model.safetensors')['encoder.layer.1.output.dense.bias']
      )
   end)

   inFolder('keeps its precision, unless it is to be trained', function(folder)
      tiny.model('llama'):bfloat16():save(folder)
      local model = transformers.load(folder)
      assert.are.equal('torch.BFloat16Tensor', model.lm_head.weight:type())
      assert.are.equal('torch.FloatTensor', model:requireGrad().lm_head.weight:type())
      assert.are.equal(model.lm_head.weight, model.model.embed_tokens.weight)
      assert.are.equal(
         'torch.BFloat16Tensor',
         transformers.load(folder, { weights = 'bfloat16' }):requireGrad():type()
      )
   end)

   inFolder('takes no memory for gradients', function(folder)
      tiny.model('llama', nil, { vocab_size = 2 ^ 16 }):save(folder)
      local function live()
         local stats = require('ffi').new 'THMemoryStats'
         collectgarbage()
         collectgarbage()
         require('torch.internal.TH').C.TH_memoryStats(0, stats)
         return tonumber(stats.liveBytes)
      end
      local before, model = live(), transformers.load(folder)
      assert.is_true(live() - before < 1.2 * 4 * model.lm_head.weight:nElement())
   end)

   inFolder('is quantised as it is read, a piece at a time', function(folder)
      for _, family in ipairs { 'qwen2', 'gpt2', 'bert', 'vit' } do
         local model = tiny.model(family, nil, { vocab_size = 20001 })
         model:save(folder)
         assertSame(family, model, transformers.load(folder, { weights = 'int8' }), 0.1)
         local small = transformers.load(folder, { weights = 'int4' })
         assert.are.same({}, (small:findModules 'nn.Linear'))
         assert.are.equal(4, small:findModules('nn.QuantizedLinear')[1].bits)
         assert.raises(function() small:requireGrad() end, 'cannot be trained')
         small:save(folder .. '/whole')
         assertSame(family, small, transformers.load(folder .. '/whole'), 0.1)
      end
      tiny.model('llama', nil, { vocab_size = 20001 }):save(folder)
      local model, whole =
         transformers.load(folder, { weights = 'int4' }), transformers.load(folder)
      assert.are.equal(model.lm_head.codes, model.model.embed_tokens.codes)
      assert.close(torch.ops.quantize(whole.lm_head.weight, 8), model.lm_head.codes, 0)
   end)

   inFolder(
      'may be in shards, under old names, and beside tensors that nothing reads',
      function(folder)
         local model, shards, index = tiny.model 'bert', { {}, {} }, {}
         model:save(folder)
         for key, x in pairs(safetensors.load(folder .. '/model.safetensors')) do
            key = 'bert.' .. key:gsub('Norm.weight', 'Norm.gamma'):gsub('Norm.bias', 'Norm.beta')
            shards[#key % 2 + 1][key], index[key] = x, #key % 2 + 1 .. '.safetensors'
         end
         shards[1]['cls.predictions.bias'], shards[1]['bert.embeddings.position_ids'] =
            torch.ones(3), torch.ones(3)
         for i, shard in ipairs(shards) do
            safetensors.save(('%s/%d.safetensors'):format(folder, i), shard)
         end
         os.remove(folder .. '/model.safetensors')
         writeJson(folder .. '/model.safetensors.index.json', { weight_map = index })
         changeConfig(folder, { architectures = { 'BertForMaskedLM' } })
         assertSame('bert', model, transformers.load(folder))
      end
   )

   inFolder(
      'has a head of its own if the file has, whatever the configuration says',
      function(folder)
         local model = tiny.model('llama', nil, { tie_word_embeddings = false })
         model:save(folder)
         changeConfig(folder, { tie_word_embeddings = true })
         assertSame('llama', model, transformers.load(folder))
      end
   )

   inFolder('gets a new head only when one is asked for', function(folder)
      local model = tiny.model('distilbert', { labels = 3 })
      model:save(folder)
      local other = transformers.load(folder, { labels = { 'no', 'yes' } })
      assert.are.same({ 2, 16 }, other.classifier.weight:size():totable())
      assert.close(model.pre_classifier.weight, other.pre_classifier.weight)
      assertSame('distilbert', model, transformers.load(folder, { labels = { 'a', 'b', 'c' } }))
      assert.is_not.close(
         model.classifier.weight,
         transformers.load(folder, { head = 'token' }).classifier.weight
      )
      changeWeights(folder, function(tensors) tensors['classifier.bias'] = nil end)
      assert.raises(function() transformers.load(folder) end, 'lack classifier.bias')
      assert.raises(
         function() transformers.load(folder, { head = 'language' }) end,
         'none, sequence, token'
      )
   end)

   inFolder('that is not understood is refused by name', function(folder)
      for _, case in ipairs {
         { { model_type = 't5' }, 'model_type', 't5' },
         { { architectures = { 'LlamaForQuestionAnswering' } }, 'LlamaForQuestionAnswering' },
         { { rope_scaling = { rope_type = 'yarn' } }, 'rope_type', 'yarn' },
         { { hidden_act = 'mish' }, 'hidden_act', 'mish' },
         { { use_sliding_window = true }, 'use_sliding_window' },
         { { quantization_config = { bits = 4 } }, 'another library' },
         { { num_hidden_layers = 1 }, 'no place for model.layers.1.' },
         { { num_hidden_layers = 3 }, 'lack model.layers.2.' },
         { { num_hidden_layers = 1e9 }, 'from 1 to 1024' },
         { { vocab_size = 2 ^ 26 }, 'is 80x16, but config.json makes it 67108864x16' },
         { { num_attention_heads = 6 }, 'cannot share' },
         { { hidden_size = cjson.null }, 'lacks hidden_size' },
      } do
         tiny.model('llama'):save(folder)
         changeConfig(folder, case[1])
         assert.raises(function() transformers.load(folder) end, unpack(case, 2))
      end
      assert.raises(function() transformers.load(folder, { weights = 'int2' }) end, 'int4', 'int2')
      assert.raises(
         function() tiny.model('llama'):save(folder .. '/config.json') end,
         'cannot make the folder'
      )
   end)

   inFolder('takes the place of one in shards', function(folder)
      for _, file in ipairs {
         'model.safetensors.index.json',
         'model-00001-of-00002.safetensors',
         'mine.safetensors',
      } do
         assert(utils.writefile(folder .. '/' .. file, ''))
      end
      tiny.model('llama'):save(folder)
      assert.are.same(
         { ['config.json'] = true, ['model.safetensors'] = true, ['mine.safetensors'] = true },
         tablex.map(
            function() return true end,
            tablex.makeset(require('pl.seq').copy(paths.iterfiles(folder)))
         )
      )
   end)

   inFolder('of 16 bits becomes float when its container is tracked', function(folder)
      tiny.model('llama', { weights = 'bfloat16' }):save(folder)
      local model = transformers.load(folder)
      nn.Sequential(model):requireGrad()
      model({ 3, 9 }, { labels = { 3, 9 } }).loss:backward()
      assert.are.equal('torch.FloatTensor', model.model.norm.weight.grad:type())
   end)

   it('opens in version 1 of .t7', function()
      local saved = torch.load 'test/transformers/fixtures/models-1.t7'
      for family, model in pairs(saved.models) do
         assert.close(saved.outputs[family], tiny.output(model, tiny.input(family)), 1e-2)
      end
   end)
end)

describe('an embedder', function()
   local TEXTS = { 'the cat', 'a', ('a b c '):rep(40) }

   local function write(folder, pooling)
      tiny.model('bert'):save(folder)
      tokenizers.writeWordPiece(folder)
      writeJson(folder .. '/pool/config.json', pooling)
      writeJson(folder .. '/sentence_bert_config.json', { max_seq_length = 10 })
      writeJson(folder .. '/modules.json', {
         { type = 'sentence_transformers.models.Transformer', path = '' },
         { type = 'sentence_transformers.models.Pooling', path = 'pool' },
         { type = 'sentence_transformers.models.Normalize', path = 'norm' },
      })
   end

   inFolder("pools each text's own tokens as the model's files say", function(folder)
      for flag, pool in pairs {
         mean_tokens = function(x) return x:mean(1)[1] end,
         max_tokens = function(x) return x:max(1)[1] end,
         cls_token = function(x) return x[1] end,
         lasttoken = function(x) return x[x:size(1)] end,
      } do
         write(folder, { ['pooling_mode_' .. flag] = true })
         local embed = transformers.Embedder(folder)
         local vectors = embed(TEXTS)
         embed:save(folder .. '/copy')
         assert.close(vectors, transformers.Embedder(folder .. '/copy')(TEXTS), 0)
         for i, text in ipairs(TEXTS) do
            local ids = embed.tokenizer:encode(text, { truncation = true, maxLength = 10 })
            local vector = pool(embed.model(ids).lastHiddenState[1])
            assert.close(vector / vector:norm(), vectors[i])
         end
      end
   end)

   inFolder("has the prompt and the width of the model's files", function(folder)
      write(folder, { pooling_mode = 'mean' })
      local expected = transformers.Embedder(folder)({ 'a b the cat' }):narrow(2, 1, 5)
      writeJson(
         folder .. '/config_sentence_transformers.json',
         { prompts = { query = 'a b ' }, default_prompt_name = 'query', truncate_dim = 5 }
      )
      transformers.Embedder(folder):save(folder .. '/copy')
      assert.close(expected, transformers.Embedder(folder .. '/copy') { 'the cat' }, 0)
      write(folder, { pooling_mode = 'mean', include_prompt = false })
      assert.raises(function() transformers.Embedder(folder) end, 'include_prompt')
   end)

   inFolder('takes one text or many, and refuses a step that it lacks', function(folder)
      write(folder, { pooling_mode = 'mean' })
      local embed, many = transformers.Embedder(folder, { normalize = false }), {}
      for i = 1, 70 do
         many[i] = ('a '):rep(i % 7)
      end
      assert.close(embed(many[69]), embed(many)[69])
      assert.raises(function() embed {} end, 'a text or a list')
      writeJson(folder .. '/modules.json', { { type = 'models.Dense', path = 'dense' } })
      assert.raises(function() transformers.Embedder(folder) end, 'Dense')
   end)
end)
