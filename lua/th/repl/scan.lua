---Reads enough of an entry to tell its code from its strings, its comments and its commands.

---The Lua that a line such as `$ ls` or `?torch.sum` stands for, if one starts at `at`. Neither is
---Lua itself, so they may stand between any statements.
---@return string? statement on as many lines
---@return string? text what it replaces
local function commandAt(entry, at)
   local text = entry:match('^[^\n]*', at)
   local call = 'do require("th.repl.entries").%s(%q) end'
   if text:find('^%s*%$') then
      while text:find('\\$') and at + #text <= #entry do
         text = text .. entry:match('^\n[^\n]*', at + #text)
      end
      return call:format('shell', text:match('%$(.*)')), text
   end
   local line = text:gsub('%-%-.*', '')
   local subject = line:match('^%s*%?%s*(.-)%s*$') or line:match('^%s*([%w_.:]+)%?%s*$')
   return subject and call:format('help', subject), text
end

---The position of the last byte of the long bracket that opens at `at`, or false if it stays open.
---@return integer|false|nil last nil if none opens there
local function endOfLong(entry, at)
   local level = entry:match('^%[(=*)%[', at)
   return level and (select(2, entry:find(']' .. level .. ']', at, true)) or false)
end

---The same for a string in quotes.
---@return integer|false
local function endOfQuoted(entry, at)
   local stops = '[\\' .. entry:sub(at, at) .. ']'
   local last = entry:find(stops, at + 1)
   while last and entry:sub(last, last) == '\\' do
      last = entry:find(stops, last + 2)
   end
   return last or false
end

---The string, the comment or the other code that starts at `at`. What stays open takes the rest,
---and is left for Lua to complain of.
---@return 'string'|'comment'|'code' kind
---@return string text
local function pieceAt(entry, at)
   if entry:find('^%-%-', at) then
      local last = endOfLong(entry, at + 2)
      if last == nil then return 'comment', entry:match('^[^\n]*', at) end
      return last and 'comment' or 'string', entry:sub(at, last or -1)
   end
   local last = (entry:find('^["\']', at) and endOfQuoted or endOfLong)(entry, at)
   if last ~= nil then return 'string', entry:sub(at, last or -1) end
   return 'code', entry:match('^[^\n][^\n"\'[-]*', at) or '\n'
end

---@param entry string
---@return string code with blanks for its comments, and Lua for its commands, on the same lines
---@return string outline the same with each byte of a string or a command as `"`
return function(entry)
   local code, outline, at = {}, {}, 1
   while at <= #entry do
      local piece, text, kind
      if at == 1 or entry:sub(at - 1, at - 1) == '\n' then
         piece, text = commandAt(entry, at)
      end
      if not piece then
         kind, text = pieceAt(entry, at)
         piece = kind == 'comment' and text:gsub('[^\n]', ' ') or text
      end
      code[#code + 1] = piece
      outline[#code] = (kind == 'code' or kind == 'comment') and piece or ('"'):rep(#piece)
      at = at + #text
   end
   return table.concat(code), table.concat(outline)
end
