---The storages that a pickle refers to, and the tensors that it makes of them.
local C = require('torch.internal.TH').C
local Entry = require 'torch.pytorch.internal.Entry'
local Record = require 'torch.pytorch.internal.Record'
local encodings = require 'torch.io.encodings'
local handles = require 'torch.internal.handles'
local types = require 'torch.pytorch.internal.types'
local unsupported = require 'torch.io.unsupported'

---@class torch.pytorch.Settings
---@field strict? boolean whether what we lack is an error at once
---@field lazy? boolean whether tensors are entries, which are yet to be read

---Some or all of a record, as elements of one type.
---@class torch.pytorch.Span
---@field record torch.pytorch.Record
---@field dtype torch.pytorch.Type
---@field offset integer
---@field count integer
---@field unused? integer how many times the pickle has named it other than for a tensor

---@class torch.pytorch.Tensors
---@field stream torch.internal.Stream
---@field settings torch.pytorch.Settings
---@field private spans table<any, torch.pytorch.Span> by what stands for each in the pickle
---@field private untyped table<torch.pytorch.Record, torch.Storage>
---@field private held table
local Tensors = {}
Tensors.__index = Tensors

---@param stream torch.internal.Stream
---@param settings torch.pytorch.Settings
---@return torch.pytorch.Tensors
function Tensors.new(stream, settings)
   local self = { stream = stream, settings = settings, spans = {}, untyped = {}, held = {} }
   return setmetatable(self, Tensors)
end

local ADVICE = 'torch.pytorch.load(path, { strict = false }) reads the rest'

---Refuses what we cannot represent, or else gives something to stand for it.
---@param problem string
---@return table
function Tensors:lack(problem)
   if self.settings.strict then self.stream:refuse('%s; %s', problem, ADVICE) end
   return unsupported(self.stream, problem)
end

---@param value any
---@return boolean
function Tensors.isCount(value)
   return type(value) == 'number' and value >= 0 and value < 2 ^ 53 and value % 1 == 0
end

---A list of sizes or strides.
---@param from torch.pytorch.Unpickler
---@param list any
---@return integer[]
function Tensors.counts(from, list)
   local counts, length = {}, from:lengthOf(list)
   from:spend(length)
   for d = 1, length do
      counts[d] = Tensors.isCount(list[d]) and list[d] or from:damaged('expected a list of sizes')
   end
   return counts
end

---@private
---@param dtype torch.pytorch.Type
function Tensors:lackType(dtype)
   return self:lack(('it has a tensor of %s, which no tensor here can hold'):format(dtype.name))
end

---What stands for a span in the pickle. That is the storage itself, since a file may hold one bare.
---@param span torch.pytorch.Span
---@return any
function Tensors:storage(span)
   local record = span.record
   local storage ---@type any
   if (span.offset + span.count) * span.dtype.width > record.range.size then
      local format = '%s is damaged: it has %.0f bytes for %.0f elements of %s'
      self.stream:refuse(
         format,
         record.range.what,
         record.range.size,
         span.offset + span.count,
         span.dtype.name
      )
   elseif not span.dtype.code then
      storage = self:lackType(span.dtype)
   elseif self.settings.lazy then
      storage = {}
   elseif span.dtype == types.UNTYPED then
      -- Its bytes are not read as bytes until it is known that no tensor wants them.
      storage = self.untyped[record] or handles.types[C.TH_BYTE].Storage.new()
      span, self.untyped[record] = self.spans[storage] or span, storage
      span.unused = (span.unused or 0) + 1
   else
      local vector = record:elements(span.dtype)
      storage = vector:storage() or handles.typeOf(handles.header(vector)).Storage.new()
      if span.count > 0 and span.count < #storage then
         storage = storage.new(storage, span.offset + 1, span.count)
      end
   end
   self.spans[storage] = span
   return storage
end

---Fills the untyped storages that the file holds bare.
function Tensors:finish()
   for record, storage in pairs(self.untyped) do
      if self.spans[storage].unused > 0 and record.range.size > 0 then
         storage:resize(record.range.size):copy(record:elements(types.UNTYPED):storage())
      end
   end
end

---@param from torch.pytorch.Unpickler
---@param geometry torch.pytorch.Geometry
---@param available number
---@return integer count of the tensor's elements
local function checkInside(from, geometry, available)
   local count, needed = 1, geometry.offset + 1
   if #geometry.shape ~= #geometry.strides then
      from:damaged('a tensor lacks a size or a stride')
   end
   for d, size in ipairs(geometry.shape) do
      count, needed = count * size, needed + (size - 1) * geometry.strides[d]
   end
   if count > 0 and needed > available then
      from:refuse('a tensor needs %.0f elements of a storage that has %.0f', needed, available)
   end
   return count
end

---A tensor, or an entry for it.
---@param from torch.pytorch.Unpickler
---@param storage any what `Tensors:storage` gave
---@param geometry torch.pytorch.Geometry
---@param dtype? torch.pytorch.Type by default the storage's
---@param isNegated? boolean
---@return any
function Tensors:view(from, storage, geometry, dtype, isNegated)
   local span = self.spans[storage] or from:damaged('a tensor has no storage')
   local record, shape = span.record, geometry.shape
   dtype, span.unused = dtype or span.dtype, span.unused and span.unused - 1
   if not dtype.code then return self:lackType(dtype) end
   if #shape > C.TH_MAX_DIMS then
      return self:lack(
         ('a tensor has %d dimensions, and the limit is %d'):format(#shape, C.TH_MAX_DIMS)
      )
   end
   local count =
      checkInside(from, geometry, math.floor(span.count * span.dtype.width / dtype.width))
   local offset = count > 0
         and math.floor(span.offset * span.dtype.width / dtype.width) + geometry.offset
      or 0
   local view = { offset = offset, shape = shape, strides = geometry.strides }
   if self.settings.lazy then
      view.record, view.dtype, view.isNegated, view.held = record, dtype, isNegated, self.held
      view.name, view.code, view.count = record.range.what, dtype.code, count
      return setmetatable(view, Entry)
   end
   local vector, problem = record:elements(dtype, isNegated)
   if problem then return self:lack('a tensor ' .. problem) end
   return encodings.noteOrigin(Record.view(vector, view), dtype.code)
end

---Whether the pickle's storage has no elements.
---@param storage any
---@return boolean
function Tensors:isEmpty(storage)
   return self.spans[storage] ~= nil and self.spans[storage].count == 0
end

return Tensors
