local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local buffers = require 'nn.protocol.buffers'
local generators = require 'torch.internal.generators'
local handles = require 'torch.internal.handles'
local nest = require 'nn.internal.nest'
local passes = require 'nn.protocol.passes'

---A module written as in PyTorch: its constructor assigns modules to fields, and its `compute`
---calls them, in any order and any number of times.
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
---@field generatorState? torch.Storage as it was before the last forward pass
local Block, parent = torch.class('nn.Block', 'nn.Container')

Block.inputKind = 'any'

function Block:__init()
   parent.__init(self)
   self.moduleNames, self.train = {}, true
end

-- Named modules live only in `modules`, so that whatever walks or edits that list affects them.

local function positionOf(block, name)
   for i, known in pairs(rawget(block, 'moduleNames') or {}) do
      if known == name then return i end
   end
end

function Block:__index__(key)
   local position = positionOf(self, key)
   return position and self.modules[position], position ~= nil
end

function Block:__newindex__(key, value)
   local position, isModule = positionOf(self, key), torch.isTypeOf(value, nn.Module)
   if not position and not isModule then return false end
   if not rawget(self, 'moduleNames') then
      TH.raise("%s: call the parent's __init before setting %s", torch.type(self), key)
   elseif not isModule then
      TH.raise('%s: %s must be a module, not %s', torch.type(self), key, arguments.describe(value))
   end
   position = position or #self.modules + 1
   self.modules[position], self.moduleNames[position] = value, key
   return true
end

-- The passes

local function contiguous(x) return x:contiguous() end

---@param input any
---@return any output
function Block:updateOutput(input)
   if not self.compute then TH.raise('%s has no method compute', torch.type(self)) end
   passes.checkInput(self, input)
   if passes.isTracked(nil) then return self:compute(input) end -- inside another block
   self.generatorState = generators.state()
   local output = passes.asFunctions(true, self.compute, self, input)
   return buffers.publish(self, passes.isTracked(output) and output or nest.map(output, contiguous))
end

---Returns a function that puts the generator and all the buffers back as they are.
local function snapshot(block)
   local generator, saved = generators.state(), {}
   block:apply(function(module)
      for _, name in ipairs(module.bufferNames) do
         if torch.isTensor(module[name]) then saved[module[name]] = module[name]:clone() end
      end
   end)
   return function()
      generators.restore(generator)
      for buffer, values in pairs(saved) do
         buffer:copy(values)
      end
   end
end

---Sets `gradInput` if `toInput`, and adds `scale` times each parameter's gradient to its target.
local function differentiate(block, input, gradOutput, toInput, targets, scale)
   if not block.generatorState then
      TH.raise('%s: backward needs a forward pass first', torch.type(block))
   end
   local parameters, targetOf = {}, {}
   for i, parameter in ipairs(targets and block:parameters() or {}) do
      if targets[i] and not targetOf[parameter] then
         parameters[#parameters + 1], targetOf[parameter] = parameter, targets[i]
      end
   end
   toInput = toInput and block.gradInput ~= nil
   if not toInput and #parameters == 0 then return block.gradInput end
   local restore = snapshot(block)
   generators.restore(block.generatorState)
   local ok, gradInput, gradients =
      pcall(passes.recompute, block, input, gradOutput, toInput, parameters)
   restore()
   if not ok then error(gradInput, 0) end
   for parameter, target in pairs(targetOf) do
      if gradients[parameter] then target:detach():add(scale, gradients[parameter]) end
   end
   if toInput then block.gradInput = buffers.copy(block.gradInput, gradInput) end
   return block.gradInput
end

local function accumulate(block, input, gradOutput, toInput, scale)
   local _, targets = block:parameters()
   scale = arguments.number(scale or 1, 'scale')
   return differentiate(block, input, gradOutput, toInput, targets, scale)
end

function Block:updateGradInput(input, gradOutput)
   return differentiate(self, input, gradOutput, true)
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
   differentiate(self, input, gradOutput, false, self:parameters(), -rate)
end

-- Parameters and state

---The block's own parameters, then those of its modules. One that is used twice is listed once.
---@return torch.Tensor[] parameters
---@return torch.Tensor[] gradients
function Block:parameters()
   local parameters, gradients, seen = {}, {}, {}
   for _, owner in ipairs { nn.Module, parent } do
      local found, grads = owner.parameters(self)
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
Block.updateParameters = nn.Module.updateParameters

---@param other nn.Block
---@param ... string
---@return nn.Block self
function Block:share(other, ...)
   nn.Module.share(self, other, ...)
   parent.share(self, other, ...)
   return self
end

---As for any module, but buffers of integers, such as indices and masks, keep their type.
---@param name string
---@param cache? table
---@return nn.Module self
---@overload fun(self: nn.Block): string
function Block:type(name, cache)
   cache = cache or {}
   for _, field in ipairs(self.bufferNames) do
      local buffer = self[field]
      if torch.isTensor(buffer) and handles.header(buffer).dtype < TH.C.TH_FLOAT then
         cache[buffer] = buffer
      end
   end
   return parent.type(self, name, cache)
end

function Block:__tostring__()
   local lines = {}
   for i, module in ipairs(self.modules) do
      local text = tostring(module):gsub('\n', '\n  ')
      lines[i] = ('\n  (%s): %s'):format(self.moduleNames[i] or i, text)
   end
   return torch.type(self) .. (#lines > 0 and ' {' .. table.concat(lines) .. '\n}' or '')
end
