---Characters in UTF-8, for which LuaJIT has no library.
local utf8 = {}

---The greatest code of a character.
utf8.LAST = 0x10FFFF

---The marks of a first byte, by the length of the character.
local LEADS = { 0, 0xC0, 0xE0, 0xF0 }

---As in Python's strings, a surrogate counts as a character.
---@param code integer up to `utf8.LAST`
---@return string
function utf8.encode(code)
   local length = code < 0x80 and 1 or code < 0x800 and 2 or code < 0x10000 and 3 or 4
   local tail = ''
   for _ = 2, length do
      tail, code = string.char(0x80 + code % 64) .. tail, bit.rshift(code, 6)
   end
   return string.char(LEADS[length] + code) .. tail
end

---@param character string
---@return integer? code nil unless the bytes are those that `utf8.encode` gives for one
function utf8.decode(character)
   local code = character:byte() - (LEADS[#character] or 0x100)
   if code < 0 then return nil end
   for i = 2, #character do
      code = code * 64 + character:byte(i) % 64
   end
   return code <= utf8.LAST and utf8.encode(code) == character and code or nil
end

---Text without the byte order mark with which some editors begin it.
---@param text string
---@return string
function utf8.unmarked(text) return (text:gsub('^\239\187\191', '')) end

return utf8
