---Writes .npy and .npz files.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local arrays = require 'torch.numpy.internal.arrays'
local encodings = require 'torch.io.encodings'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local header = require 'torch.numpy.internal.header'
local strings = require 'torch.numpy.internal.strings'
local torch = require 'torch.internal.package'
local tree = require 'torch.internal.tree'

local C, describe = TH.C, arguments.describe

local write = {}

---The type to write a tensor as. NumPy lacks bfloat16, all of whose values a float has.
local function codeOf(x)
   local origin, own = encodings.originOf(x), encodings.codeOf(x)
   return arrays.descrOf[origin] and origin or arrays.descrOf[own] and own or 'F32'
end

---@param stream torch.internal.Stream
---@param x torch.Tensor
function write.array(stream, x)
   local code = codeOf(x)
   stream:writeBytes(header.encode(arrays.descrOf[code], handles.sizesOf(x)))
   encodings.write(stream, x, code)
end

local function isListOfStrings(value)
   if torch.type(value) ~= 'table' then return false end
   for i, key in ipairs(tree.keys(value)) do
      if key ~= i or type(value[key]) ~= 'string' then return false end
   end
   return true
end

---The whole .npy file of a value that is no tensor.
---@param stream torch.internal.Stream
---@return string
local function encodePlain(stream, name, value)
   if type(value) == 'boolean' then return header.encode('|b1', {}) .. (value and '\1' or '\0') end
   if type(value) == 'number' then
      return header.encode('<f8', {}) .. ffi.string(ffi.new('double[1]', value), 8)
   end
   local isOne = type(value) == 'string'
   if not (isOne or isListOfStrings(value)) then
      local format =
         '%q is %s, and not a tensor, a number, a boolean, a string or a list of strings'
      stream:refuse(format, name, describe(value))
   end
   local descr, bytes = strings.encode(isOne and { value } or value)
   if not descr then stream:refuse('%q has a string that is not UTF-8, or ends in a NUL', name) end
   return header.encode(descr --[[@as string]], isOne and {} or { #value }) .. bytes
end

---@param stream torch.internal.Stream
---@return torch.internal.NewZipMember
local function memberOf(stream, name, value)
   local member = { name = name .. '.npy', size = 0 }
   if handles.kindOf(value) ~= 'tensor' then
      member.head = encodePlain(stream, name, value)
      return member
   end
   local code = codeOf(value)
   member.head = header.encode(arrays.descrOf[code], handles.sizesOf(value))
   member.elements = encodings.inMemory(value, code)
   member.data = C.TH_data(member.elements)
   member.size = member.elements:nElement() * member.elements:elementSize()
   return member
end

---@param stream torch.internal.Stream
---@param values table
---@param compressed boolean
function write.archive(stream, values, compressed)
   local members, isTaken = {}, {}
   for i, key in ipairs(tree.keys(values)) do
      local name = key == i and 'arr_' .. i - 1 or key -- NumPy's names for arrays that have none
      if type(name) ~= 'string' then
         stream:refuse('expected a list, or a table by name, but one key is %s', describe(key))
      end
      if isTaken[name] then stream:refuse('two arrays would be named %q', name) end
      members[i], isTaken[name] = memberOf(stream, name, values[key]), true
   end
   require('torch.internal.zip').write(stream, members, compressed)
   for _, member in ipairs(members) do
      if member.elements then member.elements:set() end
   end
end

return write
