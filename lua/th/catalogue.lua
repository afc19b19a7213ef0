---Every doc comment of the installed packages, by the name and by the function that it describes.
local annotations = require 'th.annotations'
local lfs = require 'lfs'

local catalogue = {}

---The packages that have a reference, in the manual's order.
catalogue.PACKAGES = {}
local NAMES = [[
   torch nn optim image vision transformers threads tds hdf5 loadcaffe cutorch cunn cudnn
   nngraph graph gnuplot display paths sys xlua dok
]]
for name in NAMES:gmatch('%S+') do
   if package.searchpath(name, package.path) then table.insert(catalogue.PACKAGES, name) end
end

---@class th.Index
---@field comments th.Comment[] all of them, by package, file and line
---@field subjects table<string, { comment: th.Comment, subject: th.Subject, field?: th.Item }>
---@field classes table<string, th.Comment>
---@field aliases table<string, string> the type that each stands for
---@field places table<string, th.Comment> by the end of the file's path, and the line

local function filesIn(folder, files)
   local names = {}
   for name in lfs.dir(folder) do
      if not name:find('^%.') then table.insert(names, name) end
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

local function placeOf(path, line) return ('%s:%d'):format(path:match('[^/]*/?[^/]*$'), line) end

---Where several comments claim a name, the first that says something has it.
---@param index th.Index
---@param comment th.Comment
local function enter(index, comment)
   table.insert(index.comments, comment)
   for _, subject in ipairs(comment.subjects) do
      local known = index.subjects[subject.name]
      if not known or #known.comment.prose == 0 and (known.subject.text or '') == '' then
         index.subjects[subject.name] = { comment = comment, subject = subject }
      end
   end
   for _, alias in ipairs(comment.alias) do
      index.aliases[alias.name] = alias.type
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

---The folders whose files have no public names.
local PRIVATE = { 'internal', 'nn/protocol', 'nn/graph', 'nn/distributed', 'nn/onnx/%a+' }

local function isPrivate(path)
   for _, folder in ipairs(PRIVATE) do
      if path:find('/' .. folder .. '/') then return true end
   end
   return false
end

---A package is described by the comment at the head of its init.lua.
local function enterPackage(index, name)
   local init = assert(package.searchpath(name, package.path))
   local folder = init:match('^(.*)/')
   for _, path in ipairs(filesIn(folder, {})) do
      for i, comment in ipairs(annotations.read(path)) do
         index.places[placeOf(path, comment.line)] = comment
         if path == init and i == 1 then index.classes[name] = comment end
         local isOptions = (comment.class or ''):find('Options$') -- which public functions take
         if not isPrivate('/' .. name .. path:sub(#folder + 1)) then
            enter(index, comment)
         elseif isOptions then
            index.classes[comment.class] = comment
         end
      end
   end
end

local cached

---Reads the source, the first time that it is called.
---@return th.Index
function catalogue.read()
   if cached then return cached end
   local index = { comments = {}, subjects = {}, classes = {}, aliases = {}, places = {} }
   for _, name in ipairs(catalogue.PACKAGES) do
      enterPackage(index, name)
   end
   cached = index
   return index
end

---Iterates over the comments of a class and of its ancestors.
---@param name? string|false
---@return fun(): th.Comment?
function catalogue.lineage(name)
   return function()
      local class = catalogue.read().classes[name]
      name = class and class.parent
      return class
   end
end

---The comment above the definition of a function.
---@param value function
---@return th.Comment?
function catalogue.commentOf(value)
   local info = debug.getinfo(value, 'S')
   return catalogue.read().places[placeOf(info.source, info.linedefined)]
end

---The value that a dotted name has, with its package loaded.
---@param name? string
---@return any
function catalogue.valueOf(name)
   local root = name and name:match('^%w*')
   if not (name and catalogue.read().classes[root]) then return nil end
   local loaded, value = pcall(require, root)
   if not loaded then return nil end -- as the CUDA packages do not without a device
   for key in name:gmatch('%.([^.]+)') do
      if type(value) ~= 'table' then return nil end
      value = value[key]
   end
   return value
end

return catalogue
