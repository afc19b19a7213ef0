---The classes that Torch7's `nn` lacked. Programs have used their names for classes of their own,
---and many first make sure that the name is free. So these classes live in `nn.modern`, and `nn`
---shows each too, except to code that asks whether it exists and is about to define it.
local asking = require 'torch.internal.asking'
local builtIn = require 'nn.protocol.builtIn'
local classes = require 'torch.internal.classes'

local added = {}

---The constructors, as `nn.modern`. Asking for one that is deferred loads it.
---@type table<string, any>
added.modern = {}

---The keys that `nn` shows: those to which nothing has been assigned, not even nil.
local shown = {}

---The keys of the classes that are loaded on first use, and the names of their files.
---@type table<string, true>, table<string, true>
added.deferred, added.deferredFiles = {}, {}

local function assign(members, key, value)
   shown[key] = nil
   rawset(members, key, value)
end

---`nn[key]`, for a key that `nn` itself lacks.
local function show(_, key)
   if not shown[key] then return nil end
   local isTest, willDefine = asking.about(key)
   return not (isTest and willDefine) and added.modern[key] or nil
end

---The metatable of a table that has the classes with these keys beside its own fields. `__fields`
---is for the REPL, which calls no `__pairs`, as that may be a program's.
---@param keys table<string, any>
local function showing(keys, metatable)
   function metatable.__fields(members)
      local all = {}
      for key in next, keys do
         all[key] = added.modern[key]
      end
      for key, value in next, members do
         all[key] = value
      end
      return all
   end
   function metatable.__pairs(members) return next, metatable.__fields(members) end
   return metatable
end

local function loadClass(modern, key)
   return added.deferred[key] and classes.byName['nn.modern.' .. key] and rawget(modern, key)
end

setmetatable(added.modern, showing(added.deferred, { __index = loadClass }))

---Files have a class under this name, so that it is never taken for a program's.
local function giveModernName(key)
   local class = classes.byName['nn.' .. key]
   class.__savedAs = 'nn.modern.' .. key
   classes.byName[class.__savedAs] = class
end

---Moves classes from `nn` to `nn.modern`.
---@param keys string separated by spaces
function added.setAside(keys)
   for key in keys:gmatch('%S+') do
      added.modern[key], shown[key], nn[key] = nn[key], true, nil
      giveModernName(key)
   end
   setmetatable(nn, showing(shown, { __index = show, __newindex = assign }))
end

local function setLoader(keys, loader)
   for key in keys:gmatch('%S+') do
      classes.loaders['nn.' .. key], classes.loaders['nn.modern.' .. key] = loader, loader
   end
end

---Has a file required when one of its classes is first asked for, in any way. Defining a class of
---the same name is one, so the program's always comes later, and replaces it.
---@param file string
---@param keys string separated by spaces
function added.defer(file, keys)
   added.deferredFiles[file] = true
   for key in keys:gmatch('%S+') do
      added.deferred[key], shown[key] = true, true
   end
   setLoader(keys, function()
      setLoader(keys, nil)
      builtIn(function() require(file) end)
      for key in keys:gmatch('%S+') do
         giveModernName(key)
      end
   end)
end

---Hides a method of `nn.Module` from code that tests for it, as Torch7's layers do with a field
---that they make on first use: `self.addBuffer = self.addBuffer or input.new()`.
---@param name string
function added.shareName(name)
   local Module = classes.byName['nn.Module']
   local method = Module[name]
   Module[name] = nil
   setmetatable(Module, {
      __metatable = false, -- which would otherwise be taken for a parent
      __index = function(_, key) return key == name and not asking.about(key) and method or nil end,
   })
end

return added
