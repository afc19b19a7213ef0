---A tensor of a file that is open, whose elements are read when they are asked for. It has the
---fields and the methods of an entry of `safetensors.open`.
local Record = require 'torch.pytorch.internal.Record'
local encodings = require 'torch.io.encodings'
local slices = require 'torch.io.slices'

---@class torch.pytorch.Entry: torch.pytorch.Geometry
---@field name string
---@field code string
---@field count integer
---@field record torch.pytorch.Record
---@field dtype torch.pytorch.Type
---@field isNegated? boolean
---@field held { record?: torch.pytorch.Record } the one of the file's that is in memory
local Entry = {}
Entry.__index = Entry

---Whether the elements are one run of the file's bytes.
local function isOneRun(entry)
   local run = 1
   for d = #entry.shape, 1, -1 do
      if entry.shape[d] > 1 and entry.strides[d] ~= run then return false end
      run = run * entry.shape[d]
   end
   return not (entry.record.isPacked or entry.isNegated)
end

---@param stream torch.internal.Stream
---@param entry torch.pytorch.Entry
local function read(stream, entry, shape, skipped)
   local record, held = entry.record, entry.held
   local count = skipped and entry.count / entry.shape[1] * shape[1] or entry.count
   local offset = count > 0 and entry.offset + (skipped and skipped * entry.strides[1] or 0) or 0
   local isDirect = count == 0 or isOneRun(entry)
   local vector, problem
   if isDirect then
      vector, problem = record:read(entry.dtype, offset, count)
   else
      if held.record and held.record ~= record then held.record:forget() end
      held.record = record
      vector, problem = record:elements(entry.dtype, entry.isNegated)
   end
   if problem then stream:refuse('tensor %q %s', entry.name, problem) end
   if isDirect then return Record.view(vector, { offset = 0, shape = shape }) end
   return Record.view(vector, { offset = offset, shape = shape, strides = entry.strides }):clone()
end

---The tensor, or `count` of its slices along the first dimension, in a storage of its own.
---@param first? integer
---@param count? integer
---@return torch.Tensor
function Entry:read(first, count)
   local stream = self.record.range.stream
   local x = stream:whileUnchanged(read, self, slices(stream, self, first, count))
   return encodings.noteOrigin(x, self.code)
end

---A copy under a name, as one tensor may have several.
---@param name string
---@return torch.pytorch.Entry
function Entry:named(name)
   local copy = { name = name }
   for key, value in pairs(self) do
      copy[key] = copy[key] or value
   end
   return setmetatable(copy, Entry)
end

---Closes the file, and so all its entries. The garbage collector does the same.
function Entry:close()
   if self.held.record then self.held.record:forget() end
   self.record.range.stream:abandon()
end

return Entry
