---Loads a folder of the package, so that a new layer or criterion is one file and no list's entry.
local added = require 'nn.internal.added'
local lfs = require 'lfs'

local root = assert(package.searchpath('nn', package.path)):match('^(.*)/nn/init%.lua$')

---Requires the files in a folder and in those below it, in the order of their names. So a file
---requires any other whose classes it needs as it loads, and the helpers in `internal`. It leaves
---out the files that are loaded on first use.
---@param name string such as 'nn.layers'
local function requireAll(name)
   local entries = {}
   for entry in lfs.dir(root .. '/' .. name:gsub('%.', '/')) do
      table.insert(entries, entry)
   end
   table.sort(entries)
   for _, entry in ipairs(entries) do
      local file = entry:match('^([%w_]+)%.lua$')
      if file and not added.deferredFiles[name .. '.' .. file] then
         require(name .. '.' .. file)
      elseif entry:find('^%l+$') and entry ~= 'internal' then
         requireAll(name .. '.' .. entry)
      end
   end
end

return requireAll
