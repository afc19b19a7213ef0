---Has this state load installed modules from bytecode that the workers of the process share.
---Parsing them would be most of the time that a worker takes to start.
local native = require 'torch.native'

table.insert(package.loaders, 2, function(name)
   local file = package.searchpath(name, package.path)
   if not (file and file:find('share/lua/5.1/', 1, true)) then return nil end
   local code = native.noted(file)
   if code then return loadstring(code) end
   local chunk = loadfile(file)
   if chunk then native.noted(file, string.dump(chunk)) end
   return chunk
end)
