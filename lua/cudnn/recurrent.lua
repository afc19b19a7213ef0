---cudnn's recurrent networks: those of `nn`, with their parameters in one vector as cuDNN lays them
---out, and their states in fields.
local TH = require 'torch.internal.TH'
local modern = require 'nn.layers.internal.modern'
local ops = require 'nn.internal.ops'
local recurrent = require 'nn.layers.recurrent.networks'
local tree = require 'torch.internal.tree'

---@return nn.internal.Cell
local function plainCell(activation)
   local function sweep(weights, drive, backwards, h)
      local length, states = drive:size(1), {}
      for t = backwards and length or 1, backwards and 1 or length, backwards and -1 or 1 do
         h = activation(ops.add(drive[t], ops.linear(h, weights.hh, weights.bias)))
         states[t] = ops.unsqueeze(h, 0)
      end
      return torch.cat(states, 1)
   end
   return { gates = 1, defaults = {}, input = { true, true }, sweep = sweep }
end

local CELLS = {
   CUDNN_LSTM = recurrent.lstm,
   CUDNN_GRU = recurrent.gru,
   CUDNN_RNN_RELU = plainCell(nn.functional.relu),
   CUDNN_RNN_TANH = plainCell(ops.tanh),
}

local function cellOf(net)
   return CELLS[net.mode]
      or TH.raise('%s: there is no mode %s', torch.type(net), tostring(net.mode))
end

---Calls `visit(name, offset, rows, columns)` for each parameter: all matrices, then all biases.
---@return integer count of elements in all
local function layOut(net, visit)
   local rows, offset = cellOf(net).gates * net.hiddenSize, 0
   for _, kind in ipairs { 'weight', 'bias' } do
      for i = 0, net.numLayers * net.numDirections - 1 do
         local layer = math.floor(i / net.numDirections)
         local inputs = layer == 0 and net.inputSize or net.hiddenSize * net.numDirections
         for _, part in ipairs { { '_ih', inputs }, { '_hh', net.hiddenSize } } do
            local name = kind .. part[1] .. recurrent.suffixOf(layer, i % net.numDirections)
            local columns = kind == 'weight' and part[2] or nil
            if visit then visit(name, offset, rows, columns) end
            offset = offset + rows * (columns or 1)
         end
      end
   end
   return offset
end

---The network as a function from `{x, h, c}` to `{output, h, c}`.
local Core = torch.class('cudnn.RecurrentCore', 'nn.Block', {})

function Core:compute(input)
   local net = self.settings
   layOut(net, function(name, offset, rows, columns)
      local part = self.weight:narrow(1, offset + 1, rows * (columns or 1))
      net[name] = columns and part:view(rows, columns) or part
   end)
   return recurrent.run(net, cellOf(net), input)
end

local cores = setmetatable({}, { __mode = 'k' })

local SETTINGS = 'inputSize hiddenSize numLayers numDirections mode dropout batchFirst train'

---The core of a network, with its present fields.
local function coreOf(net)
   local core = cores[net] or Core.new()
   cores[net], core.weight, core.gradWeight = core, net.weight, net.gradWeight
   core.settings = { __typename = net.__typename, projSize = 0 }
   for key in SETTINGS:gmatch('%a+') do
      core.settings[key] = net[key]
   end
   core.settings.bidirectional = net.numDirections == 2
   return core
end

---Runs over length x batch x features, and gives the last layer's output at each step. Each state
---is (layers * directions) x batch x hiddenSize. It is made on the current device.
---@class cudnn.RNN: nn.Module
---@field weight torch.Tensor all the parameters, in one vector
---@field mode string `CUDNN_RNN_RELU`, `CUDNN_RNN_TANH`, `CUDNN_LSTM` or `CUDNN_GRU`
---@field numDirections integer 1 or 2; call `reset` after changing this or the mode
---@field hiddenInput? torch.Tensor the first hidden state, by default zeros; likewise `cellInput`
---@field hiddenOutput torch.Tensor the last hidden state; likewise `cellOutput`
---@field gradHiddenOutput? torch.Tensor its gradient, by default zeros; likewise `gradCellOutput`
---@field gradHiddenInput torch.Tensor the first one's gradient; likewise `gradCellInput`
local RNN, parent = torch.class('cudnn.RNN', 'nn.Module')

RNN.mode, RNN.numDirections = 'CUDNN_RNN_RELU', 1

---@param inputSize integer
---@param hiddenSize integer
---@param numLayers? integer 1 by default
---@param batchFirst? boolean whether the input and the output are batch x length x features
---@param dropout? number between layers, 0 by default
---@param rememberStates? boolean whether each forward pass starts from the last one's states
function RNN:__init(inputSize, hiddenSize, numLayers, batchFirst, dropout, rememberStates)
   parent.__init(self)
   self.inputSize = modern.count(self, 'inputSize', inputSize)
   self.hiddenSize = modern.count(self, 'hiddenSize', hiddenSize)
   self.numLayers = modern.count(self, 'numLayers', numLayers or 1)
   self.dropout = modern.probability(self, 'dropout', dropout or 0)
   self.batchFirst, self.rememberStates = not not batchFirst, not not rememberStates
   self.weight, self.gradWeight, self.train = torch.Tensor(), torch.Tensor(), true
   self:cuda():reset()
end

---@param bound? number of the parameters, 1 / sqrt(hiddenSize) by default
function RNN:reset(bound)
   bound = bound or self.hiddenSize ^ -0.5
   self.weight:resize(layOut(self)):detach():uniform(-bound, bound)
   self.gradWeight:resizeAs(self.weight):zero()
end

---Makes the next forward pass start from zeros.
function RNN:resetStates()
   self.hiddenInput, self.cellInput = nil, nil
end

---The first states, which a backward pass needs after `rememberStates` has replaced the fields.
local function firstStates(net, input)
   if not torch.isTensor(input) or input:dim() ~= 3 then
      TH.raise('%s: expected 3 dimensions, got %s', torch.type(net), tree.describe(input))
   end
   local count, batch = net.numLayers * net.numDirections, input:size(net.batchFirst and 1 or 2)
   local function zeros() return input.new(count, batch, net.hiddenSize):zero() end
   return {
      net.hiddenInput or zeros(),
      net.mode == 'CUDNN_LSTM' and (net.cellInput or zeros()) or nil,
   }
end

function RNN:updateOutput(input)
   local core = coreOf(self)
   core.first = firstStates(self, input)
   self.output, self.hiddenOutput, self.cellOutput =
      unpack(core:forward { input, unpack(core.first) })
   if self.rememberStates then
      self.hiddenInput, self.cellInput = self.hiddenOutput, self.cellOutput
   end
   return self.output
end

local function passBack(net, method, input, gradOutput, scale)
   local core = coreOf(net)
   if not core.first then TH.raise('%s: backward needs a forward pass first', torch.type(net)) end
   local gradients = { gradOutput, net.gradHiddenOutput, core.first[2] and net.gradCellOutput }
   local gradInputs = core[method](core, { input, unpack(core.first) }, gradients, scale)
   if method ~= 'accGradParameters' then
      net.gradInput, net.gradHiddenInput, net.gradCellInput = unpack(gradInputs)
   end
   return net.gradInput
end

function RNN:updateGradInput(...) return passBack(self, 'updateGradInput', ...) end

function RNN:accGradParameters(...) passBack(self, 'accGradParameters', ...) end

function RNN:backward(...) return passBack(self, 'backward', ...) end

function RNN:clearState()
   cores[self] = nil
   nn.utils.clear(self, 'hiddenOutput', 'cellOutput', 'gradHiddenInput', 'gradCellInput')
   return parent.clearState(self)
end

---@function cudnn.RNNReLU(...) A `cudnn.RNN` of rectified units.
---@function cudnn.RNNTanh(...) A `cudnn.RNN` of tanh units.
---@function cudnn.LSTM(...) A `cudnn.RNN` of long short-term memory.
---@function cudnn.GRU(...) A `cudnn.RNN` of gated recurrent units.
---@function cudnn.BLSTM(...) A `cudnn.LSTM` that runs in both directions.
---@function cudnn.BGRU(...) A `cudnn.GRU` that runs in both directions.
for name, kind in pairs {
   RNNReLU = { 'CUDNN_RNN_RELU', 1 },
   RNNTanh = { 'CUDNN_RNN_TANH', 1 },
   LSTM = { 'CUDNN_LSTM', 1 },
   GRU = { 'CUDNN_GRU', 1 },
   BLSTM = { 'CUDNN_LSTM', 2 },
   BGRU = { 'CUDNN_GRU', 2 },
} do
   local class = torch.class('cudnn.' .. name, 'cudnn.RNN')
   class.mode, class.numDirections = unpack(kind)
end
