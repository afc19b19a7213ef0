---The content of a window as a cell's output, in a form for each MIME type.
local escape = require 'display.internal.escape'
local native = require 'th.kernel.native'
local page = require 'display.internal.page'

local SOUNDS = { aac = 'audio/aac', mp3 = 'audio/mpeg', ogg = 'audio/ogg', wav = 'audio/wav' }

---The classes keep MathJax, old and new, from taking dollars for formulas.
local function captioned(html, caption)
   local heading = caption and ('<div>%s</div>'):format(escape(caption)) or ''
   return ('<div class="tex2jax_ignore mathjax_ignore">%s%s</div>'):format(heading, html)
end

---@param content display.internal.Content
local function ofPng(content, caption)
   local png = native.base64(content.bytes)
   local forms = { ['image/png'] = png, ['text/plain'] = caption or 'a picture' }
   if caption or content.width or content.labels and content.labels[1] then
      local picture = page.picture(content, 'data:image/png;base64,' .. png)
      forms['text/html'] = captioned(picture, caption)
   end
   return forms
end

---@param content display.internal.Content
---@param caption? any
---@return table<string, string> forms
return function(content, caption)
   local extension, bytes = content.extension, content.bytes
   caption = caption and tostring(caption) or nil
   if extension == 'png' then return ofPng(content, caption) end
   if extension == 'txt' then
      return { ['text/plain'] = caption and caption .. '\n' .. bytes or bytes }
   end
   if extension == 'svg' then
      return { ['image/svg+xml'] = bytes, ['text/plain'] = caption or 'a plot' }
   end
   local form = '<audio controls src="data:%s;base64,%s"></audio>'
   local player = form:format(SOUNDS[extension], native.base64(bytes))
   return { ['text/html'] = captioned(player, caption), ['text/plain'] = caption or 'a sound' }
end
