---Layers that copy out a part of their input.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'
local ops = require 'nn.internal.ops'

---A run of slices along a dimension.
---@class nn.Narrow: nn.Module
local Narrow, parent = torch.class('nn.Narrow', 'nn.Module')

---@param dim integer may count from the end
---@param offset integer the first slice. If it is negative, all but the last `length` are taken
---@param length? integer 1 by default. A negative one gives the last slice, counted from the end
function Narrow:__init(dim, offset, length)
   parent.__init(self)
   self.dimension = arguments.integer(dim, "nn.Narrow's dimension")
   self.index = arguments.integer(offset, "nn.Narrow's offset")
   self.length = arguments.integer(length or 1, "nn.Narrow's length")
end

function Narrow:compute(input)
   local dim = axes.resolve(self, input, self.dimension)
   local size, first, length = input:size(dim), self.index, self.length
   if first < 0 then
      first, length = 1, size - length
   elseif length < 0 then
      length = size + length + 2 - first
   end
   if first < 1 or length < 1 or first + length - 1 > size then
      TH.raise(
         'nn.Narrow: offset %d and length %d do not fit dimension %d, of size %d',
         self.index,
         self.length,
         dim,
         size
      )
   end
   return ops.narrow(input, dim - 1, first - 1, length)
end

---One slice along a dimension, which is dropped.
---@class nn.Select: nn.Module
local Select = torch.class('nn.Select', 'nn.Module')

---@param dim integer may count from the end
---@param index integer likewise
function Select:__init(dim, index)
   parent.__init(self)
   self.dimension = arguments.integer(dim, "nn.Select's dimension")
   self.index = arguments.integer(index, "nn.Select's index")
end

function Select:compute(input)
   local dim = axes.resolve(self, input, self.dimension)
   local size = input:size(dim)
   local index = self.index < 0 and size + self.index + 1 or self.index
   if index < 1 or index > size then
      TH.raise('nn.Select: index %d is outside dimension %d, of size %d', self.index, dim, size)
   end
   return axes.select(input, dim, index)
end
