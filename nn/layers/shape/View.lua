local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'

---Views the input under other sizes. If it holds several samples of that size, they become a batch.
---```lua
---print(nn.View(-1):setNumInputDims(2):forward(torch.zeros(8, 2, 3)):size()) --> {8, 6}
---```
---@class nn.View: nn.Module
---@field size torch.Storage
local View, parent = torch.class('nn.View', 'nn.Module')

View.isView = true

---@param ... integer|torch.Storage the sizes, of which one may be -1
function View:__init(...)
   parent.__init(self)
   self:resetSize(...)
end

---Changes the sizes of the output.
---@param ... integer|torch.Storage
---@return nn.View self
function View:resetSize(...)
   local first = ... ---@type any
   self.size = torch.isStorage(first) and first or torch.LongStorage { ... }
   self.numElements = 1
   local open = 0
   for d = 1, #self.size do
      local size = self.size[d]
      if size == -1 then
         open = open + 1
      else
         self.numElements = self.numElements * size
      end
      if size < -1 or open > 1 then TH.raise('nn.View: size %d cannot be %d', d, size) end
   end
   return self
end

---Says how many dimensions one sample has, so that any before them are taken for a batch.
---@param dims integer
---@return nn.View self
function View:setNumInputDims(dims)
   self.numInputDims = dims
   return self
end

---The size of the batch, or nil if the input is one sample.
local function batchSize(self, input, sizes)
   local dims = input:dim()
   local sampleDims, count = math.min(self.numInputDims or dims, dims), 1
   for d = dims - sampleDims + 1, dims do
      count = count * input:size(d)
   end
   if count % self.numElements ~= 0 then
      TH.raise(
         'nn.View: cannot view an input of size %s as %s',
         table.concat(input:size():totable(), 'x'),
         table.concat(sizes, 'x')
      )
   end
   local batch = input:nElement() / self.numElements
   for _, size in ipairs(sizes) do
      if size == -1 then batch = input:nElement() / count end
   end
   if batch ~= 1 or dims > sampleDims then return batch end
end

function View:compute(input)
   local sizes = self.size:totable()
   local batch = batchSize(self, input, sizes)
   if batch then table.insert(sizes, 1, batch) end
   return ops.reshape(input, arguments.shape('nn.View', unpack(sizes)))
end

function View:__tostring__()
   return ('%s(%s)'):format(torch.type(self), table.concat(self.size:totable(), ', '))
end
