---The classes of `torch.class`. A class is the metatable of its objects, and its parent is its own
---metatable. What a program calls, such as `nn.Linear`, is a second table that stands for it.
local ffi = require 'ffi'
local raise = require('torch.internal.TH').raise

local classes = {}

---For each class that is defined only when it is first asked for: a function that defines it, and
---takes itself out of here first.
---@type table<string, function?>
classes.loaders = {}

---@type table<string, table>
classes.byName = setmetatable({}, {
   __index = function(known, name)
      if classes.loaders[name] then classes.loaders[name]() end
      return rawget(known, name)
   end,
})

---@type table<table, string>
classes.names = {}

---The source of the file that was being run when each class was defined.
---@type table<table, string?>
classes.sources = {}

---For a method that only checks its arguments and calls another: that other.
---@type table<function, function>
classes.wrapped = {}

local byName, names, metatableOf = classes.byName, classes.names, debug.getmetatable

---The classes of FFI types, which all have one metatable, the latest first.
---@type { ctype: ffi.ctype*, class: table }[]
local ofCtypes = {}

---The metatable of a value, or the class that stands for it.
---@param value any
---@return any class or nil
local function classOf(value)
   if type(value) ~= 'cdata' then return metatableOf(value) end
   for i = 1, #ofCtypes do
      if ffi.istype(ofCtypes[i].ctype, value) then return ofCtypes[i].class end
   end
end

classes.classOf = classOf

---The name of the class of `value`, if it has one.
---@param value any
---@return string?
function classes.nameOf(value)
   local class = classOf(value)
   return class and names[class]
end

---Makes a class known, also in Lua's registry, where Torch7's packages and `luaT` look for it.
---@param name string
---@param class table
---@param ctype? string|ffi.ctype* the FFI type of its objects
function classes.register(name, class, ctype)
   if ctype then table.insert(ofCtypes, 1, { ctype = ffi.typeof(ctype), class = class }) end
   local registry = debug.getregistry()
   if registry[name] ~= byName[name] and not rawequal(registry[name], class) then
      raise("cannot define %s, as Lua's registry has something else of that name", name)
   end
   byName[name], names[class], registry[name], registry[class] = class, name, class, name
end

---@param value any
---@param hook string
---@return function?
local function hookOf(value, hook)
   local class = metatableOf(value)
   return class and names[class] and class[hook]
end

-- Lua does not inherit metamethods, so Torch7's classes define hooks such as `__add__`, which are
-- ordinary methods, and share these metamethods that look them up.
local metamethods = {}

for _, event in ipairs {
   'add',
   'sub',
   'mul',
   'div',
   'mod',
   'pow',
   'unm',
   'concat',
   'lt',
   'le',
} do
   local hook = '__' .. event .. '__'
   metamethods['__' .. event] = function(a, b)
      local handler = hookOf(a, hook) or hookOf(b, hook)
      if not handler then
         local name = classes.nameOf(a) or classes.nameOf(b)
         local hint = require('torch.internal.hints').forOperator(event, a, b)
         return raise('%s has no %s operator%s', name, event, hint)
      end
      return handler(a, b)
   end
end

function metamethods.__len(self)
   local handler = not names[self] and hookOf(self, '__len__')
   if handler then return handler(self) end
   if type(self) == 'table' then return _G.rawlen(self) end
   return raise('%s has no len operator', classes.nameOf(self))
end

function metamethods.__eq(a, b)
   local handler = hookOf(a, '__eq__')
   return handler ~= nil and handler(a, b)
end

function metamethods.__call(self, ...)
   if names[self] then return self.__new(...) end -- A class's metatable is its parent.
   local handler = hookOf(self, '__call__')
   if not handler then return raise('%s has no call operator', classes.nameOf(self)) end
   return handler(self, ...)
end

function metamethods.__tostring(self)
   local handler = not names[self] and hookOf(self, '__tostring__')
   if handler then return handler(self) end
   return names[self] or classes.nameOf(self)
end

---An `__index` that heeds the hook `__index__`.
---@param class table
local function lookupIn(class)
   return function(self, key)
      local hook = class.__index__
      if names[self] or not hook then return class[key] end
      local value, found = hook(self, key)
      if found then return value end
      return class[key]
   end
end

---@type table<table, function?>
local firstLookups = {}

---Makes a class's `__index` a function until it has objects. So it was in Torch7, where a program
---may keep it to call from its own.
---@param class table
function classes.offerLookup(class)
   if not rawequal(rawget(class, '__index'), class) then return end
   firstLookups[class] = lookupIn(class)
   rawset(class, '__index', firstLookups[class])
end

---Gives a class and its ancestors Lua's own, faster, lookup.
---@param class any
local function quicken(class)
   while firstLookups[class] do
      if rawget(class, '__index') == firstLookups[class] then rawset(class, '__index', class) end
      firstLookups[class] = nil
      class = metatableOf(class)
   end
end

---Makes the hooks `__index__` and `__newindex__` take effect, where a class has them.
---@param class table
local function connectIndexHooks(class)
   quicken(class)
   if class.__index__ and rawequal(rawget(class, '__index'), class) then
      rawset(class, '__index', lookupIn(class))
   end
   if class.__newindex__ and not rawget(class, '__newindex') then
      rawset(class, '__newindex', function(self, key, value)
         local hook = class.__newindex__
         if names[self] or not (hook and hook(self, key, value)) then rawset(self, key, value) end
      end)
   end
end

---The same for a class of userdata, which has both hooks from the start. Methods are looked up
---without asking the hook, until a program replaces it.
---@param class table
function classes.connectUserdataHooks(class)
   local builtIn = class.__index__
   function class.__index(self, key)
      local hook, member = class.__index__, type(key) == 'string' and class[key]
      if member and hook == builtIn or names[self] then return member or nil end
      local value, found = hook(self, key)
      if found then return value end
      return class[key]
   end
   function class.__newindex(self, key, value)
      if names[self] then
         rawset(self, key, value)
      elseif not class.__newindex__(self, key, value) then
         raise('cannot set the field %s of a %s', tostring(key), names[class])
      end
   end
end

---Makes a table or a userdata an instance of `class`.
---@generic T: table|userdata
---@param object T
---@param class table
---@return T
function classes.instantiate(object, class)
   connectIndexHooks(class)
   if type(object) == 'table' then return setmetatable(object, class) end
   debug.setmetatable(object, class)
   return object
end

local function runningFile()
   for level = 3, math.huge do
      local frame = debug.getinfo(level, 'S')
      if not frame or frame.what == 'main' then return frame and frame.source end
   end
end

---Creates a class. One that has no factory yet is completed; any other of that name is replaced,
---and leaves none of its methods behind.
---@param name string
---@param parent? table
---@param new? function makes an object from the constructor's arguments
---@param factory? function makes a blank object, for a file to fill
---@return table class
function classes.define(name, parent, new, factory)
   local class = byName[name]
   local replaces = class and factory and rawget(class, '__factory')
   if not class or replaces or not rawequal(metatableOf(class), parent) then
      class = { __typename = name, __version = 1 }
      class.__index = class
      for event, metamethod in pairs(metamethods) do
         class[event] = metamethod
      end
      class.__constructor = setmetatable({}, {
         __index = class,
         __newindex = class,
         __metatable = class,
         __call = function(_, ...) return class.__new(...) end,
      })
      classes.register(name, setmetatable(class, parent))
      classes.sources[class] = runningFile()
   end
   rawset(class, '__factory', factory)
   rawset(class, 'new', new)
   rawset(class, '__new', new or function() raise('%s has no constructor', name) end)
   return class
end

return classes
