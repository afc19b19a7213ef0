---The small modules that nngraph puts into networks by itself.
local TH = require 'torch.internal.TH'
local dispatch = require 'nn.protocol.dispatch'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'

local function onlyElement(module, list)
   if type(list) ~= 'table' or #list ~= 1 then
      TH.raise(
         '%s: expected a table of one element, got %s',
         torch.type(module),
         tree.describe(list)
      )
   end
   return list[1]
end

---Takes the element out of a table of one.
---@class nngraph.JustElement: nn.Module
local JustElement = torch.class('nngraph.JustElement', 'nn.Module')

function JustElement:updateOutput(input) return passes.publish(self, onlyElement(self, input)) end

function JustElement:updateGradInput(_, gradOutput)
   self.gradInput = { gradOutput }
   return self.gradInput
end

---Puts its input into a table of one.
---@class nngraph.JustTable: nn.Module
local JustTable = torch.class('nngraph.JustTable', 'nn.Module')

function JustTable:updateOutput(input) return passes.publish(self, { input }) end

function JustTable:updateGradInput(_, gradOutput)
   self.gradInput = onlyElement(self, gradOutput)
   return self.gradInput
end

---A criterion as a module, from `{prediction, target}` to a tensor of one element. The target's
---gradient is zero. Further predictions may come before the target.
---@class nn.ModuleFromCriterion: nn.Module
---@field criterion nn.Criterion
local ModuleFromCriterion, parent = torch.class('nn.ModuleFromCriterion', 'nn.Module')

---@param criterion nn.Criterion
function ModuleFromCriterion:__init(criterion)
   parent.__init(self)
   self.criterion = criterion
   self.output, self.gradInput = torch.Tensor(1), { torch.Tensor(), torch.Tensor() }
end

local function predictionAndTarget(input)
   if type(input) ~= 'table' or #input < 2 then
      TH.raise(
         'nn.ModuleFromCriterion: expected {prediction, target}, got %s',
         tree.describe(input)
      )
   end
   return #input == 2 and input[1] or { unpack(input, 1, #input - 1) }, input[#input]
end

function ModuleFromCriterion:updateOutput(input)
   local loss = dispatch.loss(self.criterion, predictionAndTarget(input))
   if torch.isTensor(loss) then return passes.publish(self, loss:view(1)) end
   local output = passes.isFunctional() and self.output.new() or self.output
   return passes.publish(self, output:resize(1):fill(loss))
end

local function times(x, factor) return x * factor end
local function zerosLike(x) return x:detach():clone():zero() end

function ModuleFromCriterion:updateGradInput(input, gradOutput)
   local prediction, target = predictionAndTarget(input)
   local gradient =
      tree.map(self.criterion:updateGradInput(prediction, target), times, gradOutput[1])
   self.gradInput = #input == 2 and { gradient } or gradient
   self.gradInput[#input] = type(target) == 'number' and 0 or tree.map(target, zerosLike)
   return self.gradInput
end
