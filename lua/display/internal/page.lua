---The page that shows all the windows, and reloads itself.
local escape = require 'display.internal.escape'

local HEAD = [[
<!DOCTYPE html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="5">
<title>display</title>
<style>
body { font: 14px sans-serif; background: #eee; display: flex; flex-wrap: wrap; gap: 12px;
       align-items: flex-start }
figure { margin: 0; padding: 8px; background: white; max-width: 100% }
figcaption { margin-bottom: 6px }
img { display: block; min-width: 128px; max-width: 100% }
pre { margin: 0; white-space: pre-wrap }
</style>
]]

-- A picture has its styles with it, as it also goes into notebooks.
local FRAME = '<div style="position: relative; display: inline-block">'
local LABEL = '<span style="position: absolute; left: %.2f%%; top: %.2f%%; padding: 0 3px; '
   .. 'color: white; background: #0009">%s</span>'

local LONGEST_TEXT = 4000

local page = {}

---An image under its labels.
---@param content display.internal.Content
---@param address string
---@return string
function page.picture(content, address)
   local width = content.width and (' width="%.0f"'):format(content.width) or ''
   local parts = { FRAME, ('<img src="%s" alt=""%s>'):format(address, width) }
   for _, label in ipairs(content.labels or {}) do
      table.insert(parts, LABEL:format(100 * label.left, 100 * label.top, escape(label.text)))
   end
   return table.concat(parts) .. '</div>'
end

---@param content display.internal.Content
local function bodyOf(content, address)
   local extension, bytes = content.extension, content.bytes
   if extension == 'png' or extension == 'svg' then return page.picture(content, address) end
   if extension ~= 'txt' then return ('<a href="%s">Play</a>'):format(address) end
   return ('<pre>%s%s</pre>'):format(
      escape(bytes:sub(1, LONGEST_TEXT)),
      #bytes > LONGEST_TEXT and '…' or ''
   )
end

---One window's part of the page.
---@param window display.internal.Window
---@param content display.internal.Content
---@return string
function page.figure(window, content)
   local address = ('%s?%d'):format(window.file, window.updated) -- which no cache has seen
   local form = '<figure><figcaption><a href="%s">%s</a></figcaption>%s</figure>\n'
   return form:format(address, escape(window.title or window.id), bodyOf(content, address))
end

---@param windows display.internal.Window[]
---@return string
function page.whole(windows)
   local parts = { HEAD }
   for i, window in ipairs(windows) do
      parts[i + 1] = window.figure
   end
   return table.concat(parts)
end

return page
