local arguments = require 'torch.internal.arguments'
local features = require 'nn.layers.internal.features'
local narrow = require 'nn.layers.internal.narrow'
local passes = require 'nn.protocol.passes'

---A linear layer for batches that can compute, and learn, just some of its outputs.
---@class nn.PartialLinear: nn.Module
---@field network nn.Sequential looks up the rows of the weight, and multiplies the input by them
---@field bias? torch.Tensor 1 x outputsize
---@field partition torch.Tensor the outputs to compute
local PartialLinear, parent = torch.class('nn.PartialLinear', 'nn.Module')

PartialLinear.listsOtherParameters = true

---@param inputsize integer
---@param outputsize integer
---@param bias? boolean true by default
function PartialLinear:__init(inputsize, outputsize, bias)
   parent.__init(self)
   self.inputsize, self.outputsize = features.size(self, inputsize), features.size(self, outputsize)
   local rows = nn.LookupTable(outputsize, inputsize)
   local operands = nn.ParallelTable():add(nn.Identity()):add(rows)
   self.network = nn.Sequential():add(operands):add(nn.MM(false, true))
   if bias ~= false then self:addParameter('bias', torch.zeros(1, outputsize)) end
   self.allcolumns = narrow.widened(torch.Tensor()):range(1, outputsize)
   self:resetPartition()
end

---Computes only these outputs, in this order.
---@param indices torch.Tensor
function PartialLinear:setPartition(indices)
   self.partition = arguments.tensor(indices, 'setPartition'):typeAs(self.allcolumns)
end

---Computes all the outputs again.
function PartialLinear:resetPartition() self.partition = self.allcolumns end

function PartialLinear:parameters()
   local rows = self.network.modules[1].modules[2]
   return { rows.weight, self.bias }, { rows.gradWeight, self.gradBias }
end

function PartialLinear:updateOutput(input)
   features.check(self, input, self.inputsize)
   local output = self.network:forward { input, self.partition }
   if self.bias then output:add(self.bias:index(2, self.partition:long()):expandAs(output)) end
   return passes.publish(self, output)
end

function PartialLinear:updateGradInput(input, gradOutput)
   if self.gradInput then
      self.gradInput = self.network:updateGradInput({ input, self.partition }, gradOutput)[1]
   end
   return self.gradInput
end

---Makes the network's own gradients, which `updateGradInput` skips when gradInput is nil.
local function networkInput(module, input, gradOutput)
   local operands = { input, module.partition }
   if not module.gradInput then module.network:updateGradInput(operands, gradOutput) end
   return operands
end

local function addBiasGradient(module, total, gradOutput, scale)
   if total then
      total:detach():indexAdd(
         2,
         module.partition:long(),
         narrow.like(narrow.widened(gradOutput):sum(1):mul(scale), total)
      )
   end
end

function PartialLinear:accGradParameters(input, gradOutput, scale)
   self.network:accGradParameters(networkInput(self, input, gradOutput), gradOutput, scale)
   addBiasGradient(self, self.gradBias, gradOutput, scale or 1)
end

function PartialLinear:accUpdateGradParameters(input, gradOutput, rate)
   self.network:accUpdateGradParameters(networkInput(self, input, gradOutput), gradOutput, rate)
   addBiasGradient(self, self.bias, gradOutput, -rate)
end

PartialLinear.sharedAccUpdateGradParameters = PartialLinear.accUpdateGradParameters

PartialLinear.type = narrow.keepingWhole('allcolumns', 'partition')

function PartialLinear:clearState()
   self.network:clearState()
   return parent.clearState(self)
end

function PartialLinear:__tostring__()
   return ('%s(%d -> %d)%s'):format(
      torch.type(self),
      self.inputsize,
      self.outputsize,
      self.bias and '' or ' without bias'
   )
end
