---Reads the doc comments of a Lua file, and works out which names each one describes.
---
---A comment describes the statement below it: a function, a class, an assignment to fields, or a
---definition by call forms. A name that no statement spells out, as in a loop, gets a tag:
---
---    ---@function torch.File:readInt([count]) Its own text, put before the comment's.
---
---The arguments and the text are optional, and one comment may have many such tags.
local annotations = {}

---@class th.Item a parameter, a result or a field
---@field name? string ends in `?` if it is optional
---@field type string
---@field text string
---@field isPrivate? boolean

---@class th.Subject
---@field name string such as 'nn.Module.forward'
---@field isMethod? boolean
---@field arguments? string as they stand between the parentheses
---@field text? string
---@field original? string the name whose value this one is given

---@class th.Comment
---@field path string
---@field line integer that of the statement
---@field prose string[]
---@field subjects th.Subject[]
---@field param th.Item[]
---@field return th.Item[]
---@field field th.Item[]
---@field overload th.Item[]
---@field type th.Item[]
---@field alias th.Item[]
---@field isPrivate? boolean
---@field class? string
---@field parent? string
---@field arguments? string those of the function below, even if that is local

local CLOSING = { ['('] = '%b()', ['{'] = '%b{}', ['<'] = '%b<>', ['['] = '%b[]', ["'"] = "%b''" }

---Splits a LuaCATS type from the text after it. A space ends the type, unless it is in brackets or
---follows the colon before a function's results.
---@param text string
---@return string type
---@return string rest
local function splitType(text)
   local at = 1
   while at <= #text and text:sub(at, at) ~= ' ' do
      local group = CLOSING[text:sub(at, at)]
      local step = group and text:match('^' .. group, at) or text:match('^[:,] ', at) or '.'
      at = at + #step
   end
   return text:sub(1, at - 1), text:sub(at + 1)
end

local SCOPES = { package = true, private = true, protected = true }
local ITEM_TAGS = { 'param', 'return', 'field', 'overload', 'type', 'alias' }

---@return th.Item
local function itemOf(tag, text)
   local name, kind
   local isPrivate = tag == 'field' and SCOPES[text:match('^%a*')]
   if tag == 'param' or tag == 'field' or tag == 'alias' then
      name, text = text:match(isPrivate and '^%a+ (%S*) ?(.*)' or '^(%S*) ?(.*)')
   end
   kind, text = splitType(text)
   if tag == 'return' and text ~= '' then
      name, text = text:match('^(%S*) ?(.*)')
   end
   return { name = name, type = kind, text = text, isPrivate = isPrivate }
end

---@return th.Subject
local function subjectOf(text)
   local name, rest = text:match('^([%w_.:]*)(.*)')
   local arguments = rest:match('^%b()') or ''
   return {
      name = name:gsub(':', '.'),
      isMethod = name:find(':') ~= nil,
      arguments = arguments:match('^%((.*)%)$'),
      text = rest:sub(#arguments + 2),
   }
end

---Parts a comment's prose from its tags. A line after a tag continues it, until an empty one.
---@param lines string[] without their dashes
---@return th.Comment
local function parse(lines)
   local comment, tags, open = { prose = {}, subjects = {} }, {}, false
   for _, tag in ipairs(ITEM_TAGS) do
      comment[tag] = {}
   end
   for _, line in ipairs(lines) do
      if line:find('^@') then
         tags[#tags + 1], open = line, true
      elseif open and line ~= '' and not line:find('^```') then
         tags[#tags] = tags[#tags] .. ' ' .. line:match('^%s*(.*)')
      else
         comment.prose[#comment.prose + 1], open = line, false
      end
   end
   for _, line in ipairs(tags) do
      local tag, text = line:match('^@(%a*)%s*(.*)')
      if tag == 'class' then
         comment.class, comment.parent = text:match('^[%w_.]+'), text:match('^[%w_.]+: *([%w_.]+)')
      elseif tag == 'function' then
         table.insert(comment.subjects, subjectOf(text))
      elseif SCOPES[tag] then
         comment.isPrivate = true
      elseif comment[tag] then
         table.insert(comment[tag], itemOf(tag, text))
      end
   end
   return comment
end

---The names that a statement defines.
---@param statement string its first two lines
---@param scope { tables: table<string, string>, usesForms: boolean } what the file's locals are
---@return th.Subject[]
local function subjectsIn(statement, scope)
   local function subject(target, arguments)
      local name = target:gsub('^[%w_]+', scope.tables):gsub(':', '.')
      return { name = name, isMethod = target:find(':') ~= nil, arguments = arguments }
   end
   local target, arguments = statement:match('^function ([%w_]+[.:][%w_.:]+)%(([^)]*)')
   if target then return { subject(target, arguments) } end
   local subjects = {}
   local originals = (statement:match('^[^=]*=%s+([%w_., ]*)%f[\n%z]') or ''):gmatch('[%w_.]+')
   for field in (statement:match('^([%w_][%w_., ]*) =') or ''):gmatch('[%w_]+%.[%w_.]+') do
      table.insert(subjects, subject(field))
      local original = originals()
      subjects[#subjects].original = original and subject(original).name
   end
   local defined = scope.usesForms and statement:match("^[%w_]+[( ]%s*'([%w_]+)'")
   if defined then subjects = { { name = 'torch.' .. defined } } end
   return subjects
end

---A function that another one makes has the type that its maker returns.
---@param comment th.Comment
local function passOnType(comment, statement, scope)
   local maker, made = statement:match('^local function ([%w_]+)'), comment['return'][1]
   if maker and made and made.type:find('^fun%(') then scope.makers[maker] = made end
   comment.type[1] = comment.type[1] or scope.makers[statement:match('^[%w_., ]+=%s+([%w_]+)')]
end

---@param comment th.Comment
local function attach(comment, statement, scope)
   local variable = statement:match('^local ([%w_]+)')
   if comment.class and variable and variable ~= 'function' then
      scope.tables[variable] = comment.class
   elseif variable then
      local class = statement:match("^[^\n]* torch%.class%('([%w_.]+)'")
      scope.tables[variable] = class or statement:match('^local [%w_]+ = ([%w_]+%.[%w_.]+)\n')
   end
   passOnType(comment, statement, scope)
   comment.arguments = statement:match('^[%a ]*function [%w_.:]+%(([^)]*)')
   if #comment.subjects == 0 and not comment.class then
      comment.subjects = subjectsIn(statement, scope)
   end
end

---The top-level comments of a file, in order, with an empty one for each function that has none.
---@param path string
---@return th.Comment[]
function annotations.read(path)
   local lines = {}
   for line in io.lines(path) do
      lines[#lines + 1] = line
   end
   lines[#lines + 1] = ''
   local comments, pending, scope = {}, {}, { tables = {}, makers = {} }
   for number, line in ipairs(lines) do
      if line:find('^%-%-%-') then
         pending[#pending + 1] = line:sub(4)
      elseif #pending > 0 or line:find('^%a') and line ~= 'end' then
         scope.usesForms = scope.usesForms or line:find("require 'torch.internal.forms'") ~= nil
         local comment = parse(pending)
         comment.path, comment.line = path, number
         attach(comment, line .. '\n' .. (lines[number + 1] or ''), scope)
         local isKept = #pending > 0 or #comment.subjects > 0 or comment.arguments
         if isKept then comments[#comments + 1] = comment end
         pending = {}
      end
   end
   return comments
end

return annotations
