local REPLACEMENT = '\239\191\189'

local ENTITIES = { ['&'] = '&amp;', ['<'] = '&lt;', ['>'] = '&gt;', ['"'] = '&quot;' }

---The characters beyond ASCII that XML allows, in UTF-8.
local CHARACTERS = {
   '^[\194-\223][\128-\191]',
   '^\224[\160-\191][\128-\191]',
   '^[\225-\236\238][\128-\191][\128-\191]',
   '^\237[\128-\159][\128-\191]',
   '^\239[\128-\190][\128-\191]',
   '^\239\191[\128-\189]',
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

---Any value as text of HTML or SVG. One stray byte would keep a whole SVG file from being shown.
---@param value any
---@return string
return function(value)
   local text = tostring(value):gsub('[\128-\255][\128-\191]*', validPart)
   return (text:gsub('[%z\1-\8\11\12\14-\31]', REPLACEMENT):gsub('[&<>"]', ENTITIES))
end
