---Turns the text of a doc comment into Markdown. Only `code`, lists and indented code are markup;
---any `*`, `_` or `<` stays the character that it is.
local markdown = {}

local ENTITIES = { ['&'] = '&amp;', ['<'] = '&lt;', ['>'] = '&gt;' }

local function escaped(text)
   text = text:gsub('[\\`*_%[%]{}#]', '\\%0')
   return (text:gsub('[&<>]', ENTITIES))
end

---@param text string
---@param link fun(code: string): string? where a piece of code should lead
---@return string
local function inline(text, link)
   local pieces, at = {}, 1
   for first, code, after in text:gmatch('()`([^`]+)`()') do
      local target = link(code)
      table.insert(pieces, escaped(text:sub(at, first - 1)))
      table.insert(pieces, (target and '[`%s`](%s)' or '`%s`'):format(code, target))
      at = after
   end
   local line = table.concat(pieces) .. escaped(text:sub(at))
   return (line:gsub('^[-+]', '\\%0'):gsub('^(%d+)%.', '%1\\.'))
end

---The paragraphs, list items and lines of code of a text, each with its wrapped lines joined.
---@param text string
---@return { kind: 'paragraph'|'item'|'code', text: string, indent?: string }[]
function markdown.blocks(text)
   local blocks, open = {}, nil
   for line in (text .. '\n'):gmatch('(.-)\n') do
      local indent, item = line:match('^( *)[*-] (.*)')
      local inCode = line:find('^    ') and (not open or open.kind == 'code')
      if line == '' then
         open = nil
      elseif inCode and open then
         open.text = open.text .. '\n' .. line:sub(5)
      elseif inCode then
         open = { kind = 'code', text = line:sub(5) }
      elseif item and (not open or open.kind == 'item' or open.text:find(':$')) then
         open = { kind = 'item', text = item, indent = #indent < 4 and '' or '    ' }
      elseif open and open.kind ~= 'code' then
         open.text = open.text .. ' ' .. line:match('^%s*(.*)')
      else
         open = { kind = 'paragraph', text = line }
      end
      if open and open ~= blocks[#blocks] then table.insert(blocks, open) end
   end
   return blocks
end

---@param code string
---@param language string
---@return string
function markdown.fenced(code, language) return ('```%s\n%s\n```'):format(language, code) end

---@param text string
---@param link? fun(code: string): string? where a piece of code should lead
---@return string
function markdown.of(text, link)
   link = link or function() end
   local pieces, previous = {}, nil
   for _, block in ipairs(markdown.blocks(text)) do
      if previous then
         table.insert(pieces, previous == 'item' and block.kind == 'item' and '\n' or '\n\n')
      end
      if block.kind == 'code' then
         table.insert(pieces, markdown.fenced(block.text, 'lua'))
      else
         table.insert(
            pieces,
            (block.indent and block.indent .. '* ' or '') .. inline(block.text, link)
         )
      end
      previous = block.kind
   end
   return table.concat(pieces)
end

---What a reader should see of a text: all but its markup.
---@param text string
---@return string
function markdown.plain(text)
   local pieces = {}
   for i, block in ipairs(markdown.blocks(text)) do
      pieces[i] = block.kind == 'code' and block.text or block.text:gsub('`', '')
   end
   return table.concat(pieces, ' ')
end

return markdown
