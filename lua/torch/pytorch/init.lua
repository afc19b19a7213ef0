local Stream = require 'torch.io.stream'
local option = require 'torch.internal.options'
local read = require 'torch.pytorch.internal.read'

---The files that PyTorch's `torch.save` writes.
---@class torch.pytorch
local pytorch = {}

---@class torch.pytorch.LoadOptions
---@field strict? boolean with false, an object of another class loads as a table of its `class`,
---`arguments`, `state` and `items`, and a tensor that no type here can hold is not an error until
---it is used

local OPTIONS = { strict = option.flag }

---Reads a `.pt` or `.pth` file of any release. Nothing in it is run. Tensors are on the CPU and not
---tracked, and keep their strides and their sharing. Dictionaries, lists and tuples become tables.
---```lua
----- Needs a file.
---local checkpoint = torch.pytorch.load('checkpoint.pt')
---model:loadStateDict(checkpoint.model)
---```
---@param path string
---@param options? torch.pytorch.LoadOptions
---@return any
function pytorch.load(path, options)
   local strict = option.resolve('pytorch.load', OPTIONS, options).strict ~= false
   local stream = Stream.open(path, 'pytorch.load')
   local value = stream:whileUnchanged(read, { strict = strict })
   stream:abandon()
   return value
end

return pytorch
