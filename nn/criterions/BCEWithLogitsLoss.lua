local F = require 'nn.functional'
local context = require 'nn.protocol.context'
local modern = require 'nn.layers.internal.modern'
local option = require 'torch.internal.options'

---The binary cross entropy between the sigmoid of the input and targets from 0 to 1 of its shape.
---Calling it gives a tensor, as in PyTorch, and `forward` and `backward` are any criterion's.
---```lua
---local criterion = nn.BCEWithLogitsLoss { posWeight = torch.Tensor { 3 } }
---print(criterion(torch.zeros(2), torch.Tensor { 0, 1 }):item()) --> 1.3863
---```
---@class nn.BCEWithLogitsLoss: nn.Criterion
---@field weight? torch.Tensor
---@field pos_weight? torch.Tensor
---@field read fun(self: nn.BCEWithLogitsLoss, file: torch.File) reads its fields, as a module does
local BCEWithLogitsLoss, parent = modern.class('nn.BCEWithLogitsLoss', 'nn.Criterion')

local Criterion = getmetatable(BCEWithLogitsLoss)

---@class nn.BCEWithLogitsLossOptions
---@field weight? torch.Tensor multiplies each term, and expands to the input's shape
---@field posWeight? torch.Tensor likewise multiplies the part that is due to a positive answer
---@field reduction? 'mean'|'sum'|'none' the first by default. With the last, `forward` gives a
---tensor of the terms, and `backward` the gradient of each

local OPTIONS = {
   weight = option.tensor,
   posWeight = option.tensor,
   reduction = { option.oneOf { mean = 'mean', sum = 'sum', none = 'none' }, 'mean' },
}

---@param options? nn.BCEWithLogitsLossOptions
function BCEWithLogitsLoss:__init(options)
   parent.__init(self)
   options = modern.options(self, options, OPTIONS)
   self.weight, self.pos_weight, self.reduction =
      options.weight, options.posWeight, options.reduction
end

local function loss(self, input, target, reduction)
   local options = { weight = self.weight, posWeight = self.pos_weight, reduction = reduction }
   return F.binaryCrossEntropyWithLogits(input, target, options)
end

function BCEWithLogitsLoss:compute(input, target)
   return loss(self, input, target, self.reduction == 'none' and 'sum' or self.reduction)
end

function BCEWithLogitsLoss:updateOutput(input, target)
   if self.reduction ~= 'none' then return Criterion.updateOutput(self, input, target) end
   return loss(self, input, target, 'none')
end

function BCEWithLogitsLoss:__call__(input, ...)
   if not torch.isTensor(input) then return Criterion.__call__(self, input, ...) end -- for nngraph
   return context.within('functional', nil, self.forward, self, input, ...)
end
