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

---@param folder any
---@param file string
---@return boolean
function folders.has(folder, file)
   return type(folder) == 'string' and paths.filep(folder .. '/' .. file)
end

---Makes a folder for a model or for an adapter. Hugging Face would add an adapter to the model that
---lies beside it, so the two never share one.
---@param folder string
---@param caller string
---@param other string the file that the other would have there
function folders.makeWithout(folder, caller, other)
   folders.make(folder, caller)
   if folders.has(folder, other) then
      TH.raise(
         '%s: %s has %s, and a model and an adapter each need their own folder',
         caller,
         folder,
         other
      )
   end
end

---Removes the weights of a model that was saved in several files.
---@param folder string
function folders.removeShards(folder)
   os.remove(folder .. '/model.safetensors.index.json')
   for file in paths.iterfiles(folder) do
      if file:find('^model%-%d+%-of%-%d+%.safetensors$') then os.remove(folder .. '/' .. file) end
   end
end

return folders
