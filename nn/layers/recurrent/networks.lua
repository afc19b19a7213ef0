---Recurrent networks that run over whole sequences.
---
---A tensor, length x batch x features or one sequence, gives the last layer's output at each step.
---With initial states, which may be nil, the final ones come back in the same form: `gru(x, h)`
---gives `output, h`, and `lstm(x, {h, c})` gives `output, {h, c}`. In a container, the input
---`{x, h, c}` gives `{output, h, c}`. A state is (layers * directions) x batch x features.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local inputs = require 'nn.layers.internal.inputs'
local modern = require 'nn.layers.internal.modern'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local tree = require 'torch.internal.tree'

---@class nn.RecurrentOptions
---@field numLayers? integer 1 by default
---@field bias? boolean true by default
---@field batchFirst? boolean whether the input and the output are batch x length x features
---@field dropout? number between layers, 0 by default
---@field bidirectional? boolean
---@field projSize? integer for an LSTM: the features to which h is projected, if not 0

---What tells one kind of network from another.
---@class nn.internal.Cell
---@field gates integer
---@field defaults table
---@field input table<integer, true> the places in a table of inputs
---@field sweep function (weights, the input's share of the gates, backwards, states...) gives h at
---every step, and any other last state

local function directionsOf(net) return net.bidirectional and 2 or 1 end

---The end of the names of a layer's parameters. Layers and directions count from 0 here.
local function suffixOf(layer, direction)
   return '_l' .. layer .. (direction > 0 and '_reverse' or '')
end

---The features of h, and of c.
local function stateWidths(net)
   return { net.projSize > 0 and net.projSize or net.hiddenSize, net.hiddenSize }
end

local function addParameters(net, gates, bias)
   local rows, width = gates * net.hiddenSize, stateWidths(net)[1]
   for layer = 0, net.numLayers - 1 do
      for direction = 0, directionsOf(net) - 1 do
         local function add(name, ...)
            net:addParameter(name .. suffixOf(layer, direction), torch.Tensor(...))
         end
         add('weight_ih', rows, layer == 0 and net.inputSize or width * directionsOf(net))
         add('weight_hh', rows, width)
         if bias then add('bias_ih', rows) end
         if bias then add('bias_hh', rows) end
         if net.projSize > 0 then add('weight_hr', width, net.hiddenSize) end
      end
   end
end

local function configure(net, cell, inputSize, hiddenSize, options)
   options = modern.options(net, options, cell.defaults)
   net.inputSize = modern.count(net, 'inputSize', inputSize)
   net.hiddenSize = modern.count(net, 'hiddenSize', hiddenSize)
   net.numLayers = modern.count(net, 'numLayers', options.numLayers)
   net.dropout = modern.probability(net, 'dropout', options.dropout)
   net.batchFirst, net.bidirectional = options.batchFirst, options.bidirectional
   net.projSize = options.projSize or 0
   if net.projSize ~= 0 and modern.count(net, 'projSize', net.projSize) >= hiddenSize then
      modern.refuse(net, 'projSize', 'below hiddenSize', net.projSize)
   end
   addParameters(net, cell.gates, options.bias)
   net:reset()
end

local function reset(net)
   local bound = net.hiddenSize ^ -0.5
   for _, parameter in ipairs(net:parameters()) do
      parameter:detach():uniform(-bound, bound)
   end
end

---Runs one direction of one layer. Returns h at every step, and the last states.
local function sweep(net, cell, x, suffix, backwards, states)
   local drive = ops.linear(x, net['weight_ih' .. suffix], net['bias_ih' .. suffix] or false)
   local weights = {
      hh = net['weight_hh' .. suffix],
      bias = net['bias_hh' .. suffix],
      hr = net['weight_hr' .. suffix],
   }
   local outputs, c = cell.sweep(weights, drive, backwards, unpack(states))
   return outputs, { outputs:select(1, backwards and 1 or outputs:size(1)), c }
end

---A state that must have the sizes `wanted`, or zeros like x, under other `sizes`.
local function stateOf(net, given, wanted, sizes, x)
   if not given then return ops.zeros(x, arguments.shape('the state', unpack(sizes))) end
   if not given:isSize(torch.LongStorage(wanted)) then
      local text = '%s: expected a state of size %s, got %s'
      TH.raise(text, net.__typename, table.concat(wanted, 'x'), tree.describe(given))
   end
   return modern.reshape(given, unpack(sizes))
end

---The initial states, each (layers * directions) x batch x features.
local function initialStates(net, cell, parts, x)
   local states, count = {}, net.numLayers * directionsOf(net)
   for i = 1, #cell.input - 1 do
      local sizes = { count, x:size(2), stateWidths(net)[i] }
      local wanted = parts[1]:dim() == 3 and sizes or { count, sizes[3] }
      states[i] = stateOf(net, parts[i + 1], wanted, sizes, x)
   end
   return states
end

---Runs all the layers on x, which is length x batch x features. Returns `{output, states...}`.
local function runLayers(net, cell, x, initial)
   local final = {}
   for layer = 0, net.numLayers - 1 do
      local outputs = {}
      if layer > 0 then x = modern.dropout(net, x) end
      for direction = 0, directionsOf(net) - 1 do
         local index = layer * directionsOf(net) + direction + 1
         local states = tree.map(initial, function(all) return all:select(1, index) end)
         outputs[direction + 1], states =
            sweep(net, cell, x, suffixOf(layer, direction), direction > 0, states)
         for i, state in ipairs(states) do
            final[i] = final[i] or {}
            final[i][index] = ops.unsqueeze(state, 0)
         end
      end
      x = #outputs > 1 and torch.cat(outputs, 3) or outputs[1]
   end
   return { x, torch.cat(final[1], 1), final[2] and torch.cat(final[2], 1) }
end

local function checkFields(net)
   local layers = 0
   while net['weight_ih' .. suffixOf(layers, 0)] do
      layers = layers + 1
   end
   modern.checkFixed(net, 'numLayers', layers)
   modern.checkFixed(net, 'bidirectional', net.weight_ih_l0_reverse ~= nil)
   modern.checkFixed(net, 'projSize', net.weight_hr_l0 and net.weight_hr_l0:size(1) or 0)
end

local function run(net, cell, input)
   local parts = inputs.parts(net, input, cell.input)
   local x, dims = parts[1], parts[1]:dim()
   if dims < 2 or dims > 3 or x:size(dims) ~= net.inputSize or x:nElement() == 0 then
      local text = '%s: expected one or a batch of sequences of %d features, got %s'
      TH.raise(text, net.__typename, net.inputSize, tree.describe(x))
   end
   x = dims == 2 and ops.unsqueeze(x, 1) or net.batchFirst and x:transpose(1, 2) or x
   local results = runLayers(net, cell, x, initialStates(net, cell, parts, x))
   if dims == 2 then
      results = tree.map(results, ops.squeeze, 1)
   elseif net.batchFirst then
      results[1] = results[1]:transpose(1, 2)
   end
   return torch.isTensor(input) and results[1] or results
end

---The list of inputs for `net(x, states)` or an LSTM's `net(x, h, c)`, and whether the states came
---as a pair.
local function withStates(net, cell, x, ...)
   local given, count = { ... }, #cell.input - 1
   if torch.type(given[1]) == 'table' and given[1].hx ~= nil then
      given[1] = option.known(given[1], { hx = true }, net.__typename).hx
   end
   local isPaired = count > 1 and select('#', ...) == 1
   local states = isPaired and (given[1] or {}) or given
   if torch.type(states) ~= 'table' or table.maxn(states) > count then
      local wanted = count > 1 and 'the states as {h, c}' or 'one state'
      TH.raise(
         '%s: expected %s after the input, got %s',
         net.__typename,
         wanted,
         tree.describe(given)
      )
   end
   local input = { arguments.tensor(x, net.__typename) }
   for i, state in pairs(option.known(states, { true, true }, net.__typename)) do
      input[i + 1] = state
   end
   return input, isPaired
end

local function runByPosition(net, cell, ...)
   local input, isPaired = withStates(net, cell, ...)
   local results = run(net, cell, input)
   if isPaired then return results[1], { results[2], results[3] } end
   return unpack(results, 1, #cell.input)
end

local function call(net, cell, input, ...)
   checkFields(net)
   local hasStates = select('#', ...) > 0 and torch.isTensor(input) or table.maxn { ... } > 0
   return (hasStates and runByPosition or run)(net, cell, input, ...)
end

local function describe(net)
   local layers = net.numLayers > 1 and (', %d layers'):format(net.numLayers) or ''
   local both = net.bidirectional and ', bidirectional' or ''
   return ('%s(%d -> %d%s%s)'):format(torch.type(net), net.inputSize, net.hiddenSize, layers, both)
end

---Adds the options that every kind of network has.
local function withDefaults(own)
   own.numLayers, own.bias, own.dropout = 1, true, 0
   own.batchFirst, own.bidirectional = false, false
   return own
end

---@type nn.internal.Cell
local lstm = {
   gates = 4,
   defaults = withDefaults { projSize = 0 },
   input = { true, true, true },
   sweep = function(weights, drive, backwards, h, c)
      return torch.ops.lstm(drive, h, c, weights.hh, weights.bias, weights.hr, backwards)
   end,
}

---@type nn.internal.Cell
local gru = {
   gates = 3,
   defaults = withDefaults {},
   input = { true, true },
   sweep = function(weights, drive, backwards, h)
      return torch.ops.gru(drive, h, weights.hh, weights.bias, backwards)
   end,
}

-- These two have no `optionOrder`: in Torch7's package `rnn`, a third argument is a count of steps.

---Long short-term memory.
---@class nn.LSTM: nn.Block
local LSTM, parent = modern.class('nn.LSTM', 'nn.Block')

LSTM.reset, LSTM.__tostring__ = reset, describe

---@param inputSize integer
---@param hiddenSize integer
---@param options? nn.RecurrentOptions
function LSTM:__init(inputSize, hiddenSize, options)
   parent.__init(self)
   configure(self, lstm, inputSize, hiddenSize, options)
end

function LSTM:compute(...) return call(self, lstm, ...) end

---Gated recurrent units.
---@class nn.GRU: nn.Block
local GRU = modern.class('nn.GRU', 'nn.Block')

GRU.reset, GRU.__tostring__ = reset, describe

---@param inputSize integer
---@param hiddenSize integer
---@param options? nn.RecurrentOptions
function GRU:__init(inputSize, hiddenSize, options)
   parent.__init(self)
   configure(self, gru, inputSize, hiddenSize, options)
end

function GRU:compute(...) return call(self, gru, ...) end

return {
   run = run,
   suffixOf = suffixOf,
   lstm = lstm,
   gru = gru,
   reset = reset,
   state = stateOf,
   sweep = sweep,
   withStates = withStates,
}
