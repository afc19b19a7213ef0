---Python's strings, on UTF-8 and within the limits. A character is a byte with the continuation
---bytes that follow it, so that malformed text passes through as it is.
local bit = require 'bit'
local limits = require 'transformers.internal.jinja.limits'
local utf8 = require 'torch.internal.utf8'

local text = {}

-- Characters

local function continues(s, at) return bit.band(s:byte(at) or 0, 0xC0) == 0x80 end

---Where the character after the one at `at` starts.
local function after(s, at)
   local from = at
   repeat
      at = at + 1
   until not continues(s, at)
   limits.scan(at - from)
   return at
end

---Where the character before the one at `at` starts.
local function before(s, at)
   local from = at
   repeat
      at = at - 1
   until at == 1 or not continues(s, at)
   limits.scan(from - at)
   return at
end

---@param character string
---@return integer code that of the replacement character, if it is malformed
function text.decode(character) return utf8.decode(character) or 0xFFFD end

---@param s string
---@return integer
function text.length(s)
   limits.scan(#s)
   local length = #s
   for at = 2, #s do
      if continues(s, at) then length = length - 1 end
   end
   return length
end

---@param s string
---@return string[]
function text.characters(s)
   local characters, at = {}, 1
   while at <= #s do
      local following = after(s, at)
      limits.checkList(#characters + 1)
      characters[#characters + 1], at = s:sub(at, following - 1), following
   end
   return characters
end

---Where a character starts, or the nearer end if there is none. It costs only the way there.
---@param s string
---@param index integer from 0, or from the end if it is negative
---@return integer
function text.offset(s, index)
   local direction = index < 0 and -1 or 1
   local from, limit = index < 0 and #s + 1 or 1, index < 0 and 1 or #s + 1
   local at, left = from, math.abs(index)
   while left > 0 and at ~= limit do
      at = at + direction
      if not continues(s, at) then left = left - 1 end
   end
   limits.scan(math.abs(at - from))
   return at
end

-- Making strings

---`string.sub`, paid for.
---@param s string
---@param first integer
---@param last? integer
---@return string
function text.sub(s, first, last)
   local part = s:sub(first, last)
   limits.copy(#part)
   return part
end

---@param a string
---@param b string
---@return string
function text.concat(a, b)
   limits.checkString(#a + #b)
   limits.copy(#a + #b)
   return a .. b
end

---@param s string
---@param count integer
---@return string
function text.rep(s, count)
   if count <= 0 or s == '' then return '' end
   limits.checkString(#s * count)
   limits.scan(#s * count)
   return s:rep(count)
end

---@param parts string[]
---@param separator string
---@return string
function text.join(parts, separator)
   local size = #separator * math.max(#parts - 1, 0)
   for _, part in ipairs(parts) do
      size = size + #part
   end
   limits.checkString(size)
   limits.spend(#parts)
   limits.copy(size)
   return table.concat(parts, separator)
end

---@param buffer string.buffer
---@param s string
function text.write(buffer, s)
   limits.checkString(#buffer + #s)
   limits.copy(#s)
   buffer:put(s)
end

---`string.gsub`, paid for, with a pattern that never backtracks far.
---@param s string
---@param pattern string
---@param replace fun(match: string, ...: string): string
---@return string
function text.substitute(s, pattern, replace)
   local size = #s
   limits.scan(4 * size)
   return (
      s:gsub(pattern, function(match, ...)
         local replacement = replace(match, ...)
         size = size + #replacement - #match
         limits.checkString(size)
         limits.spend(4)
         limits.copy(#replacement)
         return replacement
      end)
   )
end

-- Searching

---`string.find` can take the product of the two lengths, so it is given only so much to look for.
local PREFIX = 32

---@param s string
---@param part string
---@param from integer
---@return integer? at
function text.find(s, part, from)
   local prefix = part:sub(1, PREFIX)
   while from + #part <= #s + 1 do
      local at = s:find(prefix, from, true)
      limits.scan((at or #s) - from + #prefix)
      if not at or prefix == part or text.sub(s, at, at + #part - 1) == part then return at end
      from = at + 1
   end
   return nil
end

---@param s string
---@param separator string not empty
---@param most? integer of cuts; no limit if it is negative
---@return string[]
function text.split(s, separator, most)
   local parts, from = {}, 1
   while #parts ~= most do
      local at = text.find(s, separator, from)
      if not at then break end
      limits.checkList(#parts + 2)
      parts[#parts + 1], from = text.sub(s, from, at - 1), at + #separator
   end
   parts[#parts + 1] = text.sub(s, from)
   return parts
end

---@param s string
---@param old string
---@param new string
---@param most? integer
---@return string
function text.replace(s, old, new, most)
   if old ~= '' then return text.join(text.split(s, old, most), new) end
   local parts = text.characters(s)
   table.insert(parts, '')
   for i = 1, math.min(most and most >= 0 and most or #parts, #parts) do
      parts[i] = text.concat(new, parts[i])
   end
   return text.join(parts, '')
end

---@param s string
---@return string[] lines without their ends
function text.lines(s)
   local lines = text.split(text.replace(text.replace(s, '\r\n', '\n'), '\r', '\n'), '\n')
   if lines[#lines] == '' then table.remove(lines) end
   return lines
end

-- White space

---The characters that Python takes for white space.
---@type table<string, boolean>
text.SPACES = {}
-- stylua: ignore
for _, range in ipairs {
   { 0x09, 0x0D }, { 0x1C, 0x20 }, { 0x85 }, { 0xA0 }, { 0x1680 }, { 0x2000, 0x200A },
   { 0x2028, 0x2029 }, { 0x202F }, { 0x205F }, { 0x3000 },
} do
   for code = range[1], range[#range] do
      text.SPACES[utf8.encode(code)] = true
   end
end

---@param characters? string by default, white space
local function setOf(characters)
   if not characters then return text.SPACES end
   local set = {}
   for _, character in ipairs(text.characters(characters)) do
      set[character] = true
   end
   return set
end

---The end of a run of characters that are all in a set, or all outside it.
local function skip(s, at, set, isIn)
   while at <= #s do
      local following = after(s, at)
      if (set[s:sub(at, following - 1)] or false) ~= isIn then break end
      at = following
   end
   return at
end

---@param s string
---@param at integer
---@return integer at the first place from there on that is not white space
function text.skipSpace(s, at) return skip(s, at, text.SPACES, true) end

---@param s string
---@param characters? string
---@return string
function text.lstrip(s, characters)
   local first = skip(s, 1, setOf(characters), true)
   return first == 1 and s or text.sub(s, first)
end

---@param s string
---@param characters? string
---@return string
function text.rstrip(s, characters)
   local set, stop = setOf(characters), #s + 1
   while stop > 1 do
      local at = before(s, stop)
      if not set[s:sub(at, stop - 1)] then break end
      stop = at
   end
   return stop > #s and s or text.sub(s, 1, stop - 1)
end

---@param s string
---@param characters? string
---@return string
function text.strip(s, characters) return text.rstrip(text.lstrip(s, characters), characters) end

---Splits at runs of white space.
---@param s string
---@param most? integer
---@return string[]
function text.words(s, most)
   local words, at = {}, text.skipSpace(s, 1)
   while at <= #s do
      local stop = #words == most and #s + 1 or skip(s, at, text.SPACES, false)
      limits.checkList(#words + 1)
      words[#words + 1], at = text.sub(s, at, stop - 1), text.skipSpace(s, stop)
   end
   return words
end

return text
