local validUtf8 = require 'torch.internal.validUtf8'

local REPLACEMENT = '\239\191\189'

local ENTITIES = { ['&'] = '&amp;', ['<'] = '&lt;', ['>'] = '&gt;', ['"'] = '&quot;' }

---Any value as text of HTML or SVG. One stray byte would keep a whole SVG file from being shown, as
---would a control character, U+FFFE or U+FFFF.
---@param value any
---@return string
return function(value)
   local text = validUtf8(tostring(value)):gsub('\239\191[\190\191]', REPLACEMENT)
   return (text:gsub('[%z\1-\8\11\12\14-\31]', REPLACEMENT):gsub('[&<>"]', ENTITIES))
end
