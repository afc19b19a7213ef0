---The `xlua` package: a progress bar, named arguments, and conveniences for interactive work.
local paths = require 'paths'

---@class xlua
local xlua = require 'xlua.internal.package'
_G.xlua = xlua

require 'xlua.standard'
require 'xlua.progress'
require 'xlua.usage'

---Makes a parser for command lines in the manner of Python's optparse.
---@param usage? string the first line of the help, in which `%prog` stands for the program
---@return xlua.OptionParser
function xlua.OptionParser(usage) return require('xlua.OptionParser').new(usage) end

---Makes a set of named stopwatches.
---@param mode? 'on'|'off' 'off' silences `printAll`
---@param verbose? boolean announce each `start`
---@return xlua.Profiler
function xlua.Profiler(mode, verbose) return require('xlua.Profiler').new(mode, verbose) end

---@param values table
---@return any[] keys those that are not positions in the list, in the order of their text
local function namedKeys(values)
   local keys = {}
   for key in pairs(values) do
      local isPosition = type(key) == 'number' and key % 1 == 0 and key >= 1 and key <= #values
      if not isPosition then keys[#keys + 1] = key end
   end
   table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
   return keys
end

---@param value any
---@param indent? string nil keeps it on one line
---@param enclosing table<table, boolean>
---@return string
local function render(value, indent, enclosing)
   if type(value) == 'string' then return ('%q'):format(value) end
   if type(value) ~= 'table' then return tostring(value) end
   if enclosing[value] then return '{...}' end
   enclosing[value] = true
   local items, inner = {}, indent and indent .. '   '
   for i = 1, #value do
      items[i] = render(value[i], inner, enclosing)
   end
   for _, key in ipairs(namedKeys(value)) do
      local isName = type(key) == 'string' and key:find('^[%a_][%w_]*$')
      local label = isName and key or '[' .. render(key, nil, enclosing) .. ']'
      items[#items + 1] = label .. (indent and ' : ' or '=') .. render(value[key], inner, enclosing)
   end
   enclosing[value] = nil
   if not indent or #items == 0 then return '{' .. table.concat(items, ',') .. '}' end
   return '{\n' .. inner .. table.concat(items, ',\n' .. inner) .. '\n' .. indent .. '}'
end

---A table as text.
---@param values table
---@param multiline? boolean give each entry a line
---@return string
function xlua.table2string(values, multiline) return render(values, multiline and '' or nil, {}) end

---Like `print`, but shows what plain tables hold, and writes to `io.output()`.
---@param ... any
function xlua.print(...)
   local texts = {}
   for i = 1, select('#', ...) do
      local value = select(i, ...)
      local isPlain = type(value) == 'table' and not (getmetatable(value) or {}).__tostring
      texts[i] = isPlain and xlua.table2string(value, true) or tostring(value)
   end
   io.write(table.concat(texts, '\t'), '\n')
end

---From here on, copies what `print` and `io.write` are given to a file.
---@param name string its folder is made if need be, and an earlier log is kept as NAME.1, NAME.2
---and so on
function xlua.log(name)
   assert(paths.mkdir(paths.dirname(name)))
   local output = require 'torch.io.output'
   local file, print, write = output.openLog(name, 'xlua.log'), print, io.write
   local printing = false -- `print` may itself call `io.write`
   local function copy(text, ...)
      if not printing then output.append(file, table.concat(text), name) end
      return ...
   end
   rawset(io, 'write', function(...) return copy({ ... }, write(...)) end)
   ---@diagnostic disable-next-line: duplicate-set-field
   function _G.print(...)
      local texts = {}
      for i = 1, select('#', ...) do
         texts[i] = tostring((select(i, ...)))
      end
      printing = true
      local ok, problem = pcall(print, ...)
      printing = false
      if not ok then error(problem, 0) end
      copy { table.concat(texts, '\t'), '\n' }
   end
end

---Raises an error at the caller's line.
---@param message string
---@param domain? string what the error comes from
---@param usage? string printed first
function xlua.error(message, domain, usage)
   if usage then print(usage) end
   error(domain and ('<%s> %s'):format(domain, message) or message, 2)
end

---Calls `try`, and then `catch` with its error if it raised one.
---@param try function
---@param catch fun(problem: any)
function xlua.trycatch(try, catch)
   local ok, problem = pcall(try)
   if not ok then catch(problem) end
end

---Whether `require` would find a package.
---@param name string
---@return boolean
function xlua.installed(name)
   local found = package.loaded[name]
      or package.preload[name]
      or package.searchpath(name, package.path)
      or package.searchpath(name, package.cpath)
   return not not found
end

---Like `require`, but prints a warning and gives false if the package does not load.
---@param name string
---@return any
function xlua.require(name)
   local ok, result = pcall(require, name)
   if ok then return result end
   local reason = xlua.installed(name) and tostring(result) or 'it is not installed'
   print(('warning: <%s> could not be loaded: %s'):format(name, reason))
   return false
end

---Replaces each entry of `params` for which there is an environment variable of the same name.
---@generic T: table
---@param params T
---@return T params
function xlua.envparams(params)
   for name in pairs(params) do
      local text = os.getenv(name)
      if text then params[name] = tonumber(text) or text end
   end
   return params
end

_G.xprint, _G.xerror, _G.xrequire = xlua.print, xlua.error, xlua.require

local original = {}
for name in pairs(_G) do
   original[name] = true
end

---The globals made since xlua was loaded. Packages are not among them, as `require` would not set
---them again.
---@return any[]
local function userGlobals()
   local names = {}
   for _, name in ipairs(namedKeys(_G)) do
      local isPackage = rawequal(package.loaded[name], _G[name])
      if not original[name] and not isPackage then names[#names + 1] = name end
   end
   return names
end

---Lists the globals that the program has made.
function xlua.who()
   io.write('Global variables:\n')
   for _, name in ipairs(userGlobals()) do
      io.write(('  %s : %s\n'):format(tostring(name), type(_G[name])))
   end
end

---Removes a global and collects garbage.
---@param name string
function xlua.clear(name)
   _G[name] = nil
   collectgarbage()
end

---Removes the globals that the program has made and collects garbage.
function xlua.clearall()
   for _, name in ipairs(userGlobals()) do
      _G[name] = nil
   end
   collectgarbage()
end

return xlua
