---A run of bytes of a known size: a file, a part of one, a member of an archive or a string. The
---readers of other programs' formats take all their bytes through one, which checks each size.
local Stream = require 'torch.io.stream'
local ffi = require 'ffi'
local unsigned = require 'torch.io.unsigned'

---@alias torch.internal.Fetch fun(offset: integer, data: any, count: integer)

---@class torch.internal.Range
---@field stream torch.internal.Stream the file to blame
---@field what string what to call it in messages
---@field size integer
---@field position integer of the next read, from 0
---@field private fetch torch.internal.Fetch
local Range = {}
Range.__index = Range

---@param stream torch.internal.Stream
---@param what string
---@param size integer
---@param fetch torch.internal.Fetch
---@return torch.internal.Range
function Range.new(stream, what, size, fetch)
   local range = { stream = stream, what = what, size = size, position = 0, fetch = fetch }
   return setmetatable(range, Range)
end

---@param stream torch.internal.Stream
---@return torch.internal.Range
function Range.ofFile(stream)
   local function fetch(offset, data, count) stream:readBytesAt(offset, data, count) end
   return Range.new(stream, 'the file', stream:size(), fetch)
end

---@param stream torch.internal.Stream
---@param what string
---@param text string
---@return torch.internal.Range
function Range.ofString(stream, what, text)
   local function fetch(offset, data, count)
      ffi.copy(data, ffi.cast('const char *', text) + offset, count)
   end
   return Range.new(stream, what, #text, fetch)
end

---@return integer count of the bytes that are yet to be read
function Range:left() return self.size - self.position end

---Checks a size against the rest, before memory is spent on it.
---@param count number
function Range:expect(count)
   if count >= 0 and count <= self:left() then return end
   local format = '%s is cut short or damaged: %.0f bytes are needed at offset %.0f of %.0f'
   self.stream:refuse(format, self.what, count, self.position, self.size)
end

---Passes over the next bytes, and gives them as a range of their own.
---@param count integer
---@return torch.internal.Range
function Range:part(count)
   self:expect(count)
   local start, whole = self.position, self.fetch
   self.position = start + count
   local function fetch(offset, data, size) whole(start + offset, data, size) end
   return Range.new(self.stream, self.what, count, fetch)
end

-- Compiled code would hold on to the closures, and so to the file.
for _, maker in ipairs { Range.ofFile, Range.ofString, Range.part } do
   jit.off(maker, true)
end

---@param data any a pointer
---@param count integer
function Range:readBytes(data, count)
   self:expect(count)
   if count > 0 then self.fetch(self.position, data, count) end
   self.position = self.position + count
end

---@param count integer
---@return string
function Range:readString(count)
   self:expect(count)
   if count > Stream.LONGEST_STRING then
      self.stream:refuse('%s has %.0f bytes in one piece, and the limit is 2 GB', self.what, count)
   end
   local bytes = ffi.new('char[?]', count)
   self:readBytes(bytes, count)
   return ffi.string(bytes, count)
end

---The unsigned number in the next bytes, which have the least first.
---@param width integer
---@return number
function Range:readCount(width) return unsigned(self:readString(width)) end

return Range
