-- Scratch files for the specs of files.
local lfs = require 'lfs'

local helpers = {}

function helpers.read(path)
   local input = assert(io.open(path, 'rb'))
   local bytes = input:read('*a')
   input:close()
   return bytes
end

function helpers.write(path, bytes)
   local output = assert(io.open(path, 'wb'))
   output:write(bytes)
   output:close()
   return path
end

function helpers.newFolder()
   local folder = os.tmpname()
   os.remove(folder)
   assert(lfs.mkdir(folder))
   return folder
end

-- The sorted names in a folder, hidden ones too.
function helpers.list(folder)
   local names = {}
   for name in lfs.dir(folder) do
      if name ~= '.' and name ~= '..' then table.insert(names, name) end
   end
   table.sort(names)
   return names
end

function helpers.removeFolder(folder)
   for _, name in ipairs(helpers.list(folder)) do
      assert(os.remove(folder .. '/' .. name))
   end
   assert(lfs.rmdir(folder))
end

-- Runs Lua source in a process of its own, in `folder`, between two pieces of shell. Returns what
-- it printed.
function helpers.run(folder, source, before, after)
   local paths = ('package.path, package.cpath = %q, %q; '):format(package.path, package.cpath)
   local start = ("require 'torch'; require('lfs').chdir(%q); "):format(folder)
   local script = helpers.write(os.tmpname(), paths .. start .. source)
   local command = ('exec 2>&1; %s luajit %s %s'):format(before or '', script, after or '')
   local process = assert(io.popen(command))
   local output = process:read('*a')
   process:close()
   os.remove(script)
   return output
end

-- The pieces of an ASCII file, one to a line. A string in braces follows its length.
function helpers.lines(pieces)
   local lines = {}
   for i, piece in ipairs(pieces) do
      lines[i] = type(piece) == 'table' and #piece[1] .. '\n' .. piece[1] or piece
   end
   return table.concat(lines, '\n') .. '\n'
end

return helpers
