local arguments = require 'torch.internal.arguments'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'

local C = require('torch.internal.TH').C

---Replaces each index with a vector of zeros that has a 1 there. The input is a number or a tensor
---of any type, and its gradient is zero.
---@class nn.OneHot: nn.Module
local OneHot, parent = torch.class('nn.OneHot', 'nn.Module')

OneHot.inputKind = 'any'

---@param size integer the length of the vectors
function OneHot:__init(size)
   parent.__init(self)
   self.outputSize = arguments.integer(size, 'nn.OneHot')
end

local function indicesOf(module, input)
   narrow.checkHolds(module, arguments.tensor(input, 'nn.OneHot'), module.outputSize)
   return ops.unsqueeze(ops.cast(input:detach(), C.TH_LONG), -1)
end

function OneHot:compute(input)
   local index = type(input) == 'number' and torch.LongTensor { input } or indicesOf(self, input)
   local sizes = index:size()
   sizes[#sizes] = self.outputSize
   return ops.scatterFill(ops.zeros(self.output, arguments.shape('nn.OneHot', sizes)), -1, index, 1)
end

function OneHot:updateGradInput(input)
   if type(input) == 'number' then return 0 end
   return self.gradInput
      and self.gradInput:resize(arguments.tensor(input, 'nn.OneHot'):size()):zero()
end
