local features = require 'nn.layers.internal.features'

---The largest of several linear maps of the input, for each output.
---@class nn.Maxout: nn.Sequential
local Maxout, parent = torch.class('nn.Maxout', 'nn.Sequential')

---@param inputSize integer
---@param outputSize integer
---@param pieces integer how many linear maps
---@param preprocess? nn.Module applied to their results, pieces x outputSize, before the maximum
function Maxout:__init(inputSize, outputSize, pieces, preprocess)
   parent.__init(self)
   self:add(nn.Linear(inputSize, features.size(self, outputSize) * features.size(self, pieces)))
   self:add(nn.View(pieces, outputSize):setNumInputDims(1))
   if preprocess then self:add(preprocess) end
   self:add(nn.Max(1, 2))
end
