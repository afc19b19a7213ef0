---GPT-2's tokenizer: text is cut into words, and the bytes of each word are merged pair by pair.
local ffi = require 'ffi'

-- Cutting needs Unicode's letters and numbers, which PCRE2 knows. Any system with git has it.
ffi.cdef [[
void *pcre2_compile_8(const char *pattern, size_t length, uint32_t options, int *error,
                      size_t *errorOffset, void *context);
void *pcre2_match_data_create_8(uint32_t pairs, void *context);
int pcre2_match_8(const void *code, const char *text, size_t length, size_t start,
                  uint32_t options, void *match, void *context);
size_t *pcre2_get_ovector_pointer_8(void *match);
]]
local pcre, PCRE2_NO_UTF_CHECK = ffi.load('libpcre2-8.so.0'), 0x40000000

local WORD = [[(*UTF)(*UCP)'(?:[sdmt]|ll|ve|re)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+]]
local pattern = pcre.pcre2_compile_8(WORD, #WORD, 0, ffi.new('int[1]'), ffi.new('size_t[1]'), nil)
local match = pcre.pcre2_match_data_create_8(1, nil)

local function wordsOf(text)
   local words, start = {}, 0
   while start < #text do
      local flags = start > 0 and PCRE2_NO_UTF_CHECK or 0
      local found = pcre.pcre2_match_8(pattern, text, #text, start, flags, match, nil)
      assert(found > 0, 'the text is not UTF-8')
      local stop = tonumber(pcre.pcre2_get_ovector_pointer_8(match)[1]) --[[@as integer]]
      words[#words + 1], start = text:sub(start + 1, stop), stop
   end
   return words
end

-- The vocabulary spells each byte as a visible character: itself, or else the next from U+0100 on.
local characterOf, byteOf, spare = {}, {}, 256
for byte = 0, 255 do
   local code = byte
   if byte <= 32 or byte >= 127 and byte <= 160 or byte == 173 then
      code, spare = spare, spare + 1
   end
   local character = code < 128 and string.char(code)
      or string.char(192 + math.floor(code / 64), 128 + code % 64)
   characterOf[string.char(byte)], byteOf[character] = character, string.char(byte)
end

---@class examples.Tokenizer
---@field ids table<string, integer> by token, counted from 1
---@field tokens string[] by id
---@field ranks table<string, integer> by pair; the lowest is merged first
local Tokenizer = {}
Tokenizer.__index = Tokenizer

---@param vocabulary table<string, integer> from vocab.json, which counts from 0
---@param merges string the text of merges.txt
---@return examples.Tokenizer
function Tokenizer.new(vocabulary, merges)
   local ids, tokens, ranks, rank = {}, {}, {}, 0
   for token, id in pairs(vocabulary) do
      ids[token], tokens[id + 1] = id + 1, token
   end
   for pair in merges:gmatch('[^\r\n]+') do
      ranks[pair], rank = rank, rank + 1
   end
   return setmetatable({ ids = ids, tokens = tokens, ranks = ranks }, Tokenizer)
end

local function merged(word, ranks)
   local parts = {}
   for byte in word:gmatch('.') do
      table.insert(parts, characterOf[byte])
   end
   while true do
      local best, lowest = nil, math.huge
      for i = 1, #parts - 1 do
         local rank = ranks[parts[i] .. ' ' .. parts[i + 1]]
         if rank and rank < lowest then
            best, lowest = i, rank
         end
      end
      if not best then return parts end
      parts[best] = parts[best] .. table.remove(parts, best + 1)
   end
end

---@param text string
---@return integer[] ids
function Tokenizer:encode(text)
   local ids = {}
   for _, word in ipairs(wordsOf(text)) do
      for _, token in ipairs(merged(word, self.ranks)) do
         ids[#ids + 1] = assert(self.ids[token], 'the vocabulary lacks ' .. token)
      end
   end
   return ids
end

---@param id integer
---@return string bytes which may be only a part of a character
function Tokenizer:decode(id) return (self.tokens[id]:gsub('.[\128-\191]*', byteOf)) end

return Tokenizer
