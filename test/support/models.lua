-- Random models, from a batch of WIDTH features to another. A model is first a description, of
-- which there are two readings: `build` makes it of modules, and `evaluate` computes it from bare
-- tensors, with no module at all.
require 'nngraph'
local draw = require 'test.support.draw'

local F = nn.functional

local models = { WIDTH = 4 }

local WIDTH = models.WIDTH

-- What the noisy layers draw from, besides math.random.
models.generator = torch.Generator()

local function noise() return 0.5 + math.random() + torch.uniform(models.generator) end

-- A program's own classes

local own = {}

-- Written in Torch7's way, with a parameter of an unusual name and a buffer for its backward pass.
local Gain, Module = torch.class('models.Gain', 'nn.Module', own)

function Gain:__init()
   Module.__init(self)
   self.W, self.gradW, self.squashed = torch.ones(WIDTH), torch.zeros(WIDTH), torch.Tensor()
end

function Gain:parameters() return { self.W }, { self.gradW } end

function Gain:updateOutput(x)
   return self.output:cmul(self.squashed:sin(x), self.W:view(1, -1):expandAs(x))
end

function Gain:updateGradInput(x, g)
   return self.gradInput:cmul(g, self.W:view(1, -1):expandAs(g)):cmul(torch.cos(x))
end

function Gain:accGradParameters(_, g, scale)
   self.gradW:add(scale or 1, torch.cmul(g, self.squashed):sum(1))
end

local Blend, Block = torch.class('models.Blend', 'nn.Block', own)

function Blend:compute(a, b) return (a + b) * 0.5, a - b end

-- Holds one part in a field, one in a list and one by name, and has a setting in a table.
local Trio = torch.class('models.Trio', 'nn.Block', own)

function Trio:__init(first, second, third)
   Block.__init(self)
   self.first, self.list, self.named = first, { second }, { deep = { third = third } }
   self.blend, self.settings = own.Blend(), { mix = { share = 0.5 } }
end

function Trio:compute(x)
   local a = self.first(x)
   local mean, difference = self.blend(a, self.list[1]:forward(a))
   return mean + self.named.deep.third(difference) * self.settings.mix.share
end

local Pair = torch.class('models.Pair', 'nn.Block', own)

function Pair:__init(first, second)
   Block.__init(self)
   self.first, self.second = first, second
end

function Pair:compute(x) return self.first:forward(x) - self.second:forward(x * 0.5) end

local Noisy = torch.class('models.Noisy', 'nn.Block', own)

function Noisy:compute(x) return x * noise() end

-- The kinds of node. `tensors` are the fields that hold state, with a range for their values.

local function chain(...)
   local net = nn.Sequential()
   for _, module in ipairs { ... } do
      net:add(module)
   end
   return net
end

local function linear(node, x) return F.linear(x, node.weight.value, { bias = node.bias.value }) end

local KINDS = {
   linear = {
      tensors = { weight = { WIDTH, WIDTH }, bias = { WIDTH } },
      build = function() return nn.Linear(WIDTH, WIDTH) end,
      evaluate = linear,
   },
   gain = {
      tensors = { W = { WIDTH } },
      build = function() return own.Gain() end,
      evaluate = function(node, x) return F.mul(torch.sin(x), node.W.value) end,
   },
   batchNorm = {
      tensors = { weight = { WIDTH }, bias = { WIDTH } },
      buffers = { running_mean = 0, running_var = 1 },
      build = function() return nn.BatchNormalization(WIDTH, 0.1) end,
      evaluate = function(node, x, training)
         local options =
            { weight = node.weight.value, bias = node.bias.value, training = training, eps = 0.1 }
         return F.batchNorm(x, node.running_mean.value, node.running_var.value, options)
      end,
   },
   tanh = {
      build = function() return nn.Tanh() end,
      evaluate = function(_, x) return torch.tanh(x) end,
   },
   dropout = {
      setting = function(module, value) module.p = value end,
      build = function() return nn.Dropout() end,
      evaluate = function(node, x, training)
         local kept = 1 - node.setting
         return training and torch.cmul(x, x.new(x:size()):bernoulli(kept)) / kept or x
      end,
   },
   noisy = {
      build = function() return own.Noisy() end,
      evaluate = function(_, x) return x * noise() end,
   },
   sequence = {
      parts = 2,
      build = chain,
      evaluate = function(_, x, _, a, b) return b(a(x)) end,
   },
   sum = {
      parts = 2,
      build = function(a, b) return chain(nn.ConcatTable():add(a):add(b), nn.CAddTable()) end,
      evaluate = function(_, x, _, a, b) return a(x) + b(x) end,
   },
   siamese = {
      parts = 1,
      build = function(a)
         local fork = nn.ConcatTable():add(nn.Identity()):add(nn.MulConstant(-0.5))
         return chain(fork, nn.ParallelTable():add(a):add(a), nn.CSubTable())
      end,
      evaluate = function(_, x, _, a) return a(x) - a(x * -0.5) end,
   },
   halves = {
      parts = 2,
      build = function(a, b)
         local left, right = chain(a, nn.Narrow(2, 1, 2)), chain(b, nn.Narrow(2, 3, 2))
         return nn.Concat(2):add(left):add(right)
      end,
      evaluate = function(_, x, _, a, b)
         return torch.cat(a(x):narrow(2, 1, 2), b(x):narrow(2, 3, 2), 2)
      end,
   },
   graph = {
      parts = 2,
      build = function(a, b)
         local input = nn.Identity()()
         local hidden = a(input)
         return nn.gModule({ input }, { nn.CAddTable() { hidden, b(hidden) } })
      end,
      evaluate = function(_, x, _, a, b)
         local hidden = a(x)
         return hidden + b(hidden)
      end,
   },
   pair = {
      parts = 2,
      build = own.Pair,
      evaluate = function(_, x, _, a, b) return a(x) - b(x * 0.5) end,
   },
   trio = {
      parts = 3,
      setting = function(module, value) module.settings.mix.share = value end,
      build = own.Trio,
      evaluate = function(node, x, _, a, b, c)
         local first = a(x)
         local second = b(first)
         return (first + second) * 0.5 + c(first - second) * node.setting
      end,
   },
}

models.KINDS = KINDS

local LAYERS = { 'linear', 'linear', 'linear', 'gain', 'batchNorm', 'tanh', 'dropout' }
local CONTAINERS = { 'sequence', 'sum', 'siamese', 'halves', 'graph', 'pair', 'trio' }

-- Adds a node to a description. Tied nodes have one table for a tensor.
function models.newNode(description, kind, parts)
   local node = { kind = kind, parts = parts or {}, id = #description.nodes + 1, setting = 0.5 }
   for _, name in ipairs { 'weight', 'bias', 'W' } do
      local sizes = (KINDS[kind].tensors or {})[name]
      node[name] = sizes and { value = draw.tensor(sizes), users = { node } }
   end
   for name, value in pairs(KINDS[kind].buffers or {}) do
      node[name] = { value = torch.Tensor(WIDTH):fill(value) }
   end
   description.nodes[node.id] = node
   return node
end

local function tie(description, node)
   for _, other in ipairs(description.nodes) do
      if other ~= node and other.kind == 'linear' and draw.number(0, 1) < 0.3 then
         node.weight, node.tiedTo = other.weight, other
         node.tiedFields = draw.oneOf { { 'weight' }, { 'weight', 'gradWeight' } }
         return table.insert(other.weight.users, node)
      end
   end
end

local function describe(description, depth)
   local chance = draw.number(0, 1)
   if chance < 0.15 and description.nodes[1] then return draw.oneOf(description.nodes) end
   if chance > 0.98 then
      description.isNoisy = true
      return models.newNode(description, 'noisy')
   end
   if depth == 0 or chance < 0.3 then
      local node = models.newNode(description, draw.oneOf(LAYERS))
      if node.kind == 'linear' then tie(description, node) end
      return node
   end
   local kind, parts = draw.oneOf(CONTAINERS), {}
   for i = 1, KINDS[kind].parts do
      parts[i] = describe(description, depth - 1)
   end
   return models.newNode(description, kind, parts)
end

-- A random description. Its root is a body and a head.
function models.describe()
   local description = { nodes = {} }
   local parts =
      { describe(description, draw.integer(2, 3)), models.newNode(description, 'linear') }
   description.root = models.newNode(description, draw.oneOf { 'sequence', 'pair' }, parts)
   return description
end

-- The module of a node. `built` has those made so far, by id.
function models.build(node, built)
   if built[node.id] then return built[node.id] end
   local kind, parts = KINDS[node.kind], {}
   for i, part in ipairs(node.parts) do
      parts[i] = models.build(part, built)
   end
   local module = kind.build(unpack(parts))
   for _, names in ipairs { kind.tensors or {}, kind.buffers or {} } do
      for name in pairs(names) do
         module[name]:copy(node[name].value:detach())
      end
   end
   if node.tiedTo then module:share(models.build(node.tiedTo, built), unpack(node.tiedFields)) end
   if kind.setting then kind.setting(module, node.setting) end
   module.id, built[node.id] = node.id, module
   return module
end

-- The modules of the nodes in a model, by id, found without the framework's help.
function models.index(model)
   local found, seen, waiting = {}, {}, { model }
   while waiting[1] do
      local holder = table.remove(waiting)
      if holder.updateOutput and rawget(holder, 'id') then found[holder.id] = holder end
      for _, value in pairs(holder) do
         if type(value) == 'table' and not seen[value] then
            seen[value], waiting[#waiting + 1] = true, value
         end
      end
   end
   return found
end

function models.evaluate(node, x, training)
   local parts = {}
   for i, part in ipairs(node.parts) do
      parts[i] = function(input) return models.evaluate(part, input, training) end
   end
   return KINDS[node.kind].evaluate(node, x, training, unpack(parts))
end

return models
