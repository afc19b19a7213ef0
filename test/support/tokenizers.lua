-- Tiny tokenizers, as Hugging Face stores them. The ids in these comments count from 1.
local cjson = require 'cjson'
local tablex = require 'pl.tablex'
local utils = require 'pl.utils'

local tokenizers = {}

-- A model's `vocab`, from a list of tokens or a string with spaces between them.
function tokenizers.vocabulary(tokens)
   local ids = tablex.index_map(type(tokens) == 'string' and utils.split(tokens, ' ') or tokens)
   return tablex.map(function(id) return id - 1 end, ids)
end

-- An entry of `added_tokens`. It is special, unless `fields` says otherwise.
function tokenizers.added(id, content, fields)
   local token = { id = id - 1, content = content, special = true, normalized = false }
   token.single_word, token.lstrip, token.rstrip = false, false, false
   return tablex.update(token, fields or {})
end

-- Writes a tokenizer.json and, if there is one, a tokenizer_config.json.
function tokenizers.write(folder, description, config)
   assert(paths.mkdir(folder))
   assert(utils.writefile(folder .. '/tokenizer.json', cjson.encode(description)))
   if config then
      assert(utils.writefile(folder .. '/tokenizer_config.json', cjson.encode(config)))
   end
end

-- The character by which GPT-2 spells each byte, in order.
local function spelledBytes()
   local tokens, spare = {}, 256
   for byte = 0, 255 do
      local c = byte
      if byte <= 32 or byte >= 127 and byte <= 160 or byte == 173 then
         c, spare = spare, spare + 1
      end
      tokens[byte + 1] = c < 128 and string.char(c)
         or string.char(192 + math.floor(c / 64), 128 + c % 64)
   end
   return tokens
end

local MERGES = {
   'h e',
   'l l',
   'Ġ t',
   'Ġt he',
   'he ll',
   'hell o',
   'Ġ w',
   'o r',
   'Ġw or',
   'l d',
   'Ġwor ld',
   'Ġ Ġ',
   'a a',
}

-- 272 tokens: each byte plus 1, then MERGES, then <|endoftext|>, <|im_start|> and <|im_end|>.
function tokenizers.byteLevel()
   local tokens, added = spelledBytes(), {}
   for _, merge in ipairs(MERGES) do
      table.insert(tokens, (merge:gsub(' ', '')))
   end
   for i, content in ipairs { '<|endoftext|>', '<|im_start|>', '<|im_end|>' } do
      table.insert(tokens, content)
      added[i] = tokenizers.added(#tokens, content)
   end
   local byteLevel = { type = 'ByteLevel', add_prefix_space = false, trim_offsets = true }
   return {
      added_tokens = added,
      pre_tokenizer = byteLevel,
      model = { type = 'BPE', vocab = tokenizers.vocabulary(tokens), merges = tablex.copy(MERGES) },
      decoder = tablex.copy(byteLevel),
   }
end

-- 80 tokens: [PAD], [UNK], [CLS], [SEP], [MASK], some words, and the letters to spell any other.
function tokenizers.wordPieces()
   local tokens = utils.split(
      "[PAD] [UNK] [CLS] [SEP] [MASK] . , ! ? ' hello world the cat sat on mat one two word un "
         .. 'play cafe 中 文 ##ing ##ed ##able',
      ' '
   )
   for letter in ('abcdefghijklmnopqrstuvwxyz'):gmatch('.') do
      tablex.insertvalues(tokens, { letter, '##' .. letter })
   end
   return tokens
end

-- An uncased BERT's, with those tokens.
function tokenizers.wordPiece()
   local tokens, added = tokenizers.wordPieces(), {}
   for id = 1, 5 do
      added[id] = tokenizers.added(id, tokens[id])
   end
   return {
      added_tokens = added,
      normalizer = {
         type = 'BertNormalizer',
         clean_text = true,
         handle_chinese_chars = true,
         lowercase = true,
      },
      pre_tokenizer = { type = 'BertPreTokenizer' },
      model = {
         type = 'WordPiece',
         vocab = tokenizers.vocabulary(tokens),
         unk_token = '[UNK]',
         continuing_subword_prefix = '##',
         max_input_chars_per_word = 100,
      },
      post_processor = { type = 'BertProcessing', cls = { '[CLS]', 2 }, sep = { '[SEP]', 3 } },
      decoder = { type = 'WordPiece', prefix = '##', cleanup = true },
   }
end

-- A `precompiled_charsmap` for two rules: ª becomes a, and ﬁ becomes fi.
function tokenizers.charsmap()
   local ffi = require 'ffi'
   local units, replacements, blocks = ffi.new('uint32_t[?]', 1 + 7 * 256), '', 1
   -- The children of each node have a block of 256 units, and the root's have the second.
   units[0], units[1] = 4 * 7 * 256, 256 * 1024
   for _, rule in ipairs { { 'ª', 'a' }, { 'ﬁ', 'fi' } } do
      local block = 1
      for i = 1, #rule[1] do
         local byte, isLast = rule[1]:byte(i), i == #rule[1]
         local node = 256 * block + byte
         block, blocks = blocks + 1, blocks + 1
         units[1 + node] = require('bit').bxor(node, 256 * block) * 1024
            + (isLast and 256 or 0)
            + byte
      end
      units[1 + 256 * block] = 2 ^ 31 + #replacements
      replacements = replacements .. rule[2] .. '\0'
   end
   local path = paths.tmpname()
   assert(utils.writefile(path, ffi.string(units, ffi.sizeof(units)) .. replacements, true))
   local text = sys.execute('base64 -w 0 ' .. utils.quote_arg(path))
   os.remove(path)
   return text
end

-- One like T5's, with 12 tokens.
function tokenizers.unigram()
   local metaspace = { type = 'Metaspace', replacement = '▁', prepend_scheme = 'always' }
   local vocabulary = { { '<pad>', 0 }, { '</s>', 0 }, { '<unk>', 0 } }
   for token, score in ('▁ 2 a 3 b 3 c 3 ab 4 bc 2 ▁a 4 fi 3 . 3'):gmatch('(%S+) (%d)') do
      table.insert(vocabulary, { token, -tonumber(score) })
   end
   local ending = { SpecialToken = { id = '</s>', type_id = 0 } }
   local function text(id) return { Sequence = { id = id, type_id = 0 } } end
   return {
      added_tokens = { tokenizers.added(1, '<pad>'), tokenizers.added(2, '</s>') },
      normalizer = { type = 'Precompiled', precompiled_charsmap = tokenizers.charsmap() },
      pre_tokenizer = {
         type = 'Sequence',
         pretokenizers = { { type = 'WhitespaceSplit' }, metaspace },
      },
      model = { type = 'Unigram', unk_id = 2, vocab = vocabulary },
      post_processor = {
         type = 'TemplateProcessing',
         single = { text('A'), ending },
         pair = { text('A'), ending, text('B'), ending },
         special_tokens = { ['</s>'] = { id = '</s>', ids = { 1 }, tokens = { '</s>' } } },
      },
      decoder = tablex.copy(metaspace),
   }
end

-- One like Llama 2's, whose tokens from the 9th on are <0x00> to <0xFF>.
function tokenizers.byteFallback()
   local tokens = utils.split('<unk> <s> </s> ▁ a b ▁a ▁ab', ' ')
   for byte = 0, 255 do
      table.insert(tokens, ('<0x%02X>'):format(byte))
   end
   local function replace(old, new)
      return { type = 'Replace', pattern = { String = old }, content = new }
   end
   return {
      added_tokens = { tokenizers.added(2, '<s>'), tokenizers.added(3, '</s>') },
      normalizer = {
         type = 'Sequence',
         normalizers = { { type = 'Prepend', prepend = '▁' }, replace(' ', '▁') },
      },
      model = {
         type = 'BPE',
         vocab = tokenizers.vocabulary(tokens),
         merges = { { '▁', 'a' }, { '▁a', 'b' } },
         unk_token = '<unk>',
         fuse_unk = true,
         byte_fallback = true,
      },
      decoder = {
         type = 'Sequence',
         decoders = {
            replace('▁', ' '),
            { type = 'ByteFallback' },
            { type = 'Fuse' },
            { type = 'Strip', content = ' ', start = 1, stop = 0 },
         },
      },
   }
end

-- Writes a whole tokenizer, with any further fields of its config, and returns its size.
local function writer(describe, class)
   return function(folder, config)
      local description = describe()
      tokenizers.write(folder, description, tablex.union({ tokenizer_class = class }, config or {}))
      return tablex.size(description.model.vocab)
   end
end

tokenizers.writeByteLevel = writer(tokenizers.byteLevel, 'GPT2Tokenizer')
tokenizers.writeWordPiece = writer(tokenizers.wordPiece, 'BertTokenizer')

-- The tokenizer that `write` would make, by way of a folder that is gone afterwards.
function tokenizers.load(description, config)
   local folder = paths.tmpname()
   tokenizers.write(folder, description, config)
   local ok, result = pcall(require('transformers').Tokenizer, folder)
   paths.rmall(folder, 'yes')
   return ok and result or error(result, 0)
end

return tokenizers
