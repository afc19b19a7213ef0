-- What the specs of `hdf5` share.
local hdf5 = require 'hdf5'
local shell = require 'test.support.shell'

local helpers = {}

-- Runs `body(path, folder)` with the name of a file that does not exist yet.
function helpers.inFolder(body)
   return function()
      local folder = shell.folder()
      local ok, problem = pcall(body, folder .. '/a.h5', folder)
      paths.rmall(folder, 'yes')
      if not ok then error(problem, 0) end
   end
end

function helpers.save(path, data, options)
   local file = hdf5.open(path, 'w')
   file:write('/', data, options)
   file:close()
end

function helpers.load(path)
   local file = hdf5.open(path, 'r')
   local data = file:all()
   file:close()
   return data
end

function helpers.keys(entries)
   local keys = require('pl.tablex').keys(entries)
   table.sort(keys)
   return keys
end

-- Runs a program in which `hdf5` is loaded and `path` is set.
function helpers.run(path, code)
   return shell.th { '-e', ('require "hdf5"; local path = %q; %s'):format(path, code) }
end

return helpers
