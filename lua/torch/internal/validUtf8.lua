local REPLACEMENT = '\239\191\189'

---The characters beyond ASCII.
local CHARACTERS = {
   '^[\194-\223][\128-\191]',
   '^\224[\160-\191][\128-\191]',
   '^[\225-\236\238\239][\128-\191][\128-\191]',
   '^\237[\128-\159][\128-\191]',
   '^\240[\144-\191][\128-\191][\128-\191]',
   '^[\241-\243][\128-\191][\128-\191][\128-\191]',
   '^\244[\128-\143][\128-\191][\128-\191]',
}

local function validPart(bytes)
   for _, pattern in ipairs(CHARACTERS) do
      local character = bytes:match(pattern)
      if character then return character .. (character == bytes and '' or REPLACEMENT) end
   end
   return REPLACEMENT
end

---A text with U+FFFD for whatever in it is not UTF-8.
---@param text string
---@return string
return function(text) return (text:gsub('[\128-\255][\128-\191]*', validPart)) end
