local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local blocks = require 'nn.protocol.blocks'
local descent = require 'nn.protocol.descent'
local handles = require 'torch.internal.handles'
local parts = require 'nn.protocol.parts'
local tracking = require 'nn.protocol.tracking'
local unconverted = require 'nn.layers.internal.unconverted'

---A module written as in PyTorch: its constructor assigns modules to fields, and its `compute`
---calls them, in any order and any number of times. That gets all the arguments of a call, which
---gives all its results. Modules and tracked tensors in plain tables are found too.
---
---```lua
---local Residual, parent = torch.class('nn.Residual', 'nn.Block')
---
---function Residual:__init(size)
---   parent.__init(self)
---   self.norm = nn.LayerNorm(size)
---   self.linear = nn.Linear(size, size)
---end
---
---function Residual:compute(x) return x + self.linear(self.norm(x)) end
---```
---
---Under autograd it costs nothing beyond its parts. Torch7's `backward` runs `compute` again on the
---tape, with the random draws of the last forward pass and without lasting effect on buffers.
---@class nn.Block: nn.Container
---@field moduleNames table<integer, string> the field that names each of `modules`
---@field looseGradients? table<string, torch.Tensor> those of the tracked tensors that it holds
---without `addParameter`
local Block, parent = torch.class('nn.Block', 'nn.Container')

Block.inputKind, Block.hasNoSettings = 'any', true
Block.isModern, Block.searchesFields, Block.takesAllArguments = true, true, true

function Block:__init()
   parent.__init(self)
   self.moduleNames, self.train = {}, true
end

-- Named modules live only in `modules`, so that whatever walks or edits that list affects them.

---The inverse of each `moduleNames`, as every method and field of a block is first sought there.
local positions = setmetatable({}, {
   __mode = 'k',
   __index = function(known, names)
      known[names] = {}
      for i, name in next, names do
         known[names][name] = i
      end
      return known[names]
   end,
})

local function positionOf(block, name)
   local names = rawget(block, 'moduleNames')
   return names and positions[names][name]
end

function Block:__index__(key)
   local position = positionOf(self, key)
   local module = position and self.modules[position]
   return module, module ~= nil
end

function Block:__newindex__(key, value)
   local position, isModule = positionOf(self, key), torch.isTypeOf(value, 'nn.Module')
   if not position and not isModule then return false end
   if not rawget(self, 'moduleNames') then
      TH.raise("%s: call the parent's __init before setting %s", torch.type(self), key)
   elseif not isModule then
      TH.raise('%s: %s must be a module, not %s', torch.type(self), key, arguments.describe(value))
   end
   position = position or #self.modules + 1
   self.modules[position], self.moduleNames[position] = value, key
   positions[self.moduleNames] = nil
   tracking.admit(self, value)
   return true
end

-- The passes

---@param ... any
---@return any ...
function Block:updateOutput(...) return blocks.forward(self, ...) end

local function accumulate(block, input, gradOutput, toInput, scale)
   local _, targets = block:parameters()
   scale = arguments.number(scale or 1, 'scale')
   return blocks.backward(block, input, gradOutput, toInput, targets, scale)
end

function Block:updateGradInput(input, gradOutput)
   return blocks.backward(self, input, gradOutput, true)
end

function Block:accGradParameters(input, gradOutput, scale)
   accumulate(self, input, gradOutput, false, scale)
end

function Block:backward(input, gradOutput, scale)
   if
      self.updateGradInput ~= Block.updateGradInput
      or self.accGradParameters ~= Block.accGradParameters
   then
      return parent.backward(self, input, gradOutput, scale)
   end
   return accumulate(self, input, gradOutput, true, scale)
end

function Block:accUpdateGradParameters(input, gradOutput, rate)
   blocks.backward(self, input, gradOutput, false, self:parameters(), -rate)
end

-- Parameters and state

local function looseParameters(block)
   local parameters, gradients = {}, {}
   for i, find in ipairs(parts.looseParameters(block)) do
      parameters[i], gradients[i] = find.value, block.looseGradients[find.name]
   end
   return parameters, gradients
end

---The block's own parameters, then those of its modules. One that is used twice is listed once.
---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradients
function Block:parameters()
   local parameters, gradients, seen = {}, {}, {}
   parts.checkNames(self)
   for _, list in ipairs { nn.Module.parameters, looseParameters, parent.parameters } do
      local found, grads = list(self)
      for i, parameter in ipairs(found or {}) do
         if not seen[parameter] then
            seen[parameter], parameters[#parameters + 1] = true, parameter
            gradients[#parameters] = grads[i]
         end
      end
   end
   return parameters, gradients
end

Block.zeroGradParameters = nn.Module.zeroGradParameters

function Block:updateParameters(rate) descent.asOne(self, nn.Module.updateParameters, rate) end

---@param other nn.Block
---@param ... string
---@return nn.Block self
function Block:share(other, ...)
   nn.Module.share(self, other, ...)
   parent.share(self, other, ...)
   return self
end

---As for any module, but buffers of integers, such as indices and masks, keep their element type.
---@param name string
---@param cache? table
---@return nn.Module self
---@overload fun(self: nn.Block): string
function Block:type(name, cache)
   cache = cache or {}
   for _, field in ipairs(self.bufferNames) do
      local buffer = self[field]
      if torch.isTensor(buffer) and not handles.isFloating(buffer) then
         unconverted.keep(buffer, name, cache)
      end
   end
   return parent.type(self, name, cache)
end

---@param file torch.File
function Block:write(file)
   parts.looseParameters(self) -- A file does not say which tensors were tracked.
   parent.write(self, file)
end

---@param file torch.File
function Block:read(file)
   parent.read(self, file)
   if type(self.modules) ~= 'table' then return end
   for _, part in ipairs(parts.of(self)) do
      tracking.admit(self, part)
   end
end

function Block:__tostring__() return parts.describe(self) end
