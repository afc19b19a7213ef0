---Reads an .npy file, or an .npz file, which is a zip archive of those.
local Range = require 'torch.io.Range'
local arrays = require 'torch.numpy.internal.arrays'
local header = require 'torch.numpy.internal.header'
local kinds = require 'torch.io.kinds'
local tree = require 'torch.internal.tree'
local unsupported = require 'torch.io.unsupported'

local ADVICE = '; torch.numpy.load(path, { strict = false }) reads the rest'

---@param range torch.internal.Range
---@return any array
---@return string? problem
local function readArray(range)
   local descr, shape, isFortran = header.read(range)
   if not descr then return nil, "is not an array of NumPy's" end
   return arrays.read(range, descr, arrays.layout(shape, isFortran))
end

---@param stream torch.internal.Stream
---@param members table<string, torch.internal.ZipMember>
local function readArchive(stream, strict, members)
   for file in pairs(members) do
      if ('/' .. file):find('/data%.pkl$') then
         stream:refuse("it is a file of PyTorch's, which torch.pytorch.load reads")
      end
   end
   local byName = {}
   for _, file in ipairs(tree.keys(members)) do
      local name = file:match('^(.*)%.npy$') or file
      local array, problem = readArray(members[file]:open())
      if problem and strict then stream:refuse('%q %s%s', name, problem, ADVICE) end
      byName[name] = array or unsupported(stream, ('%q %s'):format(name, problem))
   end
   return byName
end

---@param stream torch.internal.Stream
---@param strict boolean
---@param members? table<string, torch.internal.ZipMember> if the caller has opened the archive
---@return any
return function(stream, strict, members)
   if members then return readArchive(stream, strict, members) end
   local kind, description = kinds.ofFile(stream)
   if kind == 'zip' then
      return readArchive(stream, strict, require('torch.internal.zip').members(stream))
   elseif kind ~= 'npy' then
      stream:refuse("not a file of NumPy's: %s", description or 'it does not start as one')
   end
   local array, problem = readArray(Range.ofFile(stream))
   if problem then stream:refuse('the array %s', problem) end
   return array
end
