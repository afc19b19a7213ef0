---The case and the class of letters. Beyond ASCII they come from the C library's tables of Unicode,
---whatever the locale of the process is.
local ffi = require 'ffi'
local limits = require 'transformers.internal.jinja.limits'
local text = require 'transformers.internal.jinja.text'
local utf8 = require 'torch.internal.utf8'

ffi.cdef [[
void *jinja_newlocale(int categories, const char *name, void *base) asm("newlocale");
unsigned jinja_toupper(unsigned code, void *locale) asm("towupper_l");
unsigned jinja_tolower(unsigned code, void *locale) asm("towlower_l");
int jinja_isalpha(unsigned code, void *locale) asm("iswalpha_l");
]]

local C = ffi.C --[[@as any]]
local LC_CTYPE_MASK = 1

local letters = {}

local WIDE, ANY = '[\194-\244][\128-\191]*', '.[\128-\191]*'

local locale

local function unicode()
   if locale == nil then locale = C.jinja_newlocale(LC_CTYPE_MASK, 'C.UTF-8', nil) end
   if locale == nil then limits.fail('letters beyond ASCII need the locale C.UTF-8') end
   return locale
end

---@return fun(s: string): string
local function mapping(ascii, wide)
   local function convert(character)
      local code = text.decode(character)
      local other = wide(code, unicode())
      return other == code and character or utf8.encode(other)
   end
   return function(s) return text.substitute(ascii(s), WIDE, convert) end
end

letters.upper = mapping(string.upper, C.jinja_toupper)
letters.lower = mapping(string.lower, C.jinja_tolower)

---@param s string
---@return string
function letters.capitalize(s)
   local second = text.offset(s, 1)
   return text.concat(letters.upper(s:sub(1, second - 1)), letters.lower(s:sub(second)))
end

---Capitalizes each run of letters that have a case.
---@param s string
---@return string
function letters.title(s)
   local isInWord = false
   return text.substitute(s, ANY, function(character)
      local upper, lower = letters.upper(character), letters.lower(character)
      local chosen = isInWord and lower or upper
      isInWord = upper ~= lower
      return chosen
   end)
end

---@param character string
---@return boolean
function letters.isLetter(character)
   if #character == 1 then return character:find('[A-Za-z]') ~= nil end
   return C.jinja_isalpha(text.decode(character), unicode()) ~= 0
end

---@param s string
---@return boolean
function letters.isLower(s) return letters.lower(s) == s and letters.upper(s) ~= s end

---@param s string
---@return boolean
function letters.isUpper(s) return letters.upper(s) == s and letters.lower(s) ~= s end

return letters
