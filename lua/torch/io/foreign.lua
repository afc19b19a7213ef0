---Reads a file that `torch.load` has found not to be Torch7's, if it is PyTorch's or NumPy's.
local kinds = require 'torch.io.kinds'

---Whether an archive is one of NumPy's.
local function holdsArrays(members)
   for name in pairs(members) do
      if not name:find('%.npy$') then return false end
   end
   return true
end

---@param stream torch.internal.Stream
---@return any
local function read(stream)
   local kind, description = kinds.of(stream:head(kinds.HEAD))
   local members = kind == 'zip' and require('torch.internal.zip').members(stream) or nil
   if kind == 'npy' or members and holdsArrays(members) then
      return require('torch.numpy.internal.read')(stream, true, members)
   elseif kinds.mayBePytorch(kind) then
      return require('torch.pytorch.internal.read')(stream, { strict = true }, members)
   end
   stream:refuse("not in Torch7's format: %s", description or 'it does not start with a value')
end

---@param stream torch.internal.Stream
---@return any
return function(stream) return stream:whileUnchanged(read) end
