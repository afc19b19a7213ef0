local tablex = require 'pl.tablex'
local tiny = require 'test.support.transformers'
local tokenizers = require 'test.support.tokenizers'
local transformers = require 'transformers'

local PROMPT = { 3, 17, 80, 5 }

local function joined(a, b) return tablex.insertvalues(tablex.copy(a), b) end

-- Greedy, with a pass over the whole text for each token.
local function slowly(model, prompt, count, penalty)
   local new = {}
   for i = 1, count do
      local text = joined(prompt, new)
      local scores = model(text).logits[1][#text]
      for id in pairs(penalty and tablex.makeset(text) or {}) do
         scores[id] = scores[id] < 0 and scores[id] * penalty or scores[id] / penalty
      end
      new[i] = select(2, scores:max(1))[1]
   end
   return new
end

-- A model that gives these probabilities to its first tokens, whatever it has read.
local function withProbabilities(probabilities)
   local model, scores =
      tiny.model('gpt2', nil, { n_layer = 1 }), torch.FloatTensor(80):fill(-math.huge)
   scores:narrow(1, 1, #probabilities):copy(torch.Tensor(probabilities):log())
   model.lm_head:registerForwardHook(function(_, _, y) return scores:view(1, 1, 80):expandAs(y) end)
   return model
end

local function frequencies(model, options)
   local counts = torch.zeros(4)
   local prompts = torch.LongTensor(200, 1):fill(1)
   for _, text in ipairs(model:generate(prompts, tablex.union({ maxNewTokens = 10 }, options))) do
      for _, id in ipairs(text) do
         counts[id] = counts[id] + 1
      end
   end
   return counts / 2000
end

describe('generation', function()
   for _, family in ipairs { 'gpt2', 'llama', 'qwen2' } do
      it('writes what whole passes would, by a graph or without: ' .. family, function()
         local model = tiny.model(family)
         local expected = slowly(model, PROMPT, 20, 1.5)
         assert.are.same(expected, model:generate(PROMPT, { repetitionPenalty = 1.5 }))
         assert.are.same(
            tablex.sub(expected, 1, 6),
            model:generate(PROMPT, { repetitionPenalty = 1.5, maxNewTokens = 6 })
         )
         assert.are.same(slowly(model, PROMPT, 20), model:generate(torch.LongTensor(PROMPT)))
      end)

      it('gives each of a batch what it would get alone, up to the length: ' .. family, function()
         local model, how = tiny.model(family), { maxNewTokens = 20, repetitionPenalty = 1.5 }
         local prompts = { PROMPT, tablex.range(1, 58), { 9 } }
         local alone = tablex.imap(function(prompt) return model:generate(prompt, how) end, prompts)
         assert.are.same({ 20, 6, 20 }, tablex.imap('#', alone))
         assert.are.same(alone, model:generate(prompts, how))
         local batch = {
            inputIds = { PROMPT, { 9, 1, 1, 1 } },
            attentionMask = { { 1, 1, 1, 1 }, { 1, 0, 0, 0 } },
         }
         assert.are.same({ alone[1], alone[3] }, model:generate(batch, how))
      end)

      it('writes the same on a device #cuda', function()
         require 'cunn'
         local model, prompts = tiny.model(family), { PROMPT, { 9 } }
         local expected = model:generate(prompts, { maxNewTokens = 4 })
         assert.are.same(expected, model:cuda():generate(prompts, { maxNewTokens = 4 }))
      end)
   end

   it('reads a long prompt in pieces', function()
      local model = tiny.model('llama', nil, { max_position_embeddings = 1000 })
      local prompt = torch.LongTensor(600):random(80):totable()
      assert.are.same(slowly(model, prompt, 2), model:generate(prompt, { maxNewTokens = 2 }))
   end)

   it('follows a model that changes between calls, and leaves it as it was', function()
      local model = tiny.model 'llama'
      for round = 1, 10 do
         model.model.norm.eps = round / 10
         model.model.layers[1].mlp.up_proj.weight:mul(-1)
         model:training()
         local new = model:generate(PROMPT)
         assert.is_true(model.train)
         assert.are.same(slowly(model, PROMPT, 20), new)
      end
      assert.are.same(model:generate(PROMPT), model:clone():generate(PROMPT))
   end)

   it('captures once for many texts, and calls hooks for each token', function()
      local model, calls = tiny.model('llama', { weights = 'int4' }), 0
      local new = model:generate(PROMPT)
      local stepper = model.stepper
      model:generate({ 1 }, { maxNewTokens = 40 })
      assert.are.equal(stepper, model.stepper)
      assert.are.equal(1, stepper.graph:stats().captures)
      model.model.norm:registerForwardHook(function() calls = calls + 1 end)
      assert.are.same(new, model:generate(PROMPT))
      assert.are.equal(20, calls)
   end)

   it('ends with a stop token, but not before the least number', function()
      local model = withProbabilities { 0.5, 0.3, 0.2 }
      assert.are.same({ 1 }, model:generate(PROMPT, { eosTokenId = 1 }))
      assert.are.same(
         { 3, 3, 1 },
         model:generate(PROMPT, { eosTokenId = { 2, 1 }, minNewTokens = 2 })
      )
      model.generationConfig = { eos_token_id = 0, max_new_tokens = 3 }
      assert.are.same({ 1 }, model:generate(PROMPT))
      assert.are.same({ 1, 1, 1 }, model:generate(PROMPT, { eosTokenId = {} }))
      model.generationConfig = { max_length = 30 }
      assert.are.same(
         { 26, 3 },
         { #model:generate(PROMPT), #model:generate(PROMPT, { maxNewTokens = 3 }) }
      )
      model.generationConfig = { eos_token_id = 0 }
      assert.are.equal(31, #model:generate(PROMPT, { minNewTokens = 30, maxNewTokens = 40 }))
   end)

   it('tells of each token, and can be told to stop', function()
      local model, seen = tiny.model 'llama', {}
      local function onToken(...)
         seen[#seen + 1] = { ... }
         return #seen < 3
      end
      local new = model:generate(PROMPT, { onToken = onToken })
      assert.are.same({ { new[1] }, { new[2] }, { new[3] } }, seen)
      seen = {}
      local texts = model:generate({ PROMPT, PROMPT }, { onToken = onToken })
      assert.are.same({ { new[1], 1 }, { new[1], 2 }, { new[2], 1 }, { new[2], 2 } }, seen)
      assert.are.same({ { new[1], new[2] }, { new[1], new[2] } }, texts)
      local tokens = coroutine.wrap(
         function() model:generate(PROMPT, { onToken = coroutine.yield }) end
      )
      assert.are.same(new, { tokens(), (tokens()), (tokens()) })
   end)

   it('draws by the temperature, from the top k, and from the top p of those', function()
      local model = withProbabilities { 0.1, 0.4, 0.2, 0.3 }
      assert.close({ 0.1, 0.4, 0.2, 0.3 }, frequencies(model, { doSample = true, topK = 0 }), 0.03)
      assert.close(
         torch.Tensor { 1, 16, 4, 9 } / 30,
         frequencies(model, { temperature = 0.5 }),
         0.03
      )
      assert.close(torch.Tensor { 0, 4, 2, 3 } / 9, frequencies(model, { topK = 3 }), 0.03)
      assert.close(torch.Tensor { 0, 4, 2, 3 } / 9, frequencies(model, { topP = 0.75 }), 0.03)
      assert.close(
         torch.Tensor { 0, 4, 0, 3 } / 7,
         frequencies(model, { topK = 3, topP = 0.75 }),
         0.03
      )
      for _, greedy in ipairs {
         { topP = 0 },
         { temperature = 0 },
         { temperature = 1e-30 },
         { doSample = false, topK = 3 },
      } do
         assert.are.same(
            { 2, 2, 2 },
            model:generate(PROMPT, tablex.union(greedy, { maxNewTokens = 3 }))
         )
      end
   end)

   it('names what is wrong', function()
      local model = tiny.model 'gpt2'
      assert.raises(function() model:generate(tablex.range(1, 65)) end, 'up to 64 tokens', 'has 65')
      assert.raises(function() model:generate {} end, 'empty')
      assert.raises(function() model:generate { 0, 1 } end, 'count from 1')
      assert.raises(function() model:generate { 81 } end, 'index 81')
      assert.raises(function() model:generate 'Hello' end, 'tokenizer')
      assert.raises(function() model:generate(PROMPT, { topP = 2 }) end, 'topP')
      assert.raises(function() tiny.model('bert'):generate(PROMPT) end, 'language model')
      model.transformer.ln_f.bias[1] = 0 / 0
      assert.raises(function() model:generate(PROMPT) end, 'nan')
      model.generationConfig = { num_beams = 4 }
      assert.raises(function() model:generate(PROMPT) end, 'num_beams')
      model.generationConfig = { forced_eos_token_id = 2 }
      assert.raises(function() model:generate(PROMPT) end, 'forced_eos_token_id')
      model.generationConfig = { topK = 2 }
      assert.raises(function() model:generate(PROMPT) end, 'give topK to generate')
   end)

   it('accepts an empty list of tokens to suppress', function()
      local model = tiny.model('gpt2')
      local plain = model:generate(PROMPT)
      model.generationConfig = { suppress_tokens = {} }
      assert.are.same(plain, model:generate(PROMPT))
      model.generationConfig = { suppress_tokens = { 1 } }
      assert.raises(function() model:generate(PROMPT) end, 'suppress_tokens')
   end)
end)

describe('a cache', function()
   it('lets a model read a text in pieces, in memory that stays where it is', function()
      local model, cache = tiny.model 'llama', transformers.Cache(6)
      local function read(ids) return model(ids, { pastKeyValues = cache }).logits end
      local first, address = read { 3, 17 }, torch.pointer(cache.store:storage())
      assert.close(model(PROMPT).logits, torch.cat({ first, read { 80 }, (read { 5 }) }, 2))
      assert.are.same({ 4, address }, { cache.length, torch.pointer(cache.store:storage()) })
      assert.raises(function() read { 1, 2, 3 } end, 'room for 6 tokens, not 7')
      assert.raises(function() read { { 1 }, { 2 } } end, 'another batch')
      cache:crop(1)
      assert.close(model({ 3, 9 }).logits:narrow(2, 2, 1), read { 9 })
   end)

   it('remembers its padding, wherever that is', function()
      for _, family in ipairs { 'gpt2', 'llama' } do
         local model = tiny.model(family)
         local expected = model(PROMPT).logits[1][4]
         for _, case in ipairs {
            { { 1, 1, 3, 17 }, { 0, 0, 1, 1 }, { 80, 5 } },
            { { 3, 17, 1, 1 }, { 1, 1, 0, 0 }, { 80, 5 } },
            { { 3, 17, 1 }, { 1, 1, 0 }, { 80, 5 }, { 1, 1, 0, 1, 1 } },
            { { 3, 1, 17 }, { 1, 0, 1 }, { 1, 80, 5 }, { 0, 1, 1 } },
            { { 3, 17 }, { 1, 1 }, { 1, 80, 5 }, { 0, 1, 1 } },
         } do
            local cache = transformers.Cache(8)
            model(case[1], { attentionMask = case[2], pastKeyValues = cache })
            local logits = model(case[3], { attentionMask = case[4], pastKeyValues = cache }).logits
            assert.close(expected, logits[1][#case[3]])
         end
      end
   end)

   it('gives generation nothing that other weights have made', function()
      local model, cache = tiny.model 'llama', transformers.Cache(64)
      local prompt, how = tablex.range(1, 30), { pastKeyValues = cache, repetitionPenalty = 1.5 }
      for _, change in ipairs {
         function() end,
         function() model.model.embed_tokens.weight:mul(-1) end,
         function() model = tiny.model 'qwen2' end,
         function() model = tiny.model('qwen2', { weights = 'int8' }) end,
         function() model:addAdapter() end,
         function() model:stateDict()['model.layers.0.self_attn.v_proj.lora_B.weight']:fill(3) end,
         function() model:stateDict()['model.layers.0.mlp.up_proj.scales']:mul(-4) end,
      } do
         change()
         assert.are.same(
            model:generate(prompt, { repetitionPenalty = 1.5 }),
            model:generate(prompt, how)
         )
      end
      assert.raises(function() tiny.model 'qwen2'({ 1 }, { pastKeyValues = cache }) end, 'another')
      function how.onToken() cache:reset() end
      assert.raises(function() model:generate(prompt, how) end, 'while onToken ran')
   end)

   it('saves generation from reading again what a prompt shares with the last text', function()
      local model, cache = tiny.model 'llama', transformers.Cache(64)
      local how = { pastKeyValues = cache, repetitionPenalty = 1.5 }
      local longer = joined(joined(PROMPT, model:generate(PROMPT, how)), { 7, 8 })
      local counts = {}
      model.model.embed_tokens:registerForwardHook(
         function(_, ids) counts[#counts + 1] = ids:size(2) end
      )
      for prompt, unread in pairs { [longer] = 3 } do
         local new = model:generate(prompt, how)
         assert.are.equal(unread, counts[1])
         assert.are.same(slowly(model, prompt, 20, 1.5), new)
      end
      for _, prompt in ipairs { { 3, 17, 1, 5 }, { 3, 17 }, { 4 } } do
         assert.are.same(slowly(model, prompt, 20, 1.5), model:generate(prompt, how))
      end
   end)
end)

describe('applyChatTemplate', function()
   local TEMPLATE = '{% for m in messages %}<|im_start|>{{ m.content }}{{ eos_token }}{% endfor %}'
      .. '{% if add_generation_prompt %}{{ cue }}{% endif %}'

   it("lays messages out by the model's template, with its special tokens", function()
      tiny.inFolder(function(folder)
         tokenizers.writeByteLevel(folder, { chat_template = TEMPLATE, eos_token = '<|im_end|>' })
         local tokenizer, messages =
            transformers.Tokenizer(folder), { { role = 'user', content = '{{ 1 }}' } }
         local how = { addGenerationPrompt = true, variables = { cue = '>' } }
         assert.are.same(
            tokenizer:encode '<|im_start|>{{ 1 }}<|im_end|>>',
            tokenizer:applyChatTemplate(messages, how)
         )
         assert.are.equal(
            '1',
            tokenizer:applyChatTemplate(
               messages,
               { chatTemplate = '{{ messages | length }}', tokenize = false }
            )
         )
         tokenizer.chatTemplate = 'mine'
         tokenizer:save(folder .. '/copy')
         for _, each in ipairs { tokenizer, transformers.Tokenizer(folder .. '/copy') } do
            assert.are.equal('mine', each:applyChatTemplate(messages, { tokenize = false }))
         end
         tokenizers.writeByteLevel(folder)
         assert.raises(
            function() transformers.Tokenizer(folder):applyChatTemplate(messages) end,
            'no chat template'
         )
      end)
   end)
end)
