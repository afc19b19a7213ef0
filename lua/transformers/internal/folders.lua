local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local paths = require 'paths'

local folders = {}

---Makes a folder to save in, with any that are missing above it.
---@param folder string
---@param caller string
function folders.make(folder, caller)
   local ok, problem = pcall(paths.mkdir, Stream.checkName(folder, caller))
   if not paths.dirp(folder) then
      TH.raise('%s: cannot make the folder %s%s', caller, folder, ok and '' or ': ' .. problem)
   end
end

return folders
