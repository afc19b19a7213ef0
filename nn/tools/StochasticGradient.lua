local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'

---Trains a module by gradient descent, one example at a time.
---@class nn.StochasticGradient
---@field module nn.Module
---@field criterion nn.Criterion
---@field learningRate number 0.01 by default
---@field learningRateDecay number the rate in pass n > 1 is learningRate / (1 + n * this)
---@field maxIteration integer how many passes to make: 25 by default, and with 0 no end of them
---@field shuffleIndices boolean whether to take the examples in a random order, as by default
---@field verbose boolean whether to print the error of each pass, as by default
---@field hookExample? fun(self: nn.StochasticGradient, example: table)
---@field hookIteration? fun(self: nn.StochasticGradient, iteration: integer, error: number)
local StochasticGradient = torch.class('nn.StochasticGradient')

---@param module nn.Module
---@param criterion nn.Criterion
function StochasticGradient:__init(module, criterion)
   self.module, self.criterion = module, criterion
   self.learningRate, self.learningRateDecay, self.maxIteration = 0.01, 0, 25
   self.shuffleIndices, self.verbose = true, true
end

---Steps once for each example, and returns their mean loss.
---@param trainer nn.StochasticGradient
local function pass(trainer, dataset, order, rate)
   local module, criterion, total = trainer.module, trainer.criterion, 0
   for i = 1, dataset:size() do
      local index = order and order[i] or i
      local example = dataset[index]
      if example == nil then TH.raise('train: the dataset has no example %d', index) end
      local input, target = example[1], example[2]
      total = total + criterion:forward(module:forward(input), target)
      module:updateGradInput(input, criterion:updateGradInput(module.output, target))
      module:accUpdateGradParameters(input, criterion.gradInput, rate)
      if trainer.hookExample then trainer:hookExample(example) end
   end
   return total / dataset:size()
end

---Trains the module on a dataset, one sample at a time.
---@param dataset any has a method `size`, and gives `{ input, target }` for each index
function StochasticGradient:train(dataset)
   if type(dataset) ~= 'table' or not dataset.size then
      TH.raise('train: expected a dataset with a size method, got %s', arguments.describe(dataset))
   end
   -- The order is drawn even if it goes unused, so that a seed gives Torch7's later draws.
   local shuffled = torch.randperm(dataset:size())
   local order, rate, iteration = self.shuffleIndices and shuffled, self.learningRate, 1
   local meanLoss
   print('# StochasticGradient: training')
   repeat
      meanLoss = pass(self, dataset, order, rate)
      if self.hookIteration then self:hookIteration(iteration, meanLoss) end
      if self.verbose then print('# current error = ' .. meanLoss) end
      iteration = iteration + 1
      rate = self.learningRate / (1 + iteration * self.learningRateDecay)
   until self.maxIteration > 0 and iteration > self.maxIteration
   print('# StochasticGradient: you have reached the maximum number of iterations')
   print('# training error = ' .. meanLoss)
end
