---`torch.class`, and the functions that ask about types.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local handles = require 'torch.internal.handles'
local torch7 = require 'torch.internal.torch7'

---@class torch
local torch = require 'torch.internal.package'

local raise, describe = TH.raise, arguments.describe

---Torch7 tells tensors by the name of their class, and programs name classes to suit.
---@type table<table, boolean>
local namedAsTensors = {}

local OWN_FOLDER = debug.getinfo(1, 'S').source:match('^(.*/)')

---The table in which a class of this name belongs, and its key there.
---@param name string such as 'nn.Linear'
---@param home? table
---@return table
---@return string
local function placeOf(name, home)
   local path, key = name:match('^(.*)%.([^.]*)$')
   if home or not path then return home or _G, key or name end
   home = _G
   for part in path:gmatch('[^.]+') do
      home = home[part]
      if type(home) ~= 'table' then raise('cannot define %s: %s is not a package', name, path) end
   end
   return home, key
end

---Defines a class whose objects `constructor` makes. Most programs want `torch.class`.
---@param name string
---@param parentName? string
---@param constructor? function
---@param destructor? function for objects that are userdata
---@param factory? function makes a blank object, for a file to fill
---@param home? table where to put the constructor, instead of the package that the name begins with
---@return table class
function torch.newmetatable(name, parentName, constructor, destructor, factory, home)
   if type(name) ~= 'string' then raise('a class name must be a string, not %s', describe(name)) end
   if handles.kinds[classes.byName[name] or false] then raise('cannot redefine %s', name) end
   local parent = parentName and classes.byName[parentName]
   if parentName and not parent then
      raise('the parent of %s, %s, is not a class', name, describe(parentName))
   end
   local place, key = placeOf(name, home)
   local class = classes.define(name, parent or nil, constructor, factory)
   rawset(class, '__gc', destructor)
   classes.offerLookup(class)
   local isOwn = (classes.sources[class] or ''):sub(1, #OWN_FOLDER) == OWN_FOLDER
   namedAsTensors[class] = not isOwn and name:find('^torch%..*Tensor$') ~= nil
   place[key] = class.__constructor
   return class
end

---Defines a class. Calling `package.Name(...)` makes an object and passes it to its `__init`.
---```lua
---local shapes = {}
---local Square = torch.class('shapes.Square', shapes)
---function Square:__init(side) self.side = side end
---function Square:area() return self.side ^ 2 end
---print(shapes.Square(3):area()) --> 9
---```
---@param name string such as 'nn.Linear'; a name without a package is global
---@param parentName? string|table
---@param home? table where to put the constructor, instead of the package that the name begins with
---@return any class
---@return any parent
function torch.class(name, parentName, home)
   if type(parentName) == 'table' then return torch.class(name, nil, parentName) end
   local class
   local function factory() return classes.instantiate({}, class) end
   local function constructor(...)
      local object, init = factory(), class.__init
      if init then init(object, ...) end
      return object
   end
   class = torch.newmetatable(name, parentName, constructor, nil, factory, home)
   return class, getmetatable(class)
end

---Makes a metatable a class, so that its objects have a `torch.typename`. With the fields
---`__factory` and `__version`, and perhaps `__write` and `__read`, files can hold them.
---@param name string
---@param metatable table
---@param ctype? string|ffi.ctype* the FFI type of the objects, if they are cdata
function torch.metatype(name, metatable, ctype)
   if type(name) ~= 'string' or type(metatable) ~= 'table' then
      raise(
         'metatype: expected a name and a table, got %s and %s',
         describe(name),
         describe(metatable)
      )
   end
   if handles.kinds[classes.byName[name] or false] then raise('cannot redefine %s', name) end
   classes.register(name, metatable, ctype)
   classes.sources[metatable] = debug.getinfo(2, 'S').source
end

---The class of this name, or nil.
---@param name string
---@return table?
function torch.getmetatable(name)
   -- A module in C may have put it in Lua's registry alone.
   local class = classes.byName[name] or type(name) == 'string' and debug.getregistry()[name]
   return type(class) == 'table' and class or nil
end

---Makes a table an object of the named class.
---@generic T: table
---@param object T
---@param name string
---@return T
function torch.setmetatable(object, name)
   local class = classes.byName[name]
   if not class then raise('setmetatable: %s is not a class', describe(name)) end
   if type(object) ~= 'table' or handles.kinds[class] then
      raise('setmetatable: cannot make %s a %s', describe(object), name)
   end
   return classes.instantiate(object, class)
end

---The table that constructs the named class, or nil.
---@param name string
---@return table?
function torch.getconstructortable(name)
   return classes.byName[name] and classes.byName[name].__constructor
end

---The function that makes a blank object of the named class, or nil.
---@param name string
---@return function?
function torch.factory(name)
   return classes.byName[name] and rawget(classes.byName[name], '__factory')
end

---The name of the class of `value`, or nil if it has none.
---@type fun(value: any): string?
torch.typename = classes.nameOf

local function isGlobal(x) return handles.kindOf(x) == 'tensor' and TH.C.TH_isGlobal(x) end

---The name of the class of `value`, or else its Lua type. A global tensor's is
---`torch.GlobalTensor`.
---@param value any
---@return string
function torch.type(value)
   return isGlobal(value) and 'torch.GlobalTensor' or classes.nameOf(value) or type(value)
end

---A pattern may match any part of a name. Plain text may not: 'nn.Linear' is no 'nn.LinearNoBias'.
local function matches(name, pattern)
   local part = name:match(pattern)
   return part ~= nil and part ~= pattern
end

---Whether `value` is of a class, or of one derived from it.
---@param value any
---@param class string|table a whole name, a Lua pattern, or a constructor
---@return boolean
function torch.isTypeOf(value, class)
   local exact = type(class) == 'table' and class.__typename
   if not exact and type(class) ~= 'string' then
      raise('isTypeOf: %s is not a class', describe(class))
   end
   if class == 'torch.GlobalTensor' then return isGlobal(value) end
   local own = type(value) == 'cdata' and classes.classOf(value) or getmetatable(value)
   while type(own) == 'table' do
      local name = classes.names[own]
      if name and (name == (exact or class) or not exact and matches(name, class)) then
         return true
      end
      own = getmetatable(own)
   end
   return false
end

---Whether the value is a tensor, of any type, or of a program's class such as `torch.SparseTensor`.
---@param value any
---@return boolean
function torch.isTensor(value)
   local kind = handles.kindOf(value)
   return kind == 'tensor' or kind == 'table' and namedAsTensors[getmetatable(value)] == true
end

handles.Tensor.isTensor = torch.isTensor

---Whether the value is a storage, of any type.
---@param value any
---@return boolean
function torch.isStorage(value) return handles.kindOf(value) == 'storage' end

---The version of an object's class, which `torch.save` stores with it.
---@param object any
---@return integer?
function torch.version(object)
   return classes.nameOf(object) and classes.classOf(object).__version or nil
end

---An address that identifies an object. Two storage values that hold the same storage share it.
---@param object table|function|userdata|thread|string|ffi.cdata*
---@return integer
function torch.pointer(object)
   local kind = handles.kindOf(object)
   if kind == 'nil' or kind == 'number' or kind == 'boolean' then
      raise('pointer: %s has no address', describe(object))
   end
   return handles.identify(kind == 'tensor' and torch7.handleOf(object --[[@as any]]) or object)
end

---Whether a and b are the same object, whatever their class says of `==`.
---@param a any
---@param b any
---@return boolean
function torch.isequal(a, b)
   return rawequal(a, b)
      or handles.isAlias(a) and handles.isAlias(b) and handles.identify(a) == handles.identify(b)
end

-- Objects that are userdata in Torch7, and so have an environment, may be tables here.
local environments = setmetatable({}, { __mode = 'k' })

---The environment of a function or an object. That of an object starts empty.
---@param object any
---@return table?
function torch.getenv(object)
   if type(object) == 'function' then return debug.getfenv(object) end
   if not classes.nameOf(object) then
      raise('getenv: expected a function or an object, got %s', describe(object))
   end
   environments[object] = environments[object] or {}
   return environments[object]
end

---Sets the environment of a function or an object.
---@param object any
---@param environment table
function torch.setenv(object, environment)
   if type(object) ~= 'function' and not classes.nameOf(object) or type(environment) ~= 'table' then
      raise('setenv: expected a function or an object, and a table')
   end
   if type(object) == 'function' then
      debug.setfenv(object, environment)
   else
      environments[object] = environment
   end
end
