local arguments = require 'torch.internal.arguments'
local lists = require 'nn.layers.internal.lists'
local narrow = require 'nn.layers.internal.narrow'
local passes = require 'nn.protocol.passes'
local standIns = require 'torch.io.standIns'

---Learns a module's weight as a direction and a length for each output: `g * v / |v|` (Salimans and
---Kingma, 2016).
---@class nn.WeightNorm: nn.Decorator
---@field v torch.Tensor the directions, one a row
---@field g torch.Tensor the lengths, in a column
local WeightNorm, parent = torch.class('nn.WeightNorm', 'nn.Decorator')

WeightNorm.parameterNames = { 'v', 'g', 'bias' }

---Added to each squared norm.
local EPSILON = 1e-4

---@param module nn.Module one with a `weight`
---@param outputDim? integer the dimension of the weight that counts outputs, 1 by default
function WeightNorm:__init(module, outputDim)
   parent.__init(self, module)
   local weight = lists.tensor(self, module.weight, "its module's weight")
   self.weight, self.gradWeight = weight, module.gradWeight
   self.bias, self.gradBias = module.bias, module.gradBias
   self.outputDim = arguments.integer(outputDim or 1, 'nn.WeightNorm')
   local outputs = weight:size(self.outputDim)
   self.otherDims = weight:nElement() / outputs
   self.viewIn, self.viewOut = { outputs, self.otherDims }, self:permuteIn(weight):size()
   self.weightSize = weight:size()
   self:addParameter('v', weight.new(outputs, self.otherDims))
   self:addParameter('g', weight.new(outputs, 1))
   self:resetInit()
end

---A view of a tensor shaped like the weight, with the outputs' dimension first.
---@param x torch.Tensor
---@return torch.Tensor
function WeightNorm:permuteIn(x)
   for d = self.outputDim - 1, 1, -1 do
      x = x:transpose(d, d + 1)
   end
   return x
end

---Undoes `permuteIn`.
---@param x torch.Tensor
---@return torch.Tensor
function WeightNorm:permuteOut(x)
   for d = 1, self.outputDim - 1 do
      x = x:transpose(d, d + 1)
   end
   return x
end

---Draws `v` as He et al. do, sets `g` to its norms and the bias to zero.
function WeightNorm:resetInit()
   local v = self.v:detach():normal(0, math.sqrt(2 / self.otherDims))
   self.g:detach():copy(v:norm(2, 2))
   if self.bias then self.bias:detach():zero() end
end

---As a norm of norms, since the squares may be out of range.
local function norms(v)
   local least = v.new(v:size(1), 1):fill(math.sqrt(EPSILON))
   return torch.cat(v:norm(2, 2), least, 2):norm(2, 2)
end

local function composedWeight(self)
   local v, g = narrow.widened(self.v), narrow.widened(self.g)
   local rows = narrow.like(torch.cmul(v, torch.cdiv(g:view(-1, 1), norms(v))), self.v)
   return self:permuteOut(rows:view(self.viewOut))
end

---Computes the module's weight from `v` and `g`. Each forward pass does so.
function WeightNorm:updateWeight()
   self.modules[1].weight:detach():copy(torch.noGrad(composedWeight, self))
end

function WeightNorm:evaluate()
   self:updateWeight()
   parent.evaluate(self)
end

function WeightNorm:updateOutput(input)
   if not passes.isFunctional { input, self.v, self.g } then
      self:updateWeight()
      return parent.updateOutput(self, input)
   end
   -- The tape keeps the weight, so the module borrows one that no later pass overwrites.
   local module = self.modules[1]
   local own = module.weight
   module.weight = composedWeight(self)
   local ok, result = pcall(parent.updateOutput, self, input)
   module.weight = own
   if not ok then error(result, 0) end
   return result
end

function WeightNorm:accGradParameters(input, gradOutput, scale)
   local gradWeight = self.modules[1].gradWeight:zero()
   parent.accGradParameters(self, input, gradOutput, scale)
   local v, g = narrow.widened(self.v:detach()), narrow.widened(self.g:detach()):view(-1, 1)
   local rows, norm = narrow.widened(self:permuteIn(gradWeight):reshape(v:size())), norms(v)
   local gradG = torch.cmul(rows, v):sum(2):cdiv(norm)
   self.gradG:add(narrow.like(gradG, self.gradG))
   rows:addcmul(-1, v, gradG:cdiv(norm)):cmul(torch.cdiv(g, norm))
   self.gradV:add(narrow.like(rows, self.gradV))
end

-- The parameters are the decorator's own, and their gradients depend on them.
WeightNorm.parameters = nn.Module.parameters
WeightNorm.zeroGradParameters = nn.Module.zeroGradParameters
WeightNorm.updateParameters = nn.Module.updateParameters
WeightNorm.accUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters
WeightNorm.sharedAccUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters

local STAND_INS = { weight = { 'v', 'g' }, gradWeight = { 'gradV', 'gradG' } }

---To share the weight is to share `v` and `g`.
---@param other nn.WeightNorm
---@param ... string
---@return nn.Container self
function WeightNorm:share(other, ...)
   for _, name in ipairs { ... } do
      nn.Module.share(self, other, unpack(STAND_INS[name] or { name }))
   end
   return parent.share(self, other, ...)
end

---Torch7's files leave out the weight and its gradient.
---@param file torch.File
function WeightNorm:read(file)
   parent.read(self, file)
   if self.weight then return end
   self.weight, self.gradWeight = self.v.new(self.weightSize), self.v.new(self.weightSize):zero()
   self.modules[1].weight, self.modules[1].gradWeight = self.weight, self.gradWeight
   standIns.setAside({ self }, function() self:updateWeight() end)
end
