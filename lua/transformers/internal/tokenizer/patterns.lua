---The patterns of tokenizer.json, which are written for Oniguruma, as PCRE2 takes them.
local option = require 'torch.internal.options'

local patterns = {}

---The members of `\w`. PCRE2's own lacks the marks.
patterns.WORD = [[\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\x{24B6}-\x{24E9}\x{1F130}-\x{1F149}]]
   .. [[\x{1F150}-\x{1F169}\x{1F170}-\x{1F189}]]

---The escapes that stand for other classes in the two libraries. A capital is the complement.
local CLASSES = { w = patterns.WORD, h = '0-9A-Fa-f', v = [[\x0B]] }

local function translateEscape(part, letter, isInClass)
   local members = CLASSES[letter:lower()]
   if not members then return '\\' .. letter end
   local isComplement = not CLASSES[letter]
   -- Outside a class, Oniguruma also takes these numbers of Latin-1 for parts of words.
   if members == patterns.WORD and not isInClass then members = members .. '²³¹¼½¾' end
   if not isInClass then return (isComplement and '[^' or '[') .. members .. ']' end
   if isComplement then part:refuse('\\%s in a class of a pattern is not supported', letter) end
   return members
end

---What PCRE2 would silently read in another way is translated, or else refused.
---@param part transformers.Part
---@param regex string
local function translate(part, regex)
   local pieces, at, isInClass = {}, 1, false
   while at <= #regex do
      local piece = regex:match('^\\u%x%x%x%x', at)
         or regex:match('^\\.', at)
         or regex:match('^%[:^?%a+:%]', at)
         or not isInClass and regex:match('^%[^?%]?', at)
         or regex:match('^&&', at)
         or regex:match('^{,%d+}', at)
         or regex:sub(at, at)
      at = at + #piece
      if piece:find('^\\u%x') then
         piece = '\\x{' .. piece:sub(3) .. '}'
      elseif piece:find('^\\.') then
         piece = translateEscape(part, piece:sub(2), isInClass)
      elseif not isInClass and piece == '(' and regex:find('^%?[%a-]*m', at) then
         part:refuse('the flag m in a pattern is not supported')
      elseif not isInClass then
         isInClass, piece = piece:sub(1, 1) == '[', piece:gsub('^{,', '{0,')
      elseif piece == '[' or piece == '&&' then
         part:refuse('%s in a class of a pattern is not supported', piece)
      else
         isInClass = piece ~= ']'
      end
      table.insert(pieces, piece)
   end
   return table.concat(pieces)
end

---The `pattern` of a component.
---@param part transformers.Part
---@return 'TOK_LITERAL'|'TOK_REGEX' kind
---@return string pattern
function patterns.read(part)
   local pattern = part:part('pattern')
   if pattern:has('String') then return 'TOK_LITERAL', pattern:need('String', option.text) end
   return 'TOK_REGEX', translate(part, pattern:need('Regex', option.text))
end

return patterns
