local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local narrow = require 'nn.layers.internal.narrow'

---Connection tables for nn.SpatialConvolutionMap. Each row names an input and an output plane.
---@class nn.tables
local tables = {}
nn.tables = tables

---An empty tensor of the default type, or of floats if that could not number the planes.
local function numbers() return narrow.widened(torch.Tensor()) end

local function count(value, name)
   local number = arguments.integer(value, name)
   if number < 1 then TH.raise('%s: a count cannot be %d', name, number) end
   return number
end

---Connects every input to every output.
---@param inputs integer
---@param outputs integer
---@return torch.Tensor
function tables.full(inputs, outputs)
   inputs, outputs = count(inputs, 'nn.tables.full'), count(outputs, 'nn.tables.full')
   local rows = numbers():resize(outputs, inputs, 2)
   rows:select(3, 1):copy(numbers():range(1, inputs):view(1, -1):expand(outputs, inputs))
   rows:select(3, 2):copy(numbers():range(1, outputs):view(-1, 1):expand(outputs, inputs))
   return rows:view(-1, 2)
end

---Connects each input to the output of the same number.
---@param planes integer
---@return torch.Tensor
function tables.oneToOne(planes)
   return numbers():range(1, count(planes, 'nn.tables.oneToOne')):view(-1, 1):repeatTensor(1, 2)
end

---Connects each output to `fanIn` different inputs. These are dealt like cards from a deck, which
---is shuffled whenever too few are left.
---@param inputs integer
---@param outputs integer
---@param fanIn integer
---@return torch.Tensor
function tables.random(inputs, outputs, fanIn)
   local name = 'nn.tables.random'
   inputs, outputs, fanIn = count(inputs, name), count(outputs, name), count(fanIn, name)
   if fanIn > inputs then TH.raise('%s: cannot choose %d of %d inputs', name, fanIn, inputs) end
   local rows, deck, dealt = numbers():resize(outputs, fanIn, 2), numbers():randperm(inputs), 0
   for output = 1, outputs do
      rows[output]:fill(output):select(2, 1):copy(deck:narrow(1, dealt + 1, fanIn))
      dealt = dealt + fanIn
      if dealt + fanIn > inputs then
         deck, dealt = deck:randperm(inputs), 0
      end
   end
   return rows:view(-1, 2)
end
