-- Encoding texts, pairs and batches.
local tokenizers = require 'test.support.tokenizers'

local bert, gpt
setup(function()
   bert = tokenizers.load(
      tokenizers.wordPiece(),
      { tokenizer_class = 'BertTokenizer', model_max_length = 6 }
   )
   gpt = tokenizers.load(tokenizers.byteLevel(), { tokenizer_class = 'GPT2Tokenizer' })
end)

local function spelled(text, options)
   return table.concat(bert:convertIdsToTokens(bert:encode(text, options)), ' ')
end

describe('encode', function()
   it('gives ids that count from 1, with the special tokens unless told not to', function()
      assert.are.same({ 3, 11, 12, 4 }, bert:encode('Hello world'))
      assert.are.same({ 11, 12 }, bert:encode('Hello world', { addSpecialTokens = false }))
      assert.are.same({ 3, 4 }, bert:encode(''))
      assert.are.same({}, gpt:encode(''))
   end)

   it('sets a pair in its template', function()
      assert.are.equal('[CLS] one [SEP] two [SEP]', spelled('one', { textPair = 'two' }))
      assert.are.equal('one two', spelled('one', { textPair = 'two', addSpecialTokens = false }))
   end)

   it("truncates only when asked, by default to the model's limit", function()
      assert.are.equal('[CLS] a b c d e [SEP]', spelled('a b c d e'))
      assert.are.equal('[CLS] a b c d [SEP]', spelled('a b c d e', { truncation = true }))
      assert.are.equal('[CLS] a [SEP]', spelled('a b c d e', { maxLength = 3 }))
      assert.are.equal('a b c', spelled('a b c d e', { maxLength = 3, addSpecialTokens = false }))
   end)

   it('truncates the longer of a pair first, or the one that is named', function()
      local function cut(text, pair, truncation)
         return spelled(text, { textPair = pair, truncation = truncation, maxLength = 8 })
      end
      assert.are.equal('[CLS] a [SEP] u v w x [SEP]', cut('a', 'u v w x y', true))
      assert.are.equal('[CLS] a b c [SEP] u v [SEP]', cut('a b c d', 'u v w', true))
      assert.are.equal('[CLS] a b [SEP] u v w [SEP]', cut('a b c', 'u v w', true))
      assert.are.equal('[CLS] a b c d [SEP] u [SEP]', cut('a b c d', 'u v w', 'only_second'))
      assert.are.equal('[CLS] a [SEP] u v w x [SEP]', cut('a b', 'u v w x', 'only_first'))
      assert.raises(function() cut('a', 'u v w x y z', 'only_first') end, '2 tokens must go')
   end)

   it('truncates on the left if the tokenizer says so', function()
      local tokenizer = tokenizers.load(tokenizers.wordPiece(), { truncation_side = 'left' })
      assert.are.same({ 3, 12, 4 }, tokenizer:encode('hello world', { maxLength = 3 }))
   end)

   it('takes NUL bytes, and says where text is not UTF-8', function()
      assert.are.same({ 98, 1, 99 }, gpt:encode('a\0b'))
      for _, bad in ipairs { '\255', '\195', '\192\128', '\237\160\128', '\244\144\128\128' } do
         assert.raises(function() gpt:encode('é' .. bad) end, 'not valid UTF-8 at byte 3')
      end
      assert.raises(function() gpt { 'a', '\128' } end, 'text 2', 'byte 1 (0x80)')
   end)

   it('names a wrong argument', function()
      assert.raises(function() bert:encode(5) end, 'expected a string')
      assert.raises(function() bert:encode('a', { max_length = 3 }) end, 'write maxLength')
      assert.raises(function() bert:encode('a', { maxLength = 1 }) end, '2 special tokens')
      assert.raises(
         function() bert:encode('a', { maxLength = 3, truncation = false }) end,
         'maxLength needs truncation'
      )
   end)

   it('takes time in proportion to the text, however that repeats itself', function()
      local t5 = tokenizers.load(tokenizers.unigram())
      for _, unit in ipairs { 'a', ' ', '\n', '\204\129\204\163', '<|im_star', '🇩' } do
         local text, start = unit:rep(1e5 / #unit) .. 'x', os.clock()
         for _, tokenizer in ipairs { bert, gpt, t5 } do
            assert.is_true(#tokenizer:encode(text) > 0)
         end
         assert.is_true(os.clock() - start < 2) -- a hundred times what it should take
      end
   end)
end)

describe('a batch', function()
   it('is padded to its longest row', function()
      local batch = bert({ 'one', 'two words' }, { padding = true })
      assert.are.equal('torch.LongTensor', batch.inputIds:type())
      assert.are.equal('torch.ByteTensor', batch.attentionMask:type())
      assert.are.same({ { 3, 18, 4, 1, 1 }, { 3, 19, 20, 66, 4 } }, batch.inputIds:totable())
      assert.are.same({ { 1, 1, 1, 0, 0 }, { 1, 1, 1, 1, 1 } }, batch.attentionMask:totable())
      assert.are.same({ { 0, 1, 0, 0, 0 }, { 0, 1, 2, 2, 0 } }, batch.wordIds:totable())
   end)

   it('is padded to a length, on either side', function()
      local batch = bert('one', { padding = 'max_length', paddingSide = 'left' })
      assert.are.same({ { 1, 1, 1, 3, 18, 4 } }, batch.inputIds:totable())
      assert.are.same({ { 0, 0, 0, 1, 1, 1 } }, batch.attentionMask:totable())
   end)

   it('tells the texts of a pair apart', function()
      local batch = bert({ 'one', 'a b' }, { textPair = { 'two', 'c' }, padding = true })
      assert.are.same({ { 1, 1, 1, 2, 2, 1 }, { 1, 1, 1, 1, 2, 2 } }, batch.tokenTypeIds:totable())
   end)

   it('is padded with the end of text if there is no token for padding', function()
      assert.is_nil(gpt.padToken)
      assert.are.equal(270, gpt({ 'a', 'a b' }, { padding = true }).inputIds[{ 1, 2 }])
   end)

   it('is refused if it would not be a matrix', function()
      assert.raises(function() bert { 'one', 'a b' } end, 'from 3 to 4 tokens', 'padding = true')
      assert.raises(function() bert('a b c d e', { padding = 'max_length' }) end, 'truncation')
      assert.raises(function() gpt('a', { padding = 'max_length' }) end, 'needs maxLength')
      assert.raises(function() bert({ 'a', 'b' }, { textPair = 'c' }) end, '2 texts, but 1')
      assert.raises(function() gpt('') end, 'no tokens')
      assert.raises(function() bert {} end, 'no tokens')
   end)
end)

describe('the vocabulary', function()
   it('converts between tokens and ids', function()
      assert.are.equal(11, bert:convertTokensToIds('hello'))
      assert.are.same({ 12, 2 }, bert:convertTokensToIds { 'world', 'no such' })
      assert.are.equal('hello', bert:convertIdsToTokens(11))
      assert.are.same({ '[PAD]', 'world' }, bert:convertIdsToTokens(torch.LongTensor { 1, 12 }))
      assert.are.same({ 80, 80, 272 }, { bert.vocabSize, bert:size(), gpt:size() })
   end)

   it('refuses what it cannot convert', function()
      assert.raises(function() bert:convertIdsToTokens(0) end, 'ids count from 1')
      local bare = tokenizers.load(tokenizers.byteLevel())
      assert.raises(function() bare:convertTokensToIds('no such') end, 'no unknown token')
   end)
end)
