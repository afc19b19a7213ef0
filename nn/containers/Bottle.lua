local adapter = require 'nn.containers.internal.adapter'
local arguments = require 'torch.internal.arguments'
local buffers = require 'nn.protocol.buffers'
local dispatch = require 'nn.protocol.dispatch'
local lists = require 'nn.layers.internal.lists'
local ops = require 'nn.internal.ops'
local passes = require 'nn.protocol.passes'

---Lets a module take more dimensions than it knows of: the leading ones are merged into its batch,
---and come apart again in the output.
---@class nn.Bottle: nn.Decorator
local Bottle, parent = torch.class('nn.Bottle', 'nn.Decorator')

---@param module nn.Module
---@param nInputDim? integer the dimensions of the module's input, batch included; 2 by default
---@param nOutputDim? integer those of its output; by default as many
function Bottle:__init(module, nInputDim, nOutputDim)
   parent.__init(self, module)
   self.nInputDim = arguments.integer(nInputDim or 2, 'nn.Bottle')
   self.nOutputDim = arguments.integer(nOutputDim or self.nInputDim, 'nn.Bottle')
   self.dimDelta = self.nInputDim - self.nOutputDim
end

local function reshape(x, sizes)
   local shape = arguments.shape('nn.Bottle', unpack(sizes))
   return ops.reshape(x, shape)
end

---How many leading dimensions of the input are merged with the one after them.
local function surplus(self, input) return lists.tensor(self, input):dim() - self.nInputDim end

local function merge(self, input)
   if surplus(self, input) <= 0 then return input end
   return reshape(input, { -1, unpack(input:size():totable(), surplus(self, input) + 2) })
end

local function separate(self, output, input)
   lists.tensor(self, output, "its module's output")
   if surplus(self, input) > 0 then
      if output:dim() ~= self.nOutputDim then
         lists.refuse(self, ('its module to give %d dimensions'):format(self.nOutputDim), output)
      end
      local sizes = { unpack(input:size():totable(), 1, surplus(self, input) + 1) }
      output =
         reshape(output, table.move(output:size():totable(), 2, output:dim(), #sizes + 1, sizes))
   end
   return passes.isFunctional(output) and output or buffers.tensor(self.output, output):set(output)
end

local function mergeGradient(self, gradOutput, input)
   if surplus(self, input) <= 0 then return gradOutput end
   local output = dispatch.partThatRan(self, 1, self.modules[1]).output
   lists.checkGradient(self, output, gradOutput)
   return reshape(gradOutput, output:size():totable())
end

local function separateGradient(self, gradInput, input)
   return buffers.tensor(self.gradInput, gradInput):set(reshape(gradInput, input:size():totable()))
end

adapter.define(Bottle, {
   input = merge,
   output = separate,
   gradOutput = mergeGradient,
   gradInput = separateGradient,
})
