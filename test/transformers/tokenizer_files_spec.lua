-- Loading and saving tokenizers.
local cjson = require 'cjson'
local shell = require 'test.support.shell'
local tablex = require 'pl.tablex'
local tokenizers = require 'test.support.tokenizers'
local transformers = require 'transformers'
local utils = require 'pl.utils'

local folder
before_each(function() folder = shell.folder() end)
after_each(function() paths.rmall(folder, 'yes') end)

-- The tokenizer of the folder, once it also has these files. A table is written as JSON.
local function load(files)
   for name, value in pairs(files or {}) do
      assert(
         utils.writefile(
            folder .. '/' .. name,
            type(value) == 'table' and cjson.encode(value) or value
         )
      )
   end
   return transformers.Tokenizer(folder)
end

local VOCAB_TXT = table.concat(tokenizers.wordPieces(), '\r\n')

describe("a tokenizer's settings", function()
   it("have the defaults of its class, or of its model's", function()
      local tokenizer = load {
         ['tokenizer.json'] = tokenizers.wordPiece(),
         ['config.json'] = { model_type = 'distilbert' },
      }
      assert.are.same(
         { '[PAD]', 1, '[MASK]', 5 },
         { tokenizer.padToken, tokenizer.padTokenId, tokenizer.maskToken, tokenizer.maskTokenId }
      )
      assert.is_nil(tokenizer.bosToken)
      assert.is_nil(tokenizer.modelMaxLength)
   end)

   it('name special tokens as strings or objects, or take them away', function()
      tokenizers.writeByteLevel(folder, {
         eos_token = { content = '<|im_end|>' },
         bos_token = cjson.null,
         pad_token = '<pad>',
         additional_special_tokens = { '<tool>' },
         model_max_length = 1e30,
      })
      local tokenizer = load()
      assert.are.same({ 272, 273 }, { tokenizer.eosTokenId, tokenizer.padTokenId })
      assert.are.same({ 274 }, tokenizer:encode('<tool>'))
      assert.is_nil(tokenizer.bosTokenId)
      assert.is_nil(tokenizer.modelMaxLength)
   end)

   it('come from the older files too', function()
      tokenizers.writeByteLevel(folder)
      local tokenizer = load {
         ['special_tokens_map.json'] = { eos_token = '<|im_end|>' },
         ['added_tokens.json'] = { second = 273, first = 272 },
      }
      assert.are.equal(272, tokenizer.eosTokenId)
      assert.are.same({ 273, 274 }, tokenizer:encode('firstsecond'))
   end)

   it('change the components that Hugging Face lets them change', function()
      tokenizers.writeWordPiece(folder, { do_lower_case = false })
      assert.are.same({ '[UNK]' }, load():tokenize('Hello'))
      tokenizers.writeByteLevel(folder, { add_prefix_space = true })
      assert.are.same({ 'Ġworld' }, load():tokenize('world'))
      for legacy, expected in pairs { [true] = '▁a', [false] = 'a' } do
         tokenizers.write(
            folder,
            tokenizers.byteFallback(),
            { tokenizer_class = 'LlamaTokenizer', legacy = legacy }
         )
         assert.are.same({ '▁a', '</s>', expected }, load():tokenize('a</s>a'))
      end
   end)

   it('do not apply the truncation and padding that tokenizer.json stores', function()
      local description = tokenizers.wordPiece()
      description.truncation = { max_length = 3, strategy = 'LongestFirst', stride = 0 }
      description.padding = { strategy = { Fixed = 9 }, direction = 'Left', pad_token = '[PAD]' }
      local tokenizer = tokenizers.load(description)
      assert.are.same({ 3, 11, 12, 4 }, tokenizer:encode('hello world'))
      assert.are.same({ 'left', 1 }, { tokenizer.paddingSide, tokenizer.padTokenId })
   end)
end)

describe('without tokenizer.json, a tokenizer', function()
   it(
      "is BERT's if there is a vocab.txt",
      function()
         assert.are.same(
            { 3, 11, 5, 2, 4 },
            load({ ['vocab.txt'] = VOCAB_TXT }):encode('Hello [MASK] 9')
         )
      end
   )

   it("is GPT-2's or RoBERTa's if there are a vocab.json and a merges.txt", function()
      local model = tokenizers.byteLevel().model
      local merges = '#version: 0.2\n' .. table.concat(model.merges, '\n') .. '\n'
      assert.are.same(
         { 262, 267, 270 },
         load({ ['vocab.json'] = model.vocab, ['merges.txt'] = merges }):encode(
            'hello world<|endoftext|>'
         )
      )
      local roberta = load { ['config.json'] = { model_type = 'roberta' } }
      assert.are.equal('<s>a</s></s>b</s>', roberta:decode(roberta:encode('a', { textPair = 'b' })))
      assert.are.same(
         { 270, 262 },
         load({
            ['tokenizer_config.json'] = { tokenizer_class = 'GPT2Tokenizer', add_bos_token = true },
         }):encode('hello')
      )
   end)

   it('is refused if it is of another class, or has no vocabulary', function()
      assert.raises(load, 'has no tokenizer.json')
      local files = {
         ['vocab.txt'] = VOCAB_TXT,
         ['tokenizer_config.json'] = { tokenizer_class = 'EsmTokenizer' },
      }
      assert.raises(function() load(files) end, 'EsmTokenizer is not supported')
   end)
end)

describe('loading names', function()
   local function refuses(changes, ...)
      local description = tablex.update(tokenizers.byteLevel(), changes)
      assert.raises(function() load { ['tokenizer.json'] = description } end, 'tokenizer.json', ...)
   end

   local function model(fields)
      return { model = tablex.update(tokenizers.byteLevel().model, fields) }
   end

   it('a component that is not supported', function()
      for _, key in ipairs(utils.split('normalizer pre_tokenizer model post_processor decoder')) do
         refuses({ [key] = { type = 'Novel' } }, key, 'Novel is not supported')
      end
      refuses(
         { decoder = { type = 'Sequence', decoders = { { type = 'CTC' } } } },
         'decoders[1]',
         'CTC'
      )
      refuses(model { dropout = 0.1 }, 'dropout is not supported')
   end)

   it('what is damaged', function()
      assert.raises(function() load { ['tokenizer.json'] = '{"model": {' } end, 'not JSON')
      refuses({ model = cjson.null }, 'model is missing')
      refuses(model { vocab = { a = -1 } }, 'the id of "a"')
      refuses(model { vocab = { ['\255'] = 0 } }, 'not valid UTF-8')
      refuses(model { merges = { 'a b c' } }, 'merge 1')
      refuses(model { merges = { 'x y' } }, '"x" and "y"', 'not in the vocabulary')
      refuses({ normalizer = { type = 'Precompiled', precompiled_charsmap = 'AAAA' } }, 'cut short')
      refuses({ added_tokens = { { id = 1, content = 5 } } }, 'added_tokens[1]', 'content')
   end)

   it('the packages that a build without tokenizers lacked', function()
      local script = [[
         local search = package.searchpath
         function package.searchpath(name, path)
            return search((name:gsub('libTHTokenizer', 'absent')), path)
         end
         local transformers = require 'transformers'
         print('required')
         transformers.Tokenizer('.')]]
      local result = shell.th { '-e', script, files = { ['vocab.txt'] = 'a' } }
      assert.are.equal('required\n', result.out)
      assert.matches('libutf8proc-dev libpcre2-dev', result.err, 1, true)
   end)
end)

describe('a tokenizer is the same', function()
   local TEXT = 'Hello, playing cats'

   it('after save, with its chat template and the fields that were set', function()
      local tokenizer = load {
         ['vocab.txt'] = VOCAB_TXT,
         ['special_tokens_map.json'] = { pad_token = '[PAD]' },
         ['chat_template.jinja'] = '{{ messages }}',
      }
      tokenizer.padToken, tokenizer.paddingSide, tokenizer.modelMaxLength = '[MASK]', 'left', 7
      tokenizer:save(folder .. '/new/copy')
      local copy = transformers.Tokenizer(folder .. '/new/copy')
      assert.are.same(tokenizer:encode(TEXT), copy:encode(TEXT))
      assert.are.same({ 5, 'left', 7 }, { copy.padTokenId, copy.paddingSide, copy.modelMaxLength })
      assert.are.equal('{{ messages }}', utils.readfile(folder .. '/new/copy/chat_template.jinja'))
   end)

   it('after save over another, whose files do not mix with its own', function()
      local tokenizer = load { ['vocab.txt'] = VOCAB_TXT }
      tokenizers.writeByteLevel(folder)
      load { ['added_tokens.json'] = { cats = 272 }, ['notes.txt'] = 'mine' }
      tokenizer:save(folder)
      assert.are.same(tokenizer:encode(TEXT), load():encode(TEXT))
      assert.is_true(paths.filep(folder .. '/notes.txt'))
   end)

   it('after torch.save, when its folder is gone', function()
      local tokenizer = tokenizers.load(tokenizers.byteLevel())
      tokenizer.padTokenId = 271
      local copy = torch.deserialize(torch.serialize(tokenizer))
      assert.are.same(tokenizer:encode(TEXT), copy:encode(TEXT))
      assert.are.equal('<|im_start|>', copy.padToken)
   end)

   it("in a DataLoader's worker", function()
      local tokenizer, dataset = tokenizers.load(tokenizers.wordPiece()), {}
      function dataset.size() return 2 end
      function dataset.get() return tokenizer(TEXT).inputIds[1] end
      local batch = torch.DataLoader(dataset, { batchSize = 2, numWorkers = 1 }):iter()()
      assert.are.same(tokenizer:encode(TEXT), batch[2]:totable())
   end)
end)
