---One step of a recurrent network, for a loop of the program's own. The input is a vector of
---features or a batch of them, and a state that is left out is zeros.
local features = require 'nn.layers.internal.features'
local inputs = require 'nn.layers.internal.inputs'
local modern = require 'nn.layers.internal.modern'
local networks = require 'nn.layers.recurrent.networks'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

---The states as batch x features.
local function statesOf(layer, cell, parts, x)
   local states, batch, size = {}, x:size(2), layer.hiddenSize
   local wanted = parts[1]:dim() == 2 and { batch, size } or { size }
   for i = 1, #cell.input - 1 do
      states[i] = networks.state(layer, parts[i + 1], wanted, { batch, size }, x)
   end
   return states
end

---Returns the list of the next states.
local function step(layer, cell, parts)
   local x, dims = features.check(layer, parts[1], layer.inputSize), parts[1]:dim()
   x = modern.reshape(x, 1, dims == 2 and x:size(1) or 1, layer.inputSize) -- a sequence of one
   local _, states = networks.sweep(layer, cell, x, '', false, statesOf(layer, cell, parts, x))
   return dims == 2 and states or tree.map(states, ops.squeeze, 0)
end

local function cellClass(name, cell)
   local class, parent = modern.class(name, 'nn.Block')
   class.reset, class.optionOrder = networks.reset, 'bias'

   function class:__init(inputSize, hiddenSize, options)
      parent.__init(self)
      self.inputSize = modern.count(self, 'inputSize', inputSize)
      self.hiddenSize = modern.count(self, 'hiddenSize', hiddenSize)
      local rows = cell.gates * hiddenSize
      local hasBias = modern.options(self, options, { bias = true }).bias
      self:addParameter('weight_ih', torch.Tensor(rows, inputSize))
      self:addParameter('weight_hh', torch.Tensor(rows, hiddenSize))
      if hasBias then self:addParameter('bias_ih', torch.Tensor(rows)) end
      if hasBias then self:addParameter('bias_hh', torch.Tensor(rows)) end
      self:reset()
   end

   function class:compute(input, ...)
      local isList = not torch.isTensor(input) and table.maxn { ... } == 0
      local parts = isList and input or networks.withStates(self, cell, input, ...)
      local states = step(self, cell, inputs.parts(self, parts, cell.input))
      if isList and states[2] then return states end
      return unpack(states)
   end

   function class:__tostring__()
      return ('%s(%d -> %d)'):format(torch.type(self), self.inputSize, self.hiddenSize)
   end
end

---One step of an `nn.LSTM`: `cell(x, {h, c})` gives the next `h, c`. In a container, the input
---`{x, h, c}` gives `{h, c}`.
---```lua
---local cell, h, c = nn.LSTMCell(3, 4), nil, nil
---for _, x in ipairs(torch.randn(10, 3):split(2)) do
---   h, c = cell(x, { h, c })
---end
---print(h:size()) --> {2, 4}
---```
---@class nn.LSTMCell: nn.Block
---@overload fun(inputSize: integer, hiddenSize: integer, options?: { bias?: boolean }): nn.LSTMCell
cellClass('nn.LSTMCell', networks.lstm)

---One step of an `nn.GRU`: `cell(x, h)` gives the next h. In a container, the input is `{x, h}`.
---@class nn.GRUCell: nn.Block
---@overload fun(inputSize: integer, hiddenSize: integer, options?: { bias?: boolean }): nn.GRUCell
cellClass('nn.GRUCell', networks.gru)
