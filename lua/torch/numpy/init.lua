local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local option = require 'torch.internal.options'
local read = require 'torch.numpy.internal.read'
local torch = require 'torch.internal.package'
local write = require 'torch.numpy.internal.write'

---NumPy's `.npy` and `.npz` files.
---@class torch.numpy
local numpy = {}

---@class torch.numpy.LoadOptions
---@field strict? boolean with false, an array of an `.npz` file that no tensor can hold is not an
---error until it is used

local LOAD_OPTIONS = { strict = option.flag }

---Reads the array of an `.npy` file, or those of an `.npz` file by name. Booleans give a
---ByteTensor, unsigned types are widened exactly, and text gives strings.
---```lua
---local path = os.tmpname()
---torch.numpy.save(path, torch.Tensor { { 1, 2 }, { 3, 4 } })
---print(torch.numpy.load(path)) --> {{1, 2}, {3, 4}}
---os.remove(path)
---```
---@param path string
---@param options? torch.numpy.LoadOptions
---@return any
function numpy.load(path, options)
   local strict = option.resolve('numpy.load', LOAD_OPTIONS, options).strict ~= false
   local stream = Stream.open(path, 'numpy.load')
   local value = stream:whileUnchanged(read, strict)
   stream:abandon()
   return value
end

---@class torch.numpy.SaveOptions
---@field compressed? boolean whether an `.npz` file is deflated, as by `savez_compressed`

local SAVE_OPTIONS = { compressed = option.flag }

---Writes a tensor as an `.npy` file, or a table as an `.npz` file. The table holds tensors,
---numbers, booleans, strings and lists of strings. After any failure, what the file held is whole.
---```lua
---local path = os.tmpname()
---torch.numpy.save(path, { x = torch.ones(2), names = { 'cat', 'dog' } }, { compressed = true })
---print(torch.numpy.load(path).names) --> {cat, dog}
---os.remove(path)
---```
---@param path string
---@param value torch.Tensor|table
---@param options? torch.numpy.SaveOptions
function numpy.save(path, value, options)
   Stream.checkName(path, 'numpy.save')
   local compressed = option.resolve('numpy.save', SAVE_OPTIONS, options).compressed == true
   if torch.isTensor(value) and path:find('%.npz$') then
      value = { value } --[[@as table]]
   end
   if torch.isTensor(value) then
      if compressed then TH.raise('%s: only an .npz file can be compressed', path) end
      Stream.replace(path, write.array, value)
   elseif torch.type(value) ~= 'table' then
      TH.raise('%s: expected a tensor or a table, got %s', path, arguments.describe(value))
   elseif path:find('%.npy$') then
      TH.raise('%s: an .npy file holds one tensor, and a table needs an .npz file', path)
   else
      Stream.replace(path, write.archive, value, compressed)
   end
end

return numpy
