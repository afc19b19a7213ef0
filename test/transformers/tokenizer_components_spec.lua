-- The components of tokenizer.json that make tokens of text.
local tablex = require 'pl.tablex'
local tokenizers = require 'test.support.tokenizers'

local function tokens(description, text)
   return table.concat(tokenizers.load(description):tokenize(text), ' ')
end

-- What a normalizer makes of a text, which byte-level tokens keep whole.
local function normalized(normalizer, text)
   local tokenizer =
      tokenizers.load(tablex.update(tokenizers.byteLevel(), { normalizer = normalizer }))
   return tokenizer:decode(tokenizer:encode(text))
end

-- The pieces into which a pre-tokenizer cuts a text, with bars between them.
local function pieces(preTokenizer, text)
   local description = tokenizers.byteLevel()
   description.pre_tokenizer.use_regex = false
   description.pre_tokenizer =
      { type = 'Sequence', pretokenizers = { preTokenizer, description.pre_tokenizer } }
   local tokenizer, words = tokenizers.load(description), {}
   local batch = tokenizer(text)
   for i, word in ipairs(batch.wordIds[1]:totable()) do
      words[word] = tablex.insertvalues(words[word] or {}, { batch.inputIds[{ 1, i }] })
   end
   return table.concat(tablex.imap(function(ids) return tokenizer:decode(ids) end, words), '|')
end

local function split(regex, behavior, invert)
   return { type = 'Split', pattern = { Regex = regex }, behavior = behavior, invert = invert }
end

describe('a normalizer', function()
   it("cleans, spaces, strips and lowers as BERT's does", function()
      local text = 'É\0\tİ\u{200B}中'
      assert.are.equal('e i 中 ', normalized({ type = 'BertNormalizer' }, text))
      assert.are.equal(
         'É İ 中 ',
         normalized({ type = 'BertNormalizer', lowercase = false }, text)
      )
      assert.are.equal('i\u{307}σ', normalized({ type = 'Lowercase' }, 'İΣ'))
   end)

   it("gives each of Unicode's forms, with marks in order", function()
      local text = 'ﬁé\u{323}한'
      assert.are.equal(
         'ﬁe\u{323}\u{301}\u{1112}\u{1161}\u{11AB}',
         normalized({ type = 'NFD' }, text)
      )
      assert.are.equal('ﬁ\u{1EB9}\u{301}한', normalized({ type = 'NFC' }, text))
      assert.are.equal('fi\u{1EB9}\u{301}한', normalized({ type = 'NFKC' }, text))
      assert.are.equal('fi1', normalized({ type = 'NFKD' }, 'ﬁ①'))
      assert.are.equal('하\u{11A7}', normalized({ type = 'NFC' }, '하\u{11A7}'))
   end)

   it('strips, prepends and replaces', function()
      local strip = { type = 'Strip', strip_left = true, strip_right = true }
      assert.are.equal('a \n b', normalized(strip, '\n a \n b\u{3000} '))
      assert.are.equal('_a', normalized({ type = 'Prepend', prepend = '_' }, 'a'))
      assert.are.equal('e', normalized({ type = 'StripAccents' }, 'e\u{301}'))
      assert.are.equal('a b', normalized({ type = 'Nmt' }, 'a\1\nb'))
      local function replace(old) return { type = 'Replace', pattern = old, content = '-' } end
      assert.are.equal('a-b', normalized(replace { String = '.' }, 'a.b'))
      assert.are.equal('-a-b-', normalized(replace { Regex = ' *' }, 'a  b'))
   end)

   it('lets a rule of a charsmap stand for the whole of a short cluster', function()
      local map = { type = 'Precompiled', precompiled_charsmap = tokenizers.charsmap() }
      assert.are.equal('fix a', normalized(map, 'ﬁx ª'))
      assert.are.equal('a', normalized(map, 'ª\u{301}'))
      assert.are.equal('a\u{301}\u{301}', normalized(map, 'ª\u{301}\u{301}'))
   end)

   it("knows as much of Unicode as Hugging Face's, no more and no less", function()
      -- A mark of Unicode 11, a square era name of 12.1, and a capital of 16.
      assert.are.equal('\u{7FD}', normalized({ type = 'BertNormalizer' }, '\u{7FD}'))
      assert.are.equal('\u{32FF}', normalized({ type = 'NFKC' }, '\u{32FF}'))
      assert.are.equal('\u{1C8A}', normalized({ type = 'Lowercase' }, '\u{1C89}'))
   end)
end)

describe('a pre-tokenizer', function()
   it('treats the matches of a pattern in each way', function()
      for behavior, expected in pairs {
         Removed = 'a|b|c',
         Isolated = 'a|-|b|-|-|c',
         MergedWithPrevious = 'a-|b-|-|c',
         MergedWithNext = 'a|-b|-|-c',
         Contiguous = 'a|-|b|--|c',
      } do
         assert.are.equal(expected, pieces(split('-', behavior), 'a-b--c'))
      end
      assert.are.equal('-|-|-', pieces(split('-', 'Removed', true), 'a-b--c'))
   end)

   it('splits at white space, punctuation and digits', function()
      local text = 'e\u{301}_1 $?\u{A0}23'
      assert.are.equal('e\u{301}_1|$?|23', pieces({ type = 'WhitespaceSplit' }, text))
      assert.are.equal('e\u{301}_1|+|b', pieces({ type = 'Whitespace' }, 'e\u{301}_1+ b'))
      assert.are.equal('e\u{301}|_|1|$|?|23', pieces({ type = 'BertPreTokenizer' }, text))
      assert.are.equal('a|1|2', pieces({ type = 'Digits', individual_digits = true }, 'a12'))
      assert.are.equal('a|12', pieces({ type = 'Digits', individual_digits = false }, 'a12'))
   end)

   it('marks spaces, and the start by each scheme', function()
      local function marked(scheme, splits)
         local metaspace =
            { type = 'Metaspace', replacement = '_', prepend_scheme = scheme, split = splits }
         return pieces(metaspace, 'a b<|im_end|>c')
      end
      assert.are.equal('_a|_b|<|im_end|>|_c', marked('always'))
      assert.are.equal('_a_b|<|im_end|>|c', marked('first', false))
      assert.are.equal('a|_b|<|im_end|>|c', marked('never'))
   end)

   it('reads a pattern as Oniguruma does, or refuses it', function()
      local function matches(regex, text) return pieces(split(regex, 'Removed', true), text) end
      assert.are.equal('e\u{301}|x²', matches([[\w+]], 'e\u{301} x²①'))
      assert.are.equal('1f|é', matches([[\h+|\u00E9]], '1f é'))
      assert.are.equal('aab', matches('a{,2}b', 'aaab'))
      assert.are.equal('a\u{11F04}', matches([[\p{L}+]], 'a\u{11F04}!')) -- a letter of Unicode 15
      assert.are.equal(' ', matches([[\s]], '\u{180E} '))
      assert.raises(function() matches('[a-z&&b]', 'b') end, '&& in a class', 'not supported')
      assert.raises(function() matches('(?m:.)', 'b') end, 'the flag m', 'not supported')
      assert.raises(function() matches('(', 'b') end, 'cannot compile the pattern')
   end)

   it('gives up on a pattern that would take for ever', function()
      local endless = split([[(a|aa)+\d]], 'Isolated')
      assert.raises(function() pieces(endless, ('a'):rep(100)) end, 'cannot be matched')
   end)
end)

describe('WordPiece', function()
   it('takes the longest tokens, or else calls the whole word unknown', function()
      assert.are.equal(
         'un ##able play ##ing ! [UNK]',
         tokens(tokenizers.wordPiece(), 'Unable playing! cat9')
      )
      assert.are.equal('[UNK]', tokens(tokenizers.wordPiece(), ('a'):rep(101)))
   end)
end)

describe('BPE', function()
   local function bpe(vocabulary, merges, settings)
      local model = { type = 'BPE', vocab = tokenizers.vocabulary(vocabulary), merges = merges }
      return { model = tablex.update(model, settings or {}) }
   end

   it('merges by rank, and then from the left', function()
      assert.are.equal('a bc', tokens(bpe('a b c ab bc', { 'b c', 'a b' }), 'abc'))
      assert.are.equal('ab c', tokens(bpe('a b c ab bc', { { 'a', 'b' }, { 'b', 'c' } }), 'abc'))
      assert.are.equal(
         'hello Ġ Ġworld Ġ aa a',
         tokens(tokenizers.byteLevel(), 'hello  world aaa')
      )
   end)

   it('takes a word that is a token whole only if told to ignore merges', function()
      assert.are.equal('a b', tokens(bpe('a b ab', {}), 'ab'))
      assert.are.equal('ab', tokens(bpe('a b ab', {}, { ignore_merges = true }), 'ab'))
   end)

   it('marks the tokens that continue and end a word', function()
      local marks = { continuing_subword_prefix = '#', end_of_word_suffix = '$' }
      assert.are.equal('a #bc$', tokens(bpe('a #b #c$ #bc$', { '#b #c$' }, marks), 'abc'))
   end)

   it('drops, names, fuses or spells out what it does not know', function()
      assert.are.equal('a', tokens(bpe('a ?', {}), 'axy'))
      assert.are.equal('a ? ?', tokens(bpe('a ?', {}, { unk_token = '?' }), 'axy'))
      assert.are.equal('a ?', tokens(bpe('a ?', {}, { unk_token = '?', fuse_unk = true }), 'axy'))
      assert.are.equal('▁ab ▁ <0xC3> <0xA9>', tokens(tokenizers.byteFallback(), 'ab é'))
      assert.raises(
         function() tokens(bpe('a', {}, { unk_token = '?' }), 'x') end,
         'no token for "x"'
      )
   end)
end)

describe('Unigram', function()
   it(
      'takes the likeliest tokens rather than the longest',
      function() assert.are.equal('▁ c a bc', tokens(tokenizers.unigram(), 'cabc')) end
   )

   it('makes one token of an unknown run, or spells it out', function()
      local description = tokenizers.unigram()
      assert.are.equal('▁a <unk> b', tokens(description, 'axxb'))
      description.model.byte_fallback = true
      table.insert(description.model.vocab, { '<0x78>', 0 })
      assert.are.equal('▁a <0x78> <0x78> b <unk>', tokens(description, 'axxby'))
   end)
end)

describe('an added token', function()
   local function with(base, content, fields)
      table.insert(base.added_tokens, tokenizers.added(1000, content, fields))
      return base
   end

   it('is found anywhere, and the longest wins', function()
      local description = with(tokenizers.byteLevel(), '<|im_end|>!')
      assert.are.equal('a <|im_end|> <|im_end|>!', tokens(description, 'a<|im_end|><|im_end|>!'))
   end)

   it('takes the white space beside it if it strips', function()
      local function stripped(fields)
         return tokens(with(tokenizers.byteLevel(), '<m>', fields), 'a <m> b')
      end
      assert.are.equal('a Ġ <m> Ġ b', stripped {})
      assert.are.equal('a <m> Ġ b', stripped { lstrip = true })
      assert.are.equal('a Ġ <m> b', stripped { rstrip = true })
   end)

   it('is passed over inside a word if it is a single word', function()
      local description = with(tokenizers.byteLevel(), 'xy', { single_word = true })
      assert.are.equal('xy . x y z', tokens(description, 'xy.xyz'))
   end)

   it('is sought in the normalized text only if it says so', function()
      assert.are.equal('x ##y', tokens(with(tokenizers.wordPiece(), 'Xy'), 'XY'))
      assert.are.equal(
         'xy',
         tokens(with(tokenizers.wordPiece(), 'Xy', { normalized = true }), 'XY')
      )
   end)

   it('gets the next id beyond the vocabulary', function()
      local tokenizer = tokenizers.load(with(tokenizers.wordPiece(), '<new>'))
      assert.are.same(
         { 81, 81, 80 },
         { tokenizer:convertTokensToIds('<new>'), tokenizer:size(), tokenizer.vocabSize }
      )
   end)
end)
