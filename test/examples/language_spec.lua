local json = require 'cjson'
local shell = require 'test.support.shell'
local tablex = require 'pl.tablex'
local tokenizers = require 'test.support.tokenizers'
local transformers = require 'transformers'
local utils = require 'pl.utils'

local function gpt2(size, length, stop)
   return transformers.fromConfig {
      model_type = 'gpt2',
      n_embd = 16,
      n_head = 2,
      n_layer = 1,
      n_positions = length,
      vocab_size = size,
      eos_token_id = stop - 1,
      initializer_range = 0.5,
      tie_word_embeddings = false,
   }
end

-- Makes a model give the token `script[i]` after the place i, whatever it has read.
local function scripted(model, script)
   local state = model:stateDict()
   for name, x in pairs(state) do
      x:fill(name:find('ln_f.weight') and 1 or 0)
   end
   for place, id in pairs(script) do
      state['transformer.wpe.weight'][place][place] = 1
      state['lm_head.weight'][id][place] = 10
   end
   return model
end

describe('generate.lua', function()
   local END, folder = 270, nil
   before_each(function() folder = shell.folder() end)
   after_each(function() paths.rmall(folder, 'yes') end)

   local function generate(...)
      local script = paths.concat('examples/generate.lua')
      local result = shell.th { '-e', 'torch.manualSeed(1)', script, '--model', folder, ... }
      assert.are.same({ 0, '' }, { result.status, result.err })
      return result.out
   end

   it('writes whole characters and no control sequences, until the end or --tokens', function()
      local size = tokenizers.writeByteLevel(folder)
      scripted(gpt2(size, 16, END), { 0xC3 + 1, 0xA9 + 1, 27 + 1, 262, END, 262 }):save(folder)
      assert.are.equal('aé�hello\n', generate('a'))
      assert.are.equal('é\n', generate('', '--tokens', '2', '--weights', 'int8'))
      assert.are.equal('a�\n', generate('a', '--tokens', '1'))
   end)

   it("keeps the space after the prompt with a tokenizer like Llama's", function()
      tokenizers.write(folder, tokenizers.byteFallback())
      scripted(gpt2(264, 16, 3), { 8, 7, 3 }):save(folder)
      assert.are.equal('a ab a\n', generate('a'))
   end)

   it('reads vocab.json and merges.txt, and stops when the context is full', function()
      local vocabulary = tokenizers.vocabulary('a b Ġ ab <|endoftext|>')
      utils.writefile(folder .. '/vocab.json', json.encode(vocabulary))
      utils.writefile(folder .. '/merges.txt', 'a b\n')
      scripted(gpt2(5, 12, 5), tablex.new(12, 4)):save(folder)
      assert.are.equal('b a' .. ('ab'):rep(9) .. '\n', generate('b a'))
   end)

   it("draws from the whole distribution, whatever the model's settings are", function()
      local model = scripted(gpt2(tokenizers.writeByteLevel(folder), 400, END), {})
      model.generationConfig = { top_k = 5, top_p = 0.1, eos_token_id = 999 }
      model:save(folder)
      local out = generate('a', '--tokens', '399', '--temperature', '1')
      local seen = {}
      for character in out:gmatch('[ -~]') do
         seen[character] = true
      end
      assert.is_true(tablex.size(seen) > 55)
   end)
end)

describe('chat.lua', function()
   local TEMPLATE = '{% for m in messages %}<|im_start|>{{ m.role[0] }}{{ m.content }}<|im_end|>'
      .. '{% endfor %}{% if add_generation_prompt %}<|im_start|>a{% endif %}'
   local folder, model, tokenizer

   setup(function()
      torch.manualSeed(1)
      folder = shell.folder()
      model = gpt2(tokenizers.writeByteLevel(folder, { chat_template = TEMPLATE }), 64, 272)
      -- It writes only digits, which come back from text as the same tokens.
      local state = model:stateDict()
      state['lm_head.weight']:select(2, 1):fill(-100):narrow(1, 49, 10):zero()
      state['transformer.ln_f.weight'][1], state['transformer.ln_f.bias'][1] = 0, 1
      model:save(folder)
      tokenizer = transformers.Tokenizer(folder)
   end)
   teardown(function() paths.rmall(folder, 'yes') end)

   local function chat(input, flags, prelude)
      local run = { '-e', prelude or '', paths.concat('examples/chat.lua'), input = input }
      tablex.insertvalues(run, { '--model', folder, '--tokens', '6', unpack(flags or {}) })
      local result = shell.th(run)
      assert.are.equal(0, result.status, result.err)
      return result
   end

   -- The answers, each from reading the whole conversation afresh.
   local function expected(questions, system)
      local messages, out = { system and { role = 'system', content = system } }, ''
      for _, question in ipairs(questions) do
         table.insert(messages, { role = 'user', content = question })
         local prompt = tokenizer:applyChatTemplate(messages, { addGenerationPrompt = true })
         local answer = tokenizer:decode(model:generate(prompt, { maxNewTokens = 6 }))
         table.insert(messages, { role = 'assistant', content = answer })
         out = out .. answer .. '\n'
      end
      return out
   end

   it('answers in the light of the whole conversation, and reads each token once', function()
      local COUNT = [[
         local caching = require 'transformers.internal.caching'
         local admit = caching.admit
         function caching.admit(cache, sequences, ...)
            io.stderr:write(('.'):rep(sequences.length))
            return admit(cache, sequences, ...)
         end
      ]]
      local result = chat('one\n\ntwo\n', { '--system', 'Be' }, COUNT)
      assert.are.equal(expected({ 'one', 'two' }, 'Be'), result.out)
      assert.are_not.equal(expected({ 'two' }, 'Be'), result.out:match('\n(.*)'))
      -- Five messages have three tokens around each; the last token and its end are not read.
      assert.are.equal(5 * 3 + #'Beonetwo' + 2 * 6 - 2, #result.err)
   end)

   it('reads input from Windows the same', function()
      local utf16 = '\255\254' .. ('one\r\ntwo'):gsub('.', '%0\0')
      for _, input in ipairs { '\239\187\191one\r\ntwo', utf16 } do
         assert.are.same({ out = expected { 'one', 'two' }, err = '', status = 0 }, chat(input))
      end
   end)

   it('goes on after a message that is too long or not UTF-8', function()
      local result = chat('one\n' .. ('x'):rep(60) .. '\ncaf\233\ntwo\n')
      assert.are.equal(expected { 'one', 'two' }, result.out)
      assert.matches('too long: it needs 65 tokens, and 58 fit.*not UTF%-8', result.err)
   end)

   it('forgets the oldest turns near the length of the model, and says so', function()
      local result = chat('one\ntwo\nsix\nten\nmen\n')
      assert.are.equal('[the chat is too long: forgot the oldest 3 of 4 turns]\n', result.err)
      local before = expected { 'one', 'two', 'six', 'ten' }
      local prompt = tokenizer:applyChatTemplate({
         { role = 'user', content = 'ten' },
         { role = 'assistant', content = before:match('(%d+)\n$') },
         { role = 'user', content = 'men' },
      }, { addGenerationPrompt = true })
      local last = tokenizer:decode(model:generate(prompt, { maxNewTokens = 6 }))
      assert.are.equal(before .. last .. '\n', result.out)
   end)

   it('draws the same answers from the same seed', function()
      local function drawn(seed) return chat('a', { '--temperature', '5', '--seed', seed }).out end
      local first = drawn('1')
      assert.are.equal(first, drawn('1'))
      assert.are_not.equal(first, drawn('2'))
   end)
end)
