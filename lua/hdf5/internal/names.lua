---Paths in a file. Each is kept in one spelling, as in '/' and '/a/b'.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'

local names = {}

---The path that is reached from a group's.
---@param base string
---@param relative string|number|(string|number)[] names between slashes, or a list of them
---@return string
function names.join(base, relative)
   if type(relative) == 'table' and not getmetatable(relative) then
      for _, name in ipairs(relative) do
         base = names.join(base, name)
      end
      return base
   end
   if
      type(relative) ~= 'string' and type(relative) ~= 'number' or tostring(relative):find('%z')
   then
      TH.raise('hdf5: expected a path in the file, got %s', arguments.describe(relative))
   end
   for name in tostring(relative):gmatch('[^/]+') do
      if name ~= '.' then base = (base == '/' and base or base .. '/') .. name end
   end
   return base
end

---@param path string any but the root's
---@return string group
---@return string name
function names.split(path)
   local group, name = path:match('^(.*)/([^/]+)$')
   return group == '' and '/' or group, name
end

return names
