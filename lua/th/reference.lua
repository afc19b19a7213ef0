---The API reference, read on demand from the doc comments of the installed source. It feeds the
---REPL's `?name` and the manual.
---
---A comment is plain text, but for `code`, lists, indented code and fenced Lua examples.
local annotations = require 'th.annotations'
local handles = require 'torch.internal.handles'
local lfs = require 'lfs'
local signatures = require 'th.signatures'

local reference = {}

reference.PACKAGES = {
   'torch',
   'nn',
   'optim',
   'image',
   'vision',
   'nngraph',
   'graph',
   'gnuplot',
   'paths',
   'sys',
   'xlua',
}

---@class th.Entry
---@field name string
---@field signatures string[]
---@field text string the description, then lists of the parameters, results and fields
---@field example? string Lua code
---@field description string
---@field parent? string the class that this one derives from
---@field comment th.Comment

---@class th.Index
---@field comments th.Comment[] all of them, by package, file and line
---@field subjects table<string, { comment: th.Comment, subject: th.Subject, field?: th.Item }>
---@field classes table<string, th.Comment>
---@field places table<string, th.Comment> by the end of the file's path and the line

local function filesIn(folder, files)
   local names = {}
   for name in lfs.dir(folder) do
      if not name:find('^%.') and name ~= 'internal' then table.insert(names, name) end
   end
   table.sort(names)
   for _, name in ipairs(names) do
      local path = folder .. '/' .. name
      if name:find('%.lua$') then
         table.insert(files, path)
      elseif lfs.attributes(path, 'mode') == 'directory' then
         filesIn(path, files)
      end
   end
   return files
end

local function placeOf(path, line) return ('%s:%d'):format(path:match('[^/]*/[^/]*$'), line) end

---@param index th.Index
---@param comment th.Comment
local function enter(index, comment)
   table.insert(index.comments, comment)
   index.places[placeOf(comment.path, comment.line)] = comment
   for _, subject in ipairs(comment.subjects) do
      local known = index.subjects[subject.name]
      if not known or #known.comment.prose == 0 and (known.subject.text or '') == '' then
         index.subjects[subject.name] = { comment = comment, subject = subject }
      end
   end
   if not comment.class then return end
   local known = index.classes[comment.class]
   if not known or #known.prose == 0 then index.classes[comment.class] = comment end
   for _, field in ipairs(comment.field) do
      local name = comment.class .. '.' .. field.name:match('[^?]*')
      index.subjects[name] = index.subjects[name]
         or { comment = comment, subject = { name = name }, field = field }
   end
end

local cached

---Every doc comment of the packages that are installed.
---@return th.Index
function reference.index()
   if cached then return cached end
   local index = { comments = {}, subjects = {}, classes = {}, places = {} }
   for _, name in ipairs(reference.PACKAGES) do
      local folder = (package.searchpath(name, package.path) or ''):match('^(.*)/init%.lua$')
      for _, path in ipairs(folder and filesIn(folder, {}) or {}) do
         for _, comment in ipairs(annotations.read(path)) do
            enter(index, comment)
         end
      end
   end
   cached = index
   return index
end

local function trimmed(text) return (text:gsub('^\n+', ''):gsub('%s+$', '')) end

local function paragraphs(list) return trimmed(table.concat(list, '\n\n'):gsub('\n\n\n+', '\n\n')) end

---Parts a comment's prose from its examples.
---@param comment th.Comment
---@return string description
---@return string? example
function reference.proseOf(comment)
   local examples = {}
   local text = table.concat(comment.prose, '\n'):gsub('```lua\n(.-)\n```', function(code)
      table.insert(examples, code)
      return ''
   end)
   return paragraphs { text }, examples[1] and table.concat(examples, '\n\n')
end

---Adds a line for each item, and below a table of options a line for each of those.
local function listItems(items, indent, lines)
   for _, item in ipairs(items) do
      if not (item.name or ''):find('^%[') then
         local name = item.name and ('`%s` '):format(item.name:match('[^?]*')) or ''
         local text = item.text ~= '' and ': ' .. item.text or ''
         local optional = (item.name or ''):find('?', 1, true) and ', optional' or ''
         table.insert(lines, ('%s* %s(`%s`%s)%s'):format(indent, name, item.type, optional, text))
      end
      local isOptions = indent == '' and (item.type:find('Options$') or item.type:find('Config$'))
      local options = isOptions and cached.classes[item.type]
      while options do
         listItems(options.field, '    ', lines)
         options = cached.classes[options.parent]
      end
   end
   return lines
end

local function section(title, items)
   local list = table.concat(listItems(items, '', {}), '\n')
   return list ~= '' and title .. ':\n\n' .. list or ''
end

local function details(comment)
   local explained = false
   for _, item in ipairs(comment['return']) do
      explained = explained or item.text ~= '' or #comment['return'] > 1
   end
   local parameters = comment.param
   if #parameters == 0 and #comment.overload == 1 then
      local name, kind = comment.overload[1].type:match('([%w?]+): ([%w.]+Options)%)')
      parameters = { name and { name = name, type = kind, text = '' } }
   end
   return paragraphs {
      section('Parameters', parameters),
      explained and section('Returns', comment['return']) or '',
   }
end

---@return th.Entry
local function ofClass(name, comment)
   local entry = { name = name, comment = comment, parent = comment.parent }
   entry.description, entry.example = reference.proseOf(comment)
   local class, constructor = comment, nil
   while class and not constructor do
      local own = cached.subjects[class.class .. '.__init']
      constructor = #class.overload > 0 and class or own and own.comment
      class = cached.classes[class.parent]
   end
   entry.signatures = constructor and signatures.ofComment(name, constructor, constructor.arguments)
      or {}
   local remark = constructor and not constructor.class and reference.proseOf(constructor) or ''
   local isPackage = not name:find('%.') or name == 'nn.functional'
   entry.text = paragraphs {
      entry.description,
      remark,
      constructor and details(constructor) or '',
      isPackage and '' or section('Fields', comment.field),
   }
   return entry
end

---@return th.Entry
local function ofSubject(name, found)
   local comment, subject, field = found.comment, found.subject, found.field
   local entry = { name = name, comment = comment }
   local prose, example = reference.proseOf(comment)
   if field then
      local isFunction = field.type:find('^fun%(')
      local shared = isFunction and not comment.class:find('%.') and prose or ''
      entry.signatures =
         { isFunction and signatures.ofType(name, field.type) or name .. ': ' .. field.type }
      entry.description = paragraphs { field.text, shared }
      entry.text = entry.description
      return entry
   end
   local callee = subject.isMethod and name:gsub('%.([%w_]+)$', ':%1') or name
   local short = name:match('^torch%.([%w_]+)$') or name:match('^torch%.Tensor%.([%w_]+)$')
   entry.signatures = short and not subject.arguments and signatures.ofForms(short) or {}
   if #entry.signatures == 0 then
      entry.signatures = signatures.ofComment(callee, comment, subject.arguments)
   end
   entry.description, entry.example = paragraphs { subject.text or '', prose }, example
   entry.text = paragraphs { entry.description, details(comment) }
   return entry
end

---The value that a name has, with its package loaded.
local function valueOf(name)
   local root = name:match('^[^.]*')
   if not cached.classes[root] or not package.searchpath(root, package.path) then return nil end
   local value = require(root)
   for key in name:gmatch('%.([^.]+)') do
      if type(value) ~= 'table' then return nil end
      value = value[key]
   end
   return value
end

---The entry of a function that is defined under another name.
---@return th.Entry?
local function ofAlias(name)
   local value = valueOf(name)
   if type(value) ~= 'function' then return nil end
   local short = name:match('[^.]+$')
   if handles.forms[value] then
      local found = cached.subjects['torch.' .. short]
      return found and ofSubject(name, found)
   end
   local info = debug.getinfo(value, 'S')
   local comment = info.source:find('/') and cached.places[placeOf(info.source, info.linedefined)]
   if not comment then return nil end
   local isMethod = comment.subjects[1] and comment.subjects[1].isMethod
   local subject = { name = name, isMethod = isMethod, arguments = comment.arguments }
   return ofSubject(name, { comment = comment, subject = subject })
end

---@return th.Entry?
local function find(name)
   if cached.classes[name] then return ofClass(name, cached.classes[name]) end
   local entry = cached.subjects[name] and ofSubject(name, cached.subjects[name])
   if entry and entry.description ~= '' then return entry end
   local owner, member = name:match('^(.*)%.([^.]+)$')
   local parent = owner and (owner:gsub('^torch%.%a+(Tensor)$', 'torch.%1'))
   parent = parent and parent:gsub('^torch%.%a+(Storage)$', 'torch.%1')
   if parent == owner then parent = cached.classes[owner] and cached.classes[owner].parent end
   local inherited = parent and find(parent .. '.' .. member)
   if entry and inherited and #entry.comment.param > 0 then
      entry.description = inherited.description
      entry.text = paragraphs { inherited.description, entry.text }
      return entry
   end
   return inherited or ofAlias(name) or entry
end

---The entry for a name such as 'torch.sum', 'nn.Linear' or 'nn.Module:forward'. A method with no
---description of its own has that of the method it overrides.
---@param name string
---@return th.Entry?
function reference.lookup(name)
   if type(name) ~= 'string' then return nil end
   reference.index()
   return find((name:gsub(':', '.')))
end

return reference
