---A character-level LSTM in the manner of char-rnn: one time step is an nngraph module, and its
---clones share their parameters.
require 'nngraph'
require 'optim'

local cases = {}

local function cell(x, c, h, inputSize, units)
   local sums =
      nn.CAddTable() { nn.Linear(inputSize, 4 * units)(x), nn.Linear(units, 4 * units)(h) }
   local input, forget, output, candidate = nn.SplitTable(2)(nn.Reshape(4, units)(sums)):split(4)
   local kept = nn.CMulTable() { nn.Sigmoid()(forget), c }
   local written = nn.CMulTable() { nn.Sigmoid()(input), nn.Tanh()(candidate) }
   local nextC = nn.CAddTable() { kept, written }
   return nextC, nn.CMulTable() { nn.Sigmoid()(output), nn.Tanh()(nextC) }
end

---Maps { x, c1, h1, c2, h2, ... } to { log-probabilities, c1, h1, c2, h2, ... }.
local function timeStep(layers, units, vocabulary)
   local x = nn.Identity()()
   local inputs, outputs = { x }, {}
   for layer = 1, layers do
      local c, h = nn.Identity()(), nn.Identity()()
      inputs[2 * layer], inputs[2 * layer + 1] = c, h
      c, x = cell(x, c, h, layer == 1 and vocabulary or units, units)
      outputs[2 * layer], outputs[2 * layer + 1] = c, x
   end
   outputs[1] = nn.LogSoftMax()(nn.Linear(units, vocabulary)(x))
   return nn.gModule(inputs, outputs)
end

function cases.step(layers, units, batch, length, vocabulary)
   local net, criterion = timeStep(layers, units, vocabulary), nn.ClassNLLCriterion()
   local parameters, gradients = net:getParameters()
   local text = torch.LongTensor(length + 1, batch):random(vocabulary)
   local clones, oneHot, zeros = {}, {}, {}
   for t = 1, length do
      clones[t] = net:clone('weight', 'bias', 'gradWeight', 'gradBias')
      oneHot[t] = torch.eye(vocabulary):index(1, text[t])
   end
   for i = 1, 2 * layers + 1 do
      zeros[i] = torch.zeros(batch, units)
   end

   local function evaluate()
      gradients:zero()
      local inputs, state, loss = {}, zeros, 0
      for t = 1, length do
         inputs[t] = { oneHot[t], unpack(state, 2) }
         state = clones[t]:forward(inputs[t])
         loss = loss + criterion:forward(state[1], text[t + 1])
      end
      local gradState = zeros
      for t = length, 1, -1 do
         local gradScores = criterion:backward(clones[t].output[1], text[t + 1])
         gradState = clones[t]:backward(inputs[t], { gradScores, unpack(gradState, 2) })
      end
      return loss, gradients
   end
   local config = { learningRate = 0.001 }
   return function() optim.sgd(evaluate, parameters, config) end
end

---The same module, unrolled in an nn.Graph.
function cases.compiled(layers, units, batch, length, vocabulary)
   local net = timeStep(layers, units, vocabulary):requireGrad()
   local text, zeros = torch.LongTensor(length + 1, batch):random(vocabulary), {}
   local oneHot = nn.functional.oneHot(text, { numClasses = vocabulary }):float()
   for i = 1, 2 * layers + 1 do
      zeros[i] = torch.zeros(batch, units)
   end
   local step = nn.Graph(function(inputs, targets)
      ---@type torch.Tensor[], torch.Tensor|number
      local state, loss = zeros, 0
      for t = 1, length do
         state = net:forward { inputs[t], unpack(state, 2) }
         loss = loss + nn.functional.nllLoss(state[1], targets[t + 1])
      end
      return loss
   end, { optimizer = optim.SGD(net, { lr = 0.001 }) })
   return function() step(oneHot, text) end
end

return cases
