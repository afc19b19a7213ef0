local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local options = require 'torch.internal.options'

---Checkpoints of which each rank writes its own part. Any number of ranks, in any layout, loads
---one.
---@class torch.distributed.checkpoint
local checkpoint = {}

local function folderOf(name, given)
   if type(given) == 'table' then
      given = options.known(given, { checkpointId = true }, name).checkpointId
   end
   Stream.checkName(given, name)
   return given
end

---The folder may come first, as in `torch.save`.
local function readArguments(name, state, folder)
   if type(state) == 'string' then
      state, folder = folder, state
   end
   if type(state) ~= 'table' then
      TH.raise(
         '%s: expected a table, a module or an optimizer, got %s',
         name,
         arguments.describe(state)
      )
   end
   return state, folderOf(name, folder)
end

---Saves tensors, numbers, strings and truth values, in nested tables. An object with a `stateDict`,
---such as a module or an optimizer, stands for that. Every rank calls it, and writes its pieces of
---the global tensors. Anything else is written once, and again for each rank on which it differs.
---
---It replaces the checkpoint in the folder all at once, so a kill leaves the old one or the new
---one.
---```lua
---local model, folder = nn.FullyShardedDataParallel(nn.Linear(4, 2)), 'checkpoint'
---torch.distributed.checkpoint.save({ model = model, step = 7 }, folder)
---print(torch.distributed.checkpoint.load({ model = model, step = 0 }, folder).step) --> 7
---```
---@param state table
---@param folder string|{ checkpointId: string } one that all the ranks see
function checkpoint.save(state, folder)
   require 'torch.distributed.checkpoint.writing'(readArguments('checkpoint.save', state, folder))
end

---Loads the plain values, and whatever else was saved under the keys of `state`, or all of it into
---an empty table. Tensors are changed in place and keep their layouts, and objects get a
---`loadStateDict`. Every rank calls it, and reads only the parts that it needs. If a file is
---damaged or something does not fit, all ranks get an error and nothing has changed.
---@generic T: table
---@param state T
---@param folder string|{ checkpointId: string }
---@return T state
function checkpoint.load(state, folder)
   return require 'torch.distributed.checkpoint.reading'(
      readArguments('checkpoint.load', state, folder)
   )
end

---Whether a save to the folder has ever finished. It needs no other rank.
---@param folder string|{ checkpointId: string }
---@return boolean
function checkpoint.exists(folder)
   local name = require('torch.distributed.checkpoint.index').NAME
   return paths.filep(paths.concat(folderOf('checkpoint.exists', folder), name))
end

return checkpoint
