---Layers that add a parameter to their input, or multiply by one, element by element.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

---@param module nn.Module
---@param ... integer|torch.Storage
---@return torch.Tensor
local function newParameter(module, ...)
   local parameter = torch.Tensor():resize(...)
   if parameter:nElement() == 0 then
      TH.raise('%s: the size cannot be %s', torch.type(module), arguments.describe((...)))
   end
   return parameter
end

local function draw(parameter, fanIn, deviation)
   local bound = deviation and deviation * math.sqrt(3) or 1 / math.sqrt(fanIn)
   parameter:detach():uniform(-bound, bound)
end

local function expandsTo(parameter, input)
   local extra = input:dim() - parameter:dim()
   if extra < 0 then return false end
   for d = 1, parameter:dim() do
      local size = parameter:size(d)
      if size ~= 1 and size ~= input:size(extra + d) then return false end
   end
   return true
end

---The parameter under a shape that expands to the input's. Its elements pair off with those of the
---whole input, or else with those of each sample; failing that, its dimensions of size 1 repeat.
local function linedUp(module, parameter, input)
   local count, total = parameter:nElement(), input:nElement()
   if count == total then return ops.reshape(parameter, arguments.shapeOf(input)) end
   if input:dim() > 1 and input:dim() ~= parameter:dim() and count * input:size(1) == total then
      return ops.reshape(parameter, arguments.shapeOf(ops.narrow(input, 0, 0, 1)))
   end
   if expandsTo(parameter, input) then return parameter end
   if count == 1 then return ops.squeezeAll(parameter) end
   return TH.raise(
      '%s: its parameter, %s, does not fit the input, %s',
      module.__typename,
      tree.describe(parameter),
      tree.describe(input)
   )
end

---Adds a learned bias to a sample, or to each sample of a batch.
---@class nn.Add: nn.Module
---@field bias torch.Tensor
local Add = torch.class('nn.Add', 'nn.Module')

---@param inputSize integer|torch.Storage
---@param scalar? boolean whether one bias serves all the elements
function Add:__init(inputSize, scalar)
   nn.Module.__init(self)
   self.scalar = scalar
   self:addParameter('bias', newParameter(self, scalar and 1 or inputSize))
   self._ones = torch.ones(1) -- Torch7 expects it in a file
   self:reset()
end

---@param deviation? number
function Add:reset(deviation) draw(self.bias, self.bias:size(1), deviation) end

function Add:compute(input) return ops.add(input, linedUp(self, self.bias, input)) end

---Adds a learned bias, which repeats along its dimensions of size 1 and over a batch.
---@class nn.CAdd: nn.Module
---@field bias torch.Tensor
---@field size torch.Storage
local CAdd = torch.class('nn.CAdd', 'nn.Module')

---@param ... integer|torch.Storage the sizes of the bias
function CAdd:__init(...)
   nn.Module.__init(self)
   self:addParameter('bias', newParameter(self, ...))
   self.size = self.bias:size()
   self.output:resize(self.size):zero()
   self:reset()
end

---@param deviation? number
function CAdd:reset(deviation) draw(self.bias, self.bias:nElement(), deviation) end

function CAdd:compute(input) return ops.add(input, linedUp(self, self.bias, input)) end

---Multiplies by one learned number.
---@class nn.Mul: nn.Module
---@field weight torch.Tensor of one element
local Mul = torch.class('nn.Mul', 'nn.Module')

function Mul:__init()
   nn.Module.__init(self)
   self:addParameter('weight', torch.Tensor(1))
   self:reset()
end

---@param deviation? number
function Mul:reset(deviation) draw(self.weight, 1, deviation) end

function Mul:compute(input) return ops.mul(input, linedUp(self, self.weight, input)) end

---Multiplies by a learned weight, which repeats along its dimensions of size 1 and over a batch.
---@class nn.CMul: nn.Module
---@field weight torch.Tensor
---@field size torch.Storage
local CMul = torch.class('nn.CMul', 'nn.Module')

---@param ... integer|torch.Storage the sizes of the weight
function CMul:__init(...)
   nn.Module.__init(self)
   self:addParameter('weight', newParameter(self, ...))
   self.size = self.weight:size()
   self.output:resize(self.size):zero()
   self:reset()
end

---@param deviation? number
function CMul:reset(deviation) draw(self.weight, self.weight:nElement(), deviation) end

function CMul:compute(input) return ops.mul(input, linedUp(self, self.weight, input)) end
