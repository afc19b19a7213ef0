-- A model has one meaning. Each case is a random model, and a random story of what its user does
-- between training steps. The model is built once for each way of running it, and all must keep
-- agreeing with the same formulas on bare tensors.
--
-- MOONFLOW_STORIES sets how many cases there are.
require 'optim'
local draw = require 'test.support.draw'
local models = require 'test.support.models'

local F, KINDS = nn.functional, models.KINDS

local CASES, STEPS = tonumber(os.getenv('MOONFLOW_STORIES')) or 60, 7
local BATCH, RATE, MOMENTUM, MOST_NORM = 5, 0.05, 0.5, 2

local function seed(story)
   torch.manualSeed(story.step)
   torch.manualSeed(models.generator, story.step)
   math.randomseed(story.step)
end

local function lossOf(story, output, target) return F.sum(F.mul(output, target)) * story.weight end

local function clip(run) run.norm = nn.utils.clipGradNorm(run.model, MOST_NORM):item() end

-- The ways to take a step. Each returns the output and the gradient of the input, if it has them.

local function byPasses(run, story, x, target, forward)
   run.optimizer:zeroGrad()
   local output = forward(run.model.forward, run.model, x):clone()
   local gradInput = run.model:backward(x, target * story.weight):clone()
   clip(run)
   run.optimizer:step()
   return output, gradInput
end

local function byTape(run, story, x, target, forward)
   local leaf = x:clone():requireGrad()
   run.optimizer:zeroGrad()
   local output = forward(leaf)
   lossOf(story, output, target):backward()
   clip(run)
   run.optimizer:step()
   return output, leaf.grad
end

local function call(f, ...) return f(...) end

local WAYS = {
   {
      name = "Torch7's passes",
      isUntracked = true,
      step = function(run, story, x, target)
         return byPasses(run, story, x, target, run.isTracked and torch.noGrad or call)
      end,
   },
   {
      name = 'noGrad',
      step = function(run, story, x, y) return byPasses(run, story, x, y, torch.noGrad) end,
   },
   {
      name = 'the tape',
      step = function(run, story, x, target) return byTape(run, story, x, target, run.model) end,
   },
   {
      name = 'a checkpoint',
      step = function(run, story, x, target)
         return byTape(run, story, x, target, function(leaf)
            local output = torch.autograd.checkpoint(run.model, leaf)
            -- The second run must not go by the mode that the model has by then.
            run.model[story.training and 'evaluate' or 'training'](run.model)
            return output
         end)
      end,
      afterwards = function(run, story)
         run.model[story.training and 'training' or 'evaluate'](run.model)
      end,
   },
   {
      name = 'a graph',
      isCompiled = true,
      step = function(run, story, x, target)
         run.graph = run.graph or nn.Graph(function(input) return run.model:forward(input) end)
         return byTape(run, story, x, target, run.graph)
      end,
   },
   {
      name = "a graph's step",
      isCompiled = true,
      step = function(run, story, x, target)
         local function loss(input, wanted)
            local output = run.model:forward(input)
            return lossOf(story, output, wanted), output
         end
         local options = { optimizer = run.optimizer, beforeStep = function() clip(run) end }
         run.steps[run.optimizer] = run.steps[run.optimizer] or nn.Graph(loss, options)
         return (select(2, run.steps[run.optimizer](x, target)))
      end,
   },
}

-- The formulas

-- Calls visit(node, name, tensor) on the state of each node that the model has now.
local function eachTensor(story, group, visit)
   for _, node in ipairs(story.description.nodes) do
      for name in pairs(not node.isGone and KINDS[node.kind][group] or {}) do
         visit(node, name, node[name])
      end
   end
end

local function stepFormulas(story, x, target)
   local trained, leaf = {}, x:clone():requireGrad()
   eachTensor(story, 'tensors', function(node, _, tensor)
      if not node.isFrozen then trained[tensor] = true end
   end)
   for tensor in pairs(trained) do
      tensor.value = tensor.value:clone():requireGrad()
   end
   local output = models.evaluate(story.description.root, leaf, story.training)
   lossOf(story, output, target):backward()
   local squares = 0
   for tensor in pairs(trained) do
      squares = squares + tensor.value.grad:norm() ^ 2
   end
   for tensor in pairs(trained) do
      local gradient = tensor.value.grad * math.min(1, MOST_NORM / (squares ^ 0.5 + 1e-6))
      tensor.speed = tensor.speed and tensor.speed * MOMENTUM + gradient or gradient
      tensor.value = tensor.value:detach() - tensor.speed * RATE
   end
   return output:detach(), leaf.grad, squares ^ 0.5
end

-- What users do

local function newOptimizer(run)
   local state = run.optimizer and run.optimizer:stateDict()
   run.optimizer = optim.SGD(run.model, { lr = RATE, momentum = MOMENTUM })
   if state then run.optimizer:loadStateDict(state) end
end

local function track(run, story)
   if run.isTracked then run.model:requireGrad() end
   for id, module in pairs(models.index(run.model)) do
      if story.description.nodes[id].isFrozen then module:requireGrad(false) end
   end
end

local function pickNode(story, test)
   local fitting = {}
   for _, node in ipairs(story.description.nodes) do
      fitting[#fitting + 1] = not node.isGone and test(node) and node or nil
   end
   return fitting[1] and draw.oneOf(fitting)
end

-- Each changes the formulas, and returns the function that does the same to a run.
local DEEDS = {}

function DEEDS.convert(story)
   story.type = story.type == 'torch.FloatTensor' and 'torch.DoubleTensor' or 'torch.FloatTensor'
   story.tolerance = 2e-3
   for _, group in ipairs { 'tensors', 'buffers' } do
      eachTensor(story, group, function(_, _, tensor)
         tensor.value = tensor.value:type(story.type)
         tensor.speed = tensor.speed and tensor.speed:type(story.type)
      end)
   end
   return function(run) run.model:type(story.type) end
end

function DEEDS.clone()
   return function(run)
      run.model = run.model:clone()
      newOptimizer(run)
   end
end

function DEEDS.saveAndLoad(story)
   return function(run)
      run.model = torch.deserialize(torch.serialize(run.model))
      track(run, story)
      newOptimizer(run)
   end
end

function DEEDS.loadState(story)
   return function(run)
      local state = torch.deserialize(torch.serialize(run.model:stateDict()))
      local modules = models.index(run.model)
      for _, group in ipairs { 'tensors', 'buffers' } do
         eachTensor(story, group, function(node, name) modules[node.id][name]:detach():fill(7) end)
      end
      run.model:loadStateDict(state)
   end
end

function DEEDS.freeze(story)
   local head = story.description.root.parts[2]
   local node = pickNode(story, function(each) return KINDS[each.kind].tensors and each ~= head end)
   local nodes = node and (node.weight or node.W).users or {}
   for _, each in ipairs(nodes) do
      each.isFrozen = true
   end
   return function(run)
      for _, each in ipairs(nodes) do
         models.index(run.model)[each.id]:requireGrad(false)
      end
   end
end

function DEEDS.thaw(story)
   for _, node in ipairs(story.description.nodes) do
      node.isFrozen = nil
   end
   return function(run) run.isTracked = run.model:requireGrad() ~= nil end
end

function DEEDS.switchMode(story)
   story.training = not story.training
   return function(run) run.model[story.training and 'training' or 'evaluate'](run.model) end
end

function DEEDS.changeSetting(story)
   local node, value = pickNode(story, function(each) return KINDS[each.kind].setting end), 0.3
   story.weight = story.weight * 0.8
   if not node then
      return function() end
   end
   node.setting = node.setting == value and 0.1 or value
   return function(run) KINDS[node.kind].setting(models.index(run.model)[node.id], node.setting) end
end

function DEEDS.replaceHead(story)
   local root = story.description.root
   root.parts[2].isGone, root.parts[2] = true, models.newNode(story.description, 'linear')
   local node = root.parts[2]
   node.weight.value, node.bias.value =
      node.weight.value:type(story.type), node.bias.value:type(story.type)
   return function(run)
      local head = models.build(node, {}):type(story.type)
      if root.kind == 'pair' then
         run.model.second = head
      else
         run.model:remove()
         run.model:add(head)
      end
   end
end

local DEED_NAMES = require('pl.tablex').keys(DEEDS)
table.sort(DEED_NAMES)

-- A story

local function check(story, run, what, expected, actual)
   if type(expected) == 'number' then
      expected, actual = torch.Tensor { expected }, torch.Tensor { actual }
   end
   local difference = (expected:detach():double() - actual:detach():double()):abs():max()
   local limit = story.tolerance * math.max(1, torch.abs(expected:detach()):max())
   local message = '%s: %s is off by %g after: %s'
   assert(difference <= limit, message:format(run.way.name, what, difference, story.deeds))
end

-- Results that a user keeps must outlast later calls.
local function checkKeeping(story, run, x)
   local function evaluate(input) return torch.noGrad(run.model.forward, run.model, input) end
   run.model:evaluate()
   seed(story)
   local kept = { evaluate(x), run.model(x) }
   evaluate(x * 2)
   run.model:forward(x * 3)
   seed(story)
   for _, result in ipairs(kept) do
      check(story, run, 'a kept result', models.evaluate(story.description.root, x, false), result)
   end
   if story.training then run.model:training() end
end

local function takeStep(story, runs)
   local x, target = draw.tensor { BATCH, models.WIDTH }, draw.tensor { BATCH, models.WIDTH }
   x, target = x:type(story.type), target:type(story.type)
   seed(story)
   local output, gradInput, norm = stepFormulas(story, x, target)
   for _, run in ipairs(runs) do
      seed(story)
      local ownOutput, ownGradInput = run.way.step(run, story, x, target)
      if run.way.afterwards then run.way.afterwards(run, story) end
      check(story, run, 'the output', output, ownOutput)
      check(story, run, "the input's gradient", gradInput, ownGradInput or gradInput)
      check(story, run, "the gradients' norm", norm, run.norm)
      local modules = models.index(run.model)
      for _, group in ipairs { 'tensors', 'buffers' } do
         eachTensor(
            story,
            group,
            function(node, name, tensor)
               check(story, run, node.kind .. ' ' .. name, tensor.value, modules[node.id][name])
            end
         )
      end
      checkKeeping(story, run, x)
   end
end

local function begin(story, way)
   local run = { way = way, isTracked = not way.isUntracked, steps = {} }
   run.model = models.build(story.description.root, {})
   newOptimizer(run)
   track(run, story)
   if way.isCompiled and story.description.isNoisy then
      local x = torch.zeros(BATCH, models.WIDTH)
      assert.raises(function() way.step(run, story, x, x) end, 'draw a Lua number')
      return nil
   end
   return run
end

describe('a random model, whatever its user does,', function()
   for case = 1, CASES do
      it('means the same in every way of running it: story ' .. case, function()
         draw.seed(case)
         local story = { description = models.describe(), training = true, weight = 1, deeds = '' }
         story.type, story.tolerance = 'torch.DoubleTensor', 1e-8
         local runs = {}
         for _, way in ipairs(WAYS) do
            runs[#runs + 1] = begin(story, way)
         end
         for step = 1, STEPS do
            story.step = step
            takeStep(story, runs)
            local name = draw.oneOf(DEED_NAMES)
            local deed = DEEDS[name](story)
            story.deeds = story.deeds .. name .. ' '
            for _, run in ipairs(runs) do
               deed(run)
            end
         end
      end)
   end
end)
