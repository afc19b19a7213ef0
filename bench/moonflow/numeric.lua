---Work with few products: look-ups, messages along edges, derivatives and plain arithmetic.
require 'nn'

local training = require 'bench.moonflow.training'

local F = nn.functional

local cases = {}

---A small perceptron on a few rows of a large table.
function cases.recommender(rows, width, batch, fields)
   local weight = torch.randn(rows, width):requireGrad()
   local head = nn.Sequential(nn.Linear(fields * width, 64), nn.ReLU(), nn.Linear(64, 1))
   local function loss(ids, clicks)
      local features = F.embedding(ids, weight, { sparse = true }):view(batch, -1)
      return F.binaryCrossEntropyWithLogits(head(features), clicks)
   end
   local optimizer = optim.SGD({ weight, unpack((head:requireGrad():parameters())) }, { lr = 0.01 })
   local ids = torch.LongTensor(batch, fields):random(rows)
   return training.step(optimizer, loss, ids, torch.rand(batch, 1):round())
end

---Three graph convolutions over a list of weighted edges.
function cases.graphNetwork(nodes, edges, width)
   local net = nn.Sequential(nn.Linear(width, width), nn.Linear(width, width), nn.Linear(width, 16))
   local ends, weights = torch.LongTensor(2, edges):random(nodes), torch.rand(edges, 1)
   local function loss(h, labels)
      for i, layer in ipairs(net.modules) do
         h = layer(i > 1 and F.relu(h) or h)
         h = torch.zeros(h:size()):indexAdd(1, ends[2], F.mul(h:index(1, ends[1]), weights))
      end
      return F.crossEntropy(h, labels)
   end
   local labels = torch.LongTensor(nodes):random(16)
   return training.step(optim.Adam(net:requireGrad()), loss, torch.randn(nodes, width), labels)
end

---A network that learns to solve u'' + u = sin x, by way of its own derivatives.
function cases.equation(points, width)
   local net = nn.Sequential(nn.Linear(1, width), nn.Tanh())
   for _ = 1, 3 do
      net:add(nn.Linear(width, width)):add(nn.Tanh())
   end
   net:add(nn.Linear(width, 1)):requireGrad()
   local function loss(places)
      local x = places:detach():requireGrad()
      local u = net(x)
      local slope = torch.autograd.grad(u:sum(), x, { createGraph = true })[1]
      local bend = torch.autograd.grad(slope:sum(), x, { createGraph = true })[1]
      return ((bend + u - torch.sin(places)) ^ 2):mean()
   end
   return training.step(optim.Adam(net), loss, torch.rand(points, 1))
end

---Damped oscillators with a cubic spring, by Euler's method.
local function oscillators(compile, count, steps)
   local start = torch.randn(2, count)
   local advance = compile(function(x, v)
      v = v - (x + x ^ 3 * 0.1 + v * 0.05) * 0.01
      return x + v * 0.01, v
   end)
   return function()
      local x, v = start[1], start[2]
      for _ = 1, steps do
         x, v = advance(x, v)
      end
      return x[1] + v[1]
   end
end

function cases.oscillators(...)
   return oscillators(function(f) return f end, ...)
end

function cases.compiledOscillators(...) return oscillators(nn.Graph, ...) end

return cases
