---`require` as Torch7's `th` had it, which also finds files by their place.
local paths = require 'paths'

local type = type -- Programs use this global for variables of their own.

local requiring = {}

---The packages that a Torch7 installation did not have, so that a program may have a file of its
---own by that name.
local ADDED = require 'torch.internal.setOf' 'display hdf5 loadcaffe tds transformers vision'

local HERE = './?.lua;./?/init.lua'

---How to load a file that is no Lua, by its extension.
---@type table<string, fun(file: string): any>
local LOADERS = {}

function LOADERS.th(file) return require('torch').load(file) end

function LOADERS.net(file) return require 'nn' and LOADERS.th(file) end

function LOADERS.json(file)
   return require('cjson').decode(assert(require('pl.utils').readfile(file)))
end

function LOADERS.so(file)
   return assert(package.loadlib(file, 'luaopen_' .. paths.basename(file, '.so')))()
end

---@param path string which may lack its extension, or name a folder with an init.lua
---@return string?
local function findFile(path)
   for _, ending in ipairs { '.lua', '', '.th', '.net', '.json', '.so', '/init.lua' } do
      if paths.filep(path .. ending) then return path .. ending end
   end
end

---@param file string
local function run(file) return (LOADERS[paths.extname(file)] or dofile)(file) end

---Finds a file from the folder of the innermost Lua function above its caller, or else from here.
---@param name string
---@return string?
local function locate(name)
   local level = 3
   while debug.getinfo(level, 'S') and debug.getinfo(level, 'S').what == 'C' do
      level = level + 1
   end
   local frame = debug.getinfo(level, 'S')
   local script = frame and frame.source:match('^@(.*)')
   return script and findFile(paths.concat(paths.dirname(script), name)) or findFile(name)
end

---@param name string
---@return function? loader of a program's own module, which an added package must not hide
local function searchBefore(name)
   local root = name:match('^[^./]*')
   if not ADDED[root] then return nil end
   local own, file = package.searchpath(root, HERE), package.searchpath(name, HERE)
   local isScript = own and arg and arg[0] and paths.concat(own) == paths.concat(arg[0])
   if not file or isScript or not own and package.loaded[root] then return nil end
   return assert(loadfile(file))
end

---@param name string such as 'model.lua', or that of a folder
---@return function? loader
local function searchAfter(name)
   local file = name:find('%.lua$') and locate(name) or package.searchpath(name, HERE)
   return file and assert(loadfile(file))
end

---Extends `require`. A name that begins with a dot is a path from the calling script, and means
---another file to each, so it is run afresh each time.
function requiring.install()
   local plain = require
   table.insert(package.loaders, 2, searchBefore)
   table.insert(package.loaders, searchAfter)
   function _G.require(name)
      if type(name) ~= 'string' or name:sub(1, 1) ~= '.' then return plain(name) end
      local file = locate(name)
      if file then return run(file) end
      return plain(name)
   end
end

---Requires a package, and makes its members globals.
---@param name string
---@param replaces? boolean whether they replace the globals that exist
function requiring.import(name, replaces)
   local result = require(name)
   local members = rawget(_G, name) or result
   for key, value in pairs(type(members) == 'table' and members or {}) do
      if replaces or rawget(_G, key) == nil then _G[key] = value end
   end
end

return requiring
