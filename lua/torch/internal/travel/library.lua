---Tells the libraries' values from the program's. Another Lua state can load a library for itself,
---so its values travel by name. The libraries are LuaJIT's, Moonflow's, and the installed packages.
local TH = require 'torch.internal.TH'
local binding = require 'torch.internal.binding'
local classes = require 'torch.internal.classes'
local handles = require 'torch.internal.handles'
local setOf = require 'torch.internal.setOf'
local torch = require 'torch.internal.package'

local next = next -- Programs use this global for variables of their own.

local library = {}

local STANDARD = setOf [[
   _G bit coroutine debug ffi io jit jit.opt jit.util math os package string string.buffer table
   table.clear table.new
]]

-- The rest of _G is the program's.
local BASIC = setOf [[
   assert collectgarbage dofile error gcinfo getfenv getmetatable ipairs load loadfile loadstring
   module newproxy next pairs pcall print rawequal rawget rawset require select setfenv setmetatable
   tonumber tostring type unpack xpcall
]]

local function findPackage(source)
   if source == '=[torch.ops]' then return 'torch' end -- the functions that binding.lua makes
   local installed = source:match('^@.*share/lua/5%.1/([^/.]+)')
   if installed or not source:find('^@') then return installed end
   for folder, after in source:gmatch('([^@/]+)/()') do
      if TH.isOwnSource(source:sub(1, after - 1)) then return folder end
   end
end

---The package of each source that has been asked about, or false for the program's.
local packages = {}

local function packageOfSource(source)
   if packages[source] == nil then packages[source] = findPackage(source) or false end
   return packages[source] or nil
end

---The class of which `value` is the constructor, if it is one.
---@param value any
---@return table?
function library.constructed(value)
   if type(value) ~= 'table' then return nil end
   local class = getmetatable(value)
   if classes.names[class] and rawequal(rawget(class, '__constructor'), value) then return class end
end

local sourceOf = setmetatable({}, {
   __mode = 'k',
   __index = function(known, closure)
      local info = debug.getinfo(closure, 'S')
      -- Some of LuaJIT's own functions are bytecode, but they have no lines either.
      known[closure] = info.linedefined < 0 and '=[C]' or info.source
      return known[closure]
   end,
})

local function isNative(closure) return sourceOf[closure] == '=[C]' end

---The package that a Lua function or a class comes from, or nil if it is the program's.
---@param value function|table
---@return string?
function library.packageOf(value)
   if type(value) == 'function' then return packageOfSource(sourceOf[value]) end
   return packageOfSource(classes.sources[value] or '')
end

local MAKES_CLASSES = { [sourceOf[classes.define]] = true, [sourceOf[torch.class]] = true }

---Whether a field of a class is one that `torch.class` gives every class.
---@param key any
---@param value any
---@return boolean
function library.isFitting(key, value)
   if type(value) ~= 'function' then return key == '__constructor' end
   return MAKES_CLASSES[sourceOf[value]] and (key == 'new' or tostring(key):sub(1, 2) == '__')
      or false
end

local isLibraryModule = setmetatable({}, {
   __index = function(known, name)
      local file = package.searchpath(name, package.path)
      local found = STANDARD[name] or not file and package.searchpath(name, package.cpath)
      known[name] = not not (found or file and packageOfSource('@' .. file))
      return known[name]
   end,
})

---A field of a library's table or class.
---@class torch.internal.Place
---@field owner table
---@field key string
---@field origin? string the package that adds it, if that is not the owner's

---@class torch.internal.Index
---@field modules table<any, string> the name of each library module
---@field places table<any, torch.internal.Place> where the other values of libraries are
---@field additions torch.internal.Place[] the code that others have put in a library's tables

local scan

---Whether a table is a part of a library, such as `torch.linalg`, and not just data.
local function holdsLibraryCode(holder)
   for _, value in next, holder do
      local code = type(value) == 'function' and value or library.constructed(value)
      if code and library.packageOf(code) then return true end
   end
   return false
end

local function enterCode(index, place, home, code)
   local origin = library.packageOf(code)
   if origin ~= home then
      place.origin = origin
      -- What libraries put deeper in each other's tables is their own affair.
      if not origin or index.modules[place.owner] or classes.names[place.owner] then
         table.insert(index.additions, place)
      end
   end
   local known = index.places[code]
   if origin and (not known or known.origin and origin == home) then index.places[code] = place end
end

local function enter(index, place, home, value)
   local kind, class = handles.kindOf(value), library.constructed(value)
   if class or kind == 'function' and not isNative(value) then
      return enterCode(index, place, home, class or value)
   end
   if index.places[value] or index.modules[value] or classes.names[value] then return end
   if kind == 'function' or kind == 'userdata' or kind == 'cdata' then
      index.places[value] = place
   elseif kind == 'table' and not classes.nameOf(value) and holdsLibraryCode(value) then
      index.places[value] = place
      scan(index, value, home)
   end
end

function scan(index, owner, home)
   for key, value in next, owner do
      if
         type(key) == 'string'
         and (owner ~= _G or BASIC[key])
         and not library.isFitting(key, value)
      then
         enter(index, { owner = owner, key = key }, home, value)
      end
   end
end

---Standard modules come first and internal ones last, so that a value gets its plainest name.
local function plainer(a, b)
   if STANDARD[a] ~= STANDARD[b] then return STANDARD[a] or false end
   return #a < #b or #a == #b and a < b
end

---@return torch.internal.Index
local function newIndex()
   local index, names = { modules = {}, places = {}, additions = {} }, {}
   for name, module in next, package.loaded do
      local isCode = type(module) == 'table' or type(module) == 'function'
      if isCode and type(name) == 'string' and isLibraryModule[name] then
         table.insert(names, name)
      end
   end
   table.sort(names, plainer)
   for _, name in ipairs(names) do
      index.modules[package.loaded[name]] = index.modules[package.loaded[name]] or name
   end
   for _, name in ipairs(names) do
      local module = package.loaded[name]
      if type(module) == 'table' and module ~= package and index.modules[module] == name then
         scan(index, module, name:match('^[^./]*'))
      end
   end
   for class in next, classes.names do
      if library.packageOf(class) then scan(index, class, library.packageOf(class)) end
   end
   return index
end

local cached, modulesThen

---The libraries that are loaded.
---@param afresh boolean whether the additions must be up to date too
---@return torch.internal.Index
function library.index(afresh)
   local modules = binding.count -- An op joins its module when it is first used.
   for _ in next, package.loaded do
      modules = modules + 1
   end
   if afresh or modules ~= modulesThen then
      cached, modulesThen = newIndex(), modules
   end
   return cached
end

return library
