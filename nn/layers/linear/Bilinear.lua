local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local features = require 'nn.layers.internal.features'
local initial = require 'nn.layers.internal.initial'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

local F = nn.functional

---For the input {x, y}, output k is x' weight[k] y + bias[k].
---@class nn.Bilinear: nn.Module
---@field weight torch.Tensor outputSize x inputSize1 x inputSize2
---@field bias? torch.Tensor
local Bilinear, parent = torch.class('nn.Bilinear', 'nn.Module')

Bilinear.inputKind = 'table'

---@param inputSize1 integer
---@param inputSize2 integer
---@param outputSize integer
---@param bias? boolean true by default
function Bilinear:__init(inputSize1, inputSize2, outputSize, bias)
   parent.__init(self)
   outputSize = features.size(self, outputSize)
   self:addParameter(
      'weight',
      torch.Tensor(outputSize, features.size(self, inputSize1), features.size(self, inputSize2))
   )
   if bias ~= false then self:addParameter('bias', torch.Tensor(outputSize)) end
   self.gradInput = { torch.Tensor(), torch.Tensor() }
   self:reset()
end

---@param deviation? number
---@return nn.Bilinear self
function Bilinear:reset(deviation)
   initial.uniform(self, self.weight:size(2), deviation)
   return self
end

local function forms(self, input)
   local outputs, left, right = self.weight:size(1), self.weight:size(2), self.weight:size(3)
   local x, y = features.check(self, input[1], left), features.check(self, input[2], right)
   local count = x:nElement() / left
   if #input ~= 2 or x:dim() ~= y:dim() or y:nElement() ~= count * right then
      TH.raise(
         '%s: expected two inputs with equally many samples, got %s',
         self.__typename,
         tree.describe(input)
      )
   end
   local rows = ops.reshape(self.weight, arguments.shape('weight', outputs * left, right))
   local halves = ops.linear(y, rows, false)
   halves = ops.reshape(halves, arguments.shape('input', count, outputs, left))
   local terms = ops.mul(narrow.widened(halves), ops.unsqueeze(narrow.widened(x), x:dim() - 1))
   local output = F.sum(terms, { dim = 3 })
   if x:dim() == 1 then output = ops.squeeze(output, 0) end
   if self.bias then output = ops.add(output, narrow.widened(self.bias)) end
   return narrow.like(output, halves)
end

---As in PyTorch, an autocast does not narrow its products.
function Bilinear:compute(input)
   if not torch.isAutocastEnabled() then return forms(self, input) end
   return narrow.result(narrow.inFloat(forms, self, input), { input, self.weight })
end

function Bilinear:__tostring__()
   return ('%s(%dx%d -> %d) %s'):format(
      torch.type(self),
      self.weight:size(2),
      self.weight:size(3),
      self.weight:size(1),
      self.bias and '' or ' without bias'
   )
end
