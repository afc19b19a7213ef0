local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'

require 'nn.layers.shape.View'

---A contiguous copy with pairs of dimensions swapped in turn.
---@class nn.Transpose: nn.Module
local Transpose, parent = torch.class('nn.Transpose', 'nn.Module')

Transpose.setNumInputDims, Transpose.takesTables = nn.View.setNumInputDims, '...'

---@param ... integer[] pairs of dimensions
function Transpose:__init(...)
   parent.__init(self)
   self.permutations = { ... }
   for _, pair in ipairs(self.permutations) do
      if type(pair) ~= 'table' or type(pair[1]) ~= 'number' or type(pair[2]) ~= 'number' then
         TH.raise('nn.Transpose: expected pairs such as {1, 2}, got %s', arguments.describe(pair))
      end
   end
end

function Transpose:compute(input)
   local batchDims = input:dim() - (self.numInputDims or input:dim())
   for _, pair in ipairs(self.permutations) do
      local a, b = pair[1], pair[2]
      input = input:transpose(
         axes.resolve(self, input, a < 0 and a or batchDims + a),
         axes.resolve(self, input, b < 0 and b or batchDims + b)
      )
   end
   return input:contiguous()
end
