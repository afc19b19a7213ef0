---The `paths` package: file names, folders, and scripts that load their neighbours.
local system = require 'paths.internal.system'

---@class paths
local paths = {}
_G.paths = paths

---LuaFileSystem, which most programs never need.
---@return any
local function lfs() return require 'lfs' end

---Checks an argument on behalf of the function `name`, and blames its caller.
---@param value any
---@param name string
---@return string
local function text(value, name)
   if type(value) ~= 'string' and type(value) ~= 'number' then
      error(('paths.%s: expected a string, got %s'):format(name, type(value)), 3)
   end
   return tostring(value)
end

---The last part of a path, without `suffix` if that is its extension.
---@param path string
---@param suffix? string with or without its dot
---@return string
function paths.basename(path, suffix)
   local name = text(path, 'basename'):gsub('/+$', ''):match('[^/]*$')
   if suffix == nil then return name end
   local ending = '.' .. text(suffix, 'basename'):gsub('^%.', '')
   return #name > #ending and name:sub(-#ending) == ending and name:sub(1, -#ending - 1) or name
end

---A path without its last part.
---@param path string
---@return string
function paths.dirname(path)
   local folder = text(path, 'dirname'):gsub('[^/]+/*$', '')
   if folder == '' then return '.' end
   return folder:match('^(.*[^/])/*$') or '/'
end

---What follows the last dot of a file's name, or nil.
---@param path string
---@return string?
function paths.extname(path) return text(path, 'extname'):match('%.([^./]*)$') end

---The current folder.
---@return string
function paths.cwd() return assert(lfs().currentdir()) end

---Follows each path in turn from the current folder, and gives the absolute path that is reached.
---@param ... string
---@return string
function paths.concat(...)
   local whole = ''
   for i = 1, select('#', ...) do
      local path = text(select(i, ...), 'concat')
      whole = path:find('^/') and path or whole .. (whole == '' and '' or '/') .. path
   end
   if not whole:find('^/') then whole = paths.cwd() .. '/' .. whole end
   local parts = {}
   for part in whole:gmatch('[^/]+') do
      if part == '..' then
         parts[#parts] = nil
      elseif part ~= '.' then
         parts[#parts + 1] = part
      end
   end
   return '/' .. table.concat(parts, '/')
end

---Whether a path leads to something other than a folder.
---@param path string
---@return boolean
function paths.filep(path)
   local mode = lfs().attributes(text(path, 'filep'), 'mode')
   return mode ~= nil and mode ~= 'directory'
end

---Whether a path leads to a folder.
---@param path string
---@return boolean
function paths.dirp(path) return lfs().attributes(text(path, 'dirp'), 'mode') == 'directory' end

---The names in a folder, `.` and `..` included, in order; nil if it cannot be read.
---@param folder string
---@return string[]?
function paths.dir(folder)
   local ok, step, state = pcall(lfs().dir, text(folder, 'dir'))
   if not ok then return nil end
   local names = {}
   for name in step, state do
      names[#names + 1] = name
   end
   table.sort(names)
   return names
end

---Iterates over the names in a folder, `.` and `..` included.
---@param folder string
---@param filter? string|fun(name: string): any a Lua pattern or a test that names must pass
---@return fun(): string?
function paths.files(folder, filter)
   local names, i = paths.dir(text(folder, 'files')) or {}, 0
   local function accepts(name)
      if type(filter) == 'string' then return name:find(filter) end
      return not filter or filter(name)
   end
   return function()
      repeat
         i = i + 1
      until not names[i] or accepts(names[i])
      return names[i]
   end
end

---Iterates over the names of the files in a folder.
---@param folder string
---@return fun(): string?
function paths.iterfiles(folder)
   return paths.files(folder, function(name) return paths.filep(folder .. '/' .. name) end)
end

---Iterates over the names of the folders in a folder, without `.` and `..`.
---@param folder string
---@return fun(): string?
function paths.iterdirs(folder)
   return paths.files(
      folder,
      function(name) return name ~= '.' and name ~= '..' and paths.dirp(folder .. '/' .. name) end
   )
end

---Makes a folder and any that are missing above it. It may exist already.
---@param folder string
---@return true? ok
---@return string? problem
function paths.mkdir(folder)
   if paths.dirp(text(folder, 'mkdir')) then return true end
   local parent = paths.dirname(folder)
   if parent ~= folder then
      local ok, problem = paths.mkdir(parent)
      if not ok then return nil, problem end
   end
   local ok, problem = lfs().mkdir(folder)
   -- Another process may have made it meanwhile.
   if ok or paths.dirp(folder) then return true end
   return nil, folder .. ': ' .. problem
end

---Removes an empty folder.
---@param folder string
---@return true? ok
---@return string? problem
function paths.rmdir(folder)
   local ok, problem = lfs().rmdir(text(folder, 'rmdir'))
   if ok then return true end
   return nil, folder .. ': ' .. problem
end

---Removes a file, or a folder with all that it holds. Links are removed, never followed.
---@param path string
---@param confirmation 'yes'
---@return boolean? ok
---@return string? problem
function paths.rmall(path, confirmation)
   -- A final slash would make the system follow a link.
   path = text(path, 'rmall'):gsub('(.)/+$', '%1')
   if confirmation ~= 'yes' then error("paths.rmall: the second argument must be 'yes'", 2) end
   if lfs().symlinkattributes(path, 'mode') ~= 'directory' then return os.remove(path) end
   for name in paths.files(path) do
      if name ~= '.' and name ~= '..' then
         local ok, problem = paths.rmall(path .. '/' .. name, 'yes')
         if not ok then return nil, problem end
      end
   end
   return paths.rmdir(path)
end

-- The finaliser of this value runs when the Lua state closes.
local temporaries = newproxy(true)
local ledger = getmetatable(temporaries)
function ledger.__gc()
   for _, name in ipairs(ledger) do
      os.remove(name)
   end
end

---The name of a temporary file, which is removed when the program ends.
---@return string
function paths.tmpname()
   local name = os.tmpname()
   os.remove(name) -- Programs also make folders of these names.
   table.insert(getmetatable(temporaries), name)
   return name
end

---The absolute path of the calling script, or of a file named relative to it.
---@param relative? string
---@param depth? integer the stack level of the script (default 2, the caller)
---@return string? path `relative` itself if the caller is not in a file
function paths.thisfile(relative, depth)
   local frame = debug.getinfo(depth or 2, 'S')
   local script = frame and frame.source:match('^@(.*)')
   if not script then return relative end
   if relative then return paths.concat(paths.dirname(script), relative) end
   return paths.concat(script)
end

---Runs a Lua file named relative to the calling script.
---@param file string
---@param depth? integer the stack level of the script (default 2, the caller)
---@return any ... what the file returns
function paths.dofile(file, depth)
   return dofile(paths.thisfile(text(file, 'dofile'), 1 + (depth or 2)))
end

---Requires a C module, and offers its symbols to the libraries that are loaded after it.
---@param name string
---@return any
function paths.require(name)
   local library = package.searchpath(text(name, 'require'), package.cpath)
   if library then assert(package.loadlib(library, '*')) end
   return require(name)
end

---The path of the first of these programs that is in a folder of PATH, or nil.
---@param ... string
---@return string?
function paths.findprogram(...)
   for _, program in ipairs { ... } do
      for folder in (os.getenv('PATH') or '.'):gmatch('[^:]+') do
         local path = paths.concat(folder, program)
         if paths.filep(path) and system.isExecutable(path) then return path end
      end
   end
   return nil
end

---The folder of the running interpreter.
---@return string
function paths.execdir()
   return paths.dirname(assert(lfs().symlinkattributes('/proc/self/exe', 'target')))
end

---The name of the operating system, its release, and the kind of processor.
paths.uname = system.uname

---Whether the system is Windows.
---@return boolean
function paths.is_win() return jit.os == 'Windows' end

---Whether the system is macOS.
---@return boolean
function paths.is_mac() return jit.os == 'OSX' end

---Raises an error, as in Torch7 on any system that has no Windows registry.
function paths.getregistryvalue() error('paths.getregistryvalue: this is not Windows', 2) end

---The user's home folder.
paths.home = os.getenv('HOME') or '.'

---The folder under which the packages are installed, in `share/lua`.
paths.install_prefix = debug.getinfo(1, 'S').source:match('^@(.*)/share/lua/') or '.'
---The folder of installed programs.
paths.install_bin = paths.install_prefix .. '/bin'
---The folder of installed C headers.
paths.install_include = paths.install_prefix .. '/include'
---The folder of installed libraries.
paths.install_lib = paths.install_prefix .. '/lib'
---The folder of installed files that suit any processor.
paths.install_share = paths.install_prefix .. '/share'
---The folder of installed Lua modules.
paths.install_lua_path = paths.install_share .. '/lua/5.1'
---The folder of installed Lua's C modules.
paths.install_lua_cpath = paths.install_lib .. '/lua/5.1'

return paths
