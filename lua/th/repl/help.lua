---`?name` and `help(name)`: the manual's entry for a function, a class or an object's method.
local catalogue = require 'th.catalogue'
local names = require 'th.repl.names'
local printer = require 'th.print'
local torch = require 'torch'

local OVERVIEW = [[
Type Lua. An expression shows its value, unless it ends with a semicolon.

  ?torch.sum    help, with an example; also ?x:sum and help(torch.sum)
  _             the last result; _RESULTS has them all
  who()         your variables
  $ command     run a shell command
  Tab           complete a name, or a file in a string
  Up, Ctrl-R    recall or search earlier entries
  Ctrl-C        stop the running code, or drop the entry
  fast(true)    compile your loops; Ctrl-C may then fail to stop them
  Ctrl-D, exit  leave]]

local PACKAGES = { 'nn.functional', unpack(catalogue.PACKAGES) }

---The names under which the manual may have `value`, which was reached as `path`.
---@return string[]
local function namesFor(path, value)
   local found = { (path:gsub(':', '.')) }
   local owner, field = path:match('^(.*)[.:]([%w_]+)$')
   local object = owner and names.resolve(owner)
   local class = debug.getmetatable(object)
   if torch.isTensor(object) then table.insert(found, 'torch.Tensor.' .. field) end
   if torch.isStorage(object) then table.insert(found, 'torch.Storage.' .. field) end
   while class and rawget(class, '__typename') do
      table.insert(found, class.__typename .. '.' .. field)
      class = debug.getmetatable(class)
   end
   if torch.isTensor(object) then table.insert(found, 'torch.' .. field) end
   for _, package in ipairs(PACKAGES) do
      for name, member in pairs(names.fieldsOf(names.resolve(package))) do
         if rawequal(member, value) then table.insert(found, package .. '.' .. tostring(name)) end
      end
   end
   table.insert(found, torch.isTensor(value) and 'torch.Tensor' or torch.typename(value))
   return found
end

local function describeEntry(entry)
   local heading = #entry.signatures > 0 and table.concat(entry.signatures, '\n') or entry.name
   local parts = { printer.colorize(heading, 'Cyan') }
   if (entry.text or '') ~= '' then table.insert(parts, entry.text) end
   if (entry.example or '') ~= '' then
      table.insert(parts, 'Example:\n' .. entry.example:gsub('[^\n]+', '   %0'))
   end
   return table.concat(parts, '\n\n')
end

local function describeUnknown(path)
   local similar, parts = require('th.repl.suggest')(path)
   table.insert(parts, 1, ('There is no help for %s.'):format(path))
   if #similar > 0 then table.insert(parts, 'Try:\n  ' .. table.concat(similar, '\n  ')) end
   return table.concat(parts, '\n')
end

---What can be said of a value that the manual does not have.
local function describeValue(path, value)
   local info = type(value) == 'function' and debug.getinfo(value, 'Su')
   if not info or info.linedefined < 0 then return printer.summarize(value) end
   local parameters = {}
   for i = 1, info.nparams do
      parameters[i] = debug.getlocal(value, i)
   end
   table.insert(parameters, info.isvararg and '...' or nil)
   local signature = ('%s(%s)'):format(
      path ~= '' and path or 'function',
      table.concat(parameters, ', ')
   )
   return ('%s\n\nDefined at %s:%d.'):format(signature, info.short_src, info.linedefined)
end

---@param subject any a name or a value; nothing gives an overview of the prompt
---@return string text
---@return boolean found
return function(subject)
   if subject == nil or subject == '' then return OVERVIEW, true end
   local path, value = '', subject
   if type(subject) == 'string' then
      path, value = subject, names.resolve(subject)
   end
   for _, name in ipairs(namesFor(path, value)) do
      local entry = require('th.reference').lookup(name)
      if entry then return describeEntry(entry), true end
   end
   if value == nil then return describeUnknown(path), false end
   return describeValue(path, value), true
end
