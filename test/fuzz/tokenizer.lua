-- tokenizer.json. One that loads must also encode and decode.
local cjson = require 'cjson'
local draw = require 'test.support.draw'
local mutate = require 'test.fuzz.mutate'
local tablex = require 'pl.tablex'
local tokenizers = require 'test.support.tokenizers'
local transformers = require 'transformers'
local writefile = require('pl.utils').writefile

local TEXT = "Hello  wörld's ª\204\129 ﬁ abc 12 中文 🙂\0\n<s> [MASK]</s><|im_end|>"

local function withOtherSteps()
   local description = tokenizers.byteLevel()
   local words = { Regex = [[(?i:'s)|\p{L}+|[\w\d]{1,3}|\s+(?!\S)]] }
   local strip = { type = 'Strip', strip_left = true, strip_right = true }
   description.normalizer = {
      type = 'Sequence',
      normalizers = { { type = 'NFKC' }, strip },
   }
   description.pre_tokenizer = {
      type = 'Sequence',
      pretokenizers = {
         { type = 'Split', pattern = words, behavior = 'MergedWithNext', invert = false },
         { type = 'Digits', individual_digits = true },
         description.pre_tokenizer,
      },
   }
   local flags = { lstrip = true, rstrip = true, single_word = true, normalized = true }
   table.insert(description.added_tokens, tokenizers.added(273, 'abc', flags))
   return description
end

-- A table somewhere in a value, and one of its keys.
local function somewhere(value)
   local keys = tablex.keys(value)
   table.sort(keys)
   local key = keys[1] and draw.oneOf(keys) or 'type'
   if type(value[key]) == 'table' and draw.integer(1, 4) > 1 then return somewhere(value[key]) end
   return value, key
end

-- Damage to the bytes seldom leaves JSON, so most is done to the parsed values.
local function damage(input, other)
   local ok, value = pcall(cjson.decode, input)
   if not ok or type(value) ~= 'table' or draw.integer(1, 5) == 1 then
      return mutate(input, other)
   end
   local owner, key = somewhere(value)
   local donor, donorKey = somewhere(cjson.decode(other))
   local odd = { cjson.null, true, false, -1, 0.5, 2 ^ 30, 1e30, '', '\255', {}, { {} } }
   if type(owner[key]) == 'string' and draw.boolean() then
      owner[key] = mutate(owner[key], TEXT)
   else
      owner[key] = draw.oneOf { donor[donorKey], draw.oneOf(odd) }
   end
   return select(2, pcall(cjson.encode, value))
end

---@type test.fuzz.Format
return {
   seeds = function()
      local t = tokenizers
      return tablex.imap(
         cjson.encode,
         { t.wordPiece(), t.unigram(), t.byteFallback(), withOtherSteps() }
      )
   end,
   mutate = damage,
   read = function(input, folder)
      assert(writefile(folder .. '/tokenizer.json', input, true))
      local tokenizer = transformers.Tokenizer(folder)
      local ids = tokenizer:encode(TEXT, { textPair = TEXT, maxLength = 100 })
      local stream = tokenizer:decodeStream()
      tokenizer:decode(ids)
      tablex.foreachi(ids, function(id) stream:step(id) end)
      stream:flush()
   end,
}
