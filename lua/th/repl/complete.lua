---Completes globals, fields, methods and, in strings and shell commands, the names of files.
local names = require 'th.repl.names'
local paths = require 'paths'

local INDENT = '   '
local KEYWORDS = [[and break do else elseif end false for function goto if in local nil not or
   repeat return then true until while]]

---The text of the string that is still open at the end of `code`, if there is one.
---@return string?
local function openString(code)
   local quote, start, escaped
   for i, character in code:gmatch('()(.)') do
      if escaped or character == '\\' then
         escaped = not escaped
      elseif character == quote or character == '\n' then
         quote = nil
      elseif not quote and character:find('["\']') then
         quote, start = character, i + 1
      end
   end
   return quote and code:sub(start)
end

---@return string typed the part of a name that is there already
---@return string[] candidates
local function files(path)
   local folder, typed = path:match('^(.-)([^/]*)$')
   local found = {}
   if not paths.dirp(folder .. '.') then return typed, found end
   for name in paths.files(folder .. '.') do
      local isShown = name ~= '.' and name ~= '..' and (typed ~= '' or name:sub(1, 1) ~= '.')
      if isShown then table.insert(found, name .. (paths.dirp(folder .. name) and '/' or '')) end
   end
   return typed, found
end

---@return string typed
---@return string[] candidates
local function members(code)
   local chain = code:reverse():match('^[%w_.:%[%]]*'):reverse():gsub('^.*%.%.', '')
   while chain:gsub('%b[]', ''):find('%[') do -- An open bracket starts another expression.
      chain = chain:match('%[(.*)')
   end
   local owner, typed = chain:match('^(.-)([%w_]*)$')
   local found = {}
   if owner ~= '' and not owner:find('^[%a_].*[.:]$') then return typed, found end
   local fields = names.fieldsOf(names.resolve(owner))
   for keyword in (owner == '' and KEYWORDS or ''):gmatch('%S+') do
      fields[keyword] = true
   end
   for name, value in pairs(fields) do
      local isName = type(name) == 'string'
         and name:find(typed == '' and '^%a[%w_]*$' or '^[%w_]+$')
      if isName and (owner:sub(-1) ~= ':' or type(value) == 'function') then
         table.insert(found, name)
      end
   end
   return typed, found
end

local function commonStart(first, last)
   local length = 0
   while length < #first and first:byte(length + 1) == last:byte(length + 1) do
      length = length + 1
   end
   while first:find('^[\128-\191]', length + 1) and length > 0 do -- Not half a character.
      length = length - 1
   end
   return first:sub(1, length)
end

---@param code string the entry, up to the cursor
---@return string addition what all the choices go on with
---@return string[] choices in order
---@return string typed what they all begin with, which ends the code
return function(code)
   local path = openString(code) or ('\n' .. code):find('\n%s*%$[^\n]*$') and code:match('[^%s$]*$')
   if not path and (code == '' or code:find('%s$')) then return INDENT, {}, '' end
   local typed, candidates = (path and files or members)(path or code)
   local choices = {}
   for _, name in ipairs(candidates) do
      if name:sub(1, #typed) == typed then table.insert(choices, name) end
   end
   table.sort(choices)
   local common = #choices > 0 and commonStart(choices[1], choices[#choices]) or ''
   return common:sub(#typed + 1), choices, typed
end
