---The API reference, read on demand from the doc comments of the installed source. It feeds the
---REPL's `?name` and the manual.
---
---A comment is plain text, but for `code`, lists, indented code and fenced Lua examples.
local catalogue = require 'th.catalogue'
local classes = require 'torch.internal.classes'
local handles = require 'torch.internal.handles'
local signatures = require 'th.signatures'

local reference = {}

---@class th.Entry
---@field name string
---@field signatures string[]
---@field text string the description, then lists of the parameters, results and fields
---@field example? string Lua code
---@field description string
---@field comment th.Comment

local function paragraphs(list)
   return (table.concat(list, '\n\n'):gsub('\n\n\n+', '\n\n'):gsub('^\n+', ''):gsub('%s+$', ''))
end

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

local OPTIONS = { options = true, config = true, given = true }

---Adds a line for each item, and below a table of options a line for each of those.
---@param items th.Item[]
local function listItems(items, indent, lines)
   for _, item in ipairs(items) do
      if not (item.isPrivate or (item.name or ''):find('^%[')) then
         local name = item.name and ('`%s` '):format(signatures.nameOf(item.name:match('[^?]*')))
            or ''
         local text = item.text ~= '' and ': ' .. item.text or ''
         local optional = (item.name or ''):find('?', 1, true) and ', optional' or ''
         local kind = item.type:gsub('[%w_.]+', catalogue.read().aliases)
         table.insert(lines, ('%s* %s(`%s`%s)%s'):format(indent, name, kind, optional, text))
      end
      local isOptions = indent == '' and OPTIONS[(item.name or ''):match('%a*')]
      for options in catalogue.lineage(isOptions and item.type) do
         listItems(options.field, '    ', lines)
      end
   end
   return lines
end

local function section(title, items)
   local list = table.concat(listItems(items, '', {}), '\n')
   return list ~= '' and title .. ':\n\n' .. list or ''
end

---The lists of a function's parameters, and of its results if they say more than its signature.
---@param comment th.Comment
local function details(comment)
   local explained = #comment['return'] > 1
   for _, item in ipairs(comment['return']) do
      explained = explained or item.text ~= ''
   end
   local parameters, typed = comment.param, comment.overload[1] or comment.type[1]
   if #parameters == 0 and typed then
      local name, kind = typed.type:match('(options%??): ([^()]+)%)')
      parameters = { name and { name = name, type = kind, text = '' } }
   end
   return paragraphs {
      section('Parameters', parameters),
      explained and section('Returns', comment['return']) or '',
   }
end

---The comment that tells how to make an object of a class.
---@return th.Comment?
local function constructorOf(name)
   local value = catalogue.valueOf(name)
   if type(value) ~= 'table' then return value and catalogue.commentOf(value) end
   for class in catalogue.lineage(name) do
      if #class.overload > 0 then return class end
      local own = rawget(classes.byName[class.class] or {}, '__init')
      if own then return catalogue.commentOf(classes.wrapped[own] or own) end
   end
end

---@return th.Entry
local function ofClass(name, comment)
   local description, example = reference.proseOf(comment)
   local constructor, remark = constructorOf(name), ''
   if constructor and not constructor.class then remark = reference.proseOf(constructor) end
   local found = constructor and signatures.ofComment(name, constructor, constructor.arguments)
   return {
      name = name,
      signatures = signatures.best(name, found or {}, description),
      text = paragraphs {
         description,
         remark,
         constructor and details(constructor) or '',
         name:find('%.') and section('Fields', comment.field) or '',
      },
      example = example,
      description = description,
      comment = comment,
   }
end

---A function that is a field of a package is described by the package's comment too.
---@return th.Entry
local function ofField(name, comment, field)
   local isFunction = field.type:find('^fun%(')
   local shared = isFunction and not comment.class:find('%.') and reference.proseOf(comment) or ''
   local description = paragraphs { field.text, shared }
   return {
      name = name,
      signatures = { signatures.ofType(name, field.type) },
      text = description,
      description = description,
      comment = comment,
   }
end

---@param comment th.Comment
---@param subject th.Subject
---@return th.Entry
local function ofSubject(name, comment, subject)
   local callee = subject.isMethod and name:gsub('%.([%w_]+)$', ':%1') or name
   local short = name:match('^torch%.([%w_]+)$') or name:match('^torch%.Tensor%.([%w_]+)$')
   local found = short and not subject.arguments and signatures.ofForms(short) or {}
   if #found == 0 then found = signatures.ofComment(callee, comment, subject.arguments) end
   local prose, example = reference.proseOf(comment)
   local description = paragraphs { subject.text or '', prose }
   if #found == 0 then found = signatures.ofValue(name, catalogue.valueOf(name)) end
   return {
      name = name,
      signatures = signatures.best(name, found, description),
      text = paragraphs { description, details(comment) },
      example = example,
      description = description,
      comment = comment,
   }
end

---The entry of a function by its value, for one that is defined under another name.
---@return th.Entry?
local function ofValue(name)
   local value = catalogue.valueOf(name)
   if type(value) ~= 'function' then return nil end
   local subjects = catalogue.read().subjects
   local short = name:match('%w*$')
   local isTorchs = handles.forms[value] or value == require('torch.math.modern')[short]
   local defined = isTorchs and subjects['torch.' .. short]
   if defined then return ofSubject(name, defined.comment, defined.subject) end
   local comment = catalogue.commentOf(value)
   if not comment then return nil end
   local subject = comment.subjects[1] or {}
   local arguments, owner = comment.arguments or '', name:match('^(.*)%.')
   if
      not subject.isMethod
      and owner:find('%.%u%w*$')
      and getmetatable(catalogue.valueOf(owner))
   then
      arguments = arguments:gsub('^[%w_]+', 'self')
      comment = setmetatable({ param = { unpack(comment.param, 2) } }, { __index = comment })
   end
   subject = { name = name, isMethod = subject.isMethod, arguments = arguments }
   return ofSubject(name, comment, subject)
end

---The name of the member that this one overrides or is an instance of.
---@return string?
local function inheritedName(name)
   local owner, member = name:match('^(.*)%.([^.]+)$')
   if not owner then return nil end
   local family = owner:match('^torch%.%w+(Tensor)$') or owner:match('^torch%.%w+(Storage)$')
   local class = catalogue.read().classes[owner]
   local parent = family and 'torch.' .. family or class and class.parent
   return parent and parent .. '.' .. member
end

local function isDescribed(entry) return entry and entry.description ~= '' and entry end

---@return th.Entry?
local function find(name)
   local index = catalogue.read()
   if index.classes[name] then return ofClass(name, index.classes[name]) end
   local known, entry = index.subjects[name], nil
   if known and known.field then
      entry = ofField(name, known.comment, known.field)
   elseif known then
      entry = ofSubject(name, known.comment, known.subject)
   end
   if isDescribed(entry) then return entry end
   local original = known and known.subject.original
   local inherited = inheritedName(name)
   local source = isDescribed(original ~= name and catalogue.valueOf(original) and find(original))
      or isDescribed(inherited and find(inherited))
      or ofValue(name)
   if not (entry and source) then return entry or source end
   if #entry.comment.param == 0 then return source end
   entry.description, entry.text = source.description, paragraphs { source.description, entry.text }
   return entry
end

---The entry for a name such as 'torch.sum', 'nn.Linear' or 'nn.Module:forward'. A method with no
---description of its own has that of the method it overrides.
---@param name string
---@return th.Entry?
function reference.lookup(name)
   if type(name) ~= 'string' then return nil end
   return find((name:gsub(':', '.')))
end

return reference
