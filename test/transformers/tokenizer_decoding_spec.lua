local draw = require 'test.support.draw'
local tablex = require 'pl.tablex'
local tokenizers = require 'test.support.tokenizers'

local BAD = '\u{FFFD}'

local bert, gpt, t5, llama
setup(function()
   bert, gpt = tokenizers.load(tokenizers.wordPiece()), tokenizers.load(tokenizers.byteLevel())
   t5 = tokenizers.load(tokenizers.unigram(), { clean_up_tokenization_spaces = true })
   llama = tokenizers.load(tokenizers.byteFallback())
end)

-- The ids of bytes, in a vocabulary in which the zero byte has the id `first`.
local function bytes(text, first)
   return tablex.imap(function(byte) return byte + first end, { text:byte(1, -1) })
end

local function stepped(tokenizer, ids, options)
   local stream = tokenizer:decodeStream(options)
   local pieces = tablex.imap(function(id) return stream:step(id) end, ids)
   table.insert(pieces, stream:flush())
   return pieces
end

describe('decode', function()
   it('gives back the text of a tokenizer that loses nothing', function()
      local text = ' hello  wörld\0\n🙂 中'
      assert.are.equal(text, gpt:decode(gpt:encode(text)))
      assert.are.equal(text, llama:decode(llama:encode(text)))
   end)

   it('joins word pieces, and keeps special tokens unless told to skip them', function()
      local ids = bert:encode('Playing, cats!')
      assert.are.equal('[CLS] playing, cats! [SEP]', bert:decode(ids))
      assert.are.equal('playing, cats!', bert:decode(ids, { skipSpecialTokens = true }))
   end)

   it('drops the spaces before punctuation only if the config asks', function()
      local plain = tokenizers.load(tokenizers.unigram())
      assert.are.equal('ab c .</s>', plain:decode(plain:encode('ab c .')))
      assert.are.equal('ab c.</s>', t5:decode(t5:encode('ab c .')))
   end)

   it('puts spaces between tokens if there is no decoder', function()
      local description = tokenizers.wordPiece()
      description.decoder = nil
      assert.are.equal('play ##ing', tokenizers.load(description):decode { 22, 26 })
   end)

   it('puts U+FFFD for bytes that are not UTF-8', function()
      assert.are.equal(
         BAD .. 'a' .. BAD .. BAD .. BAD,
         gpt:decode(bytes('\240\159a\237\160\226\130', 1))
      )
      assert.are.equal(BAD .. BAD, llama:decode(bytes('a\195', 9)))
   end)

   it('takes a list, a tensor or one id, and nothing else', function()
      assert.are.equal('hello world', bert:decode(torch.LongTensor { 11, 12 }))
      assert.are.equal('hello', bert:decode(11))
      assert.are.equal('', bert:decode {})
      for _, id in ipairs { 0, 81, 1.5, 2 ^ 32 + 1, 'a' } do
         assert.raises(function() bert:decode { 11, id } end, 'not the id of a token')
      end
      assert.raises(function() bert:decode(torch.ones(2, 2)) end, 'one dimension')
      assert.raises(function() bert:decode(bert('a')) end, 'a list or a tensor')
   end)
end)

describe('a stream', function()
   it(
      'gives a character as soon as it is whole',
      function()
         assert.are.same({ 'a', '', '', '', '🙂', '', BAD }, stepped(gpt, bytes('a🙂\195', 1)))
      end
   )

   it(
      'holds a run of byte tokens until it is known to be sound',
      function()
         assert.are.same({ 'a', '', '', 'é ab', '' }, stepped(llama, llama:encode('aé ab')))
      end
   )

   it('begins another text after a flush', function()
      local stream = bert:decodeStream()
      assert.are.same(
         { 'hello', ' world', '' },
         { stream:step(11), stream:step(12), stream:flush() }
      )
      assert.are.equal('world', stream:step(12))
   end)

   it('adds up to what decode gives, in pieces that are each UTF-8', function()
      for _, tokenizer in ipairs { bert, gpt, t5, llama } do
         for _ = 1, 100 do
            local ids, options = {}, { skipSpecialTokens = draw.boolean() }
            for i = 1, draw.integer(0, 12) do
               ids[i] = draw.integer(1, draw.oneOf { 12, tokenizer:size() })
            end
            local pieces = stepped(tokenizer, ids, options)
            assert.are.equal(tokenizer:decode(ids, options), table.concat(pieces))
            for _, piece in ipairs(pieces) do
               gpt:encode(piece) -- which refuses anything else
            end
         end
      end
   end)
end)
