---The passes of an nn.Block. Its `compute` runs functionally, and Torch7's backward runs it a
---second time on the tape.
local TH = require 'torch.internal.TH'
local buffers = require 'nn.protocol.buffers'
local calls = require 'torch.autograd.calls'
local context = require 'nn.protocol.context'
local derived = require 'nn.protocol.derived'
local engine = require 'torch.autograd.engine'
local gradients = require 'torch.internal.gradients'
local markers = require 'nn.protocol.markers'
local parts = require 'nn.protocol.parts'
local passes = require 'nn.protocol.passes'
local rerun = require 'torch.autograd.rerun'
local tracking = require 'nn.protocol.tracking'
local tree = require 'torch.internal.tree'

local C = TH.C

local blocks = {}

---@class nn.protocol.BlockCall
---@field record torch.autograd.Record
---@field others table the arguments after the first, packed

---The last forward pass of each block, unless it was a part of another's.
---@type table<nn.Block, nn.protocol.BlockCall>
local lastCall = setmetatable({}, { __mode = 'k' })

---A class may define `forward` in place of `compute`, as in PyTorch.
---@return function
local function methodOf(block)
   return block.compute
      or markers.isForeign(block.forward) and block.forward
      or TH.raise('%s has no method compute', torch.type(block)) --[[@as function]]
end

---Lua would drop an argument that `compute` has no parameter for.
local function checkCount(block, ...)
   local info = debug.getinfo(methodOf(block), 'u')
   for i = select('#', ...), info.isvararg and math.huge or math.max(info.nparams, 2), -1 do
      if select(i, ...) ~= nil then
         local message = '%s got %d arguments, but its compute takes %d'
         TH.raise(message, torch.type(block), i, info.nparams - 1)
      end
   end
end

local function check(block, ...)
   parts.checkNames(block)
   passes.checkInput(block, (...))
   if select('#', ...) > 1 then checkCount(block, ...) end
   for i = 1, gradients.inUse and select('#', ...) or 0 do
      parts.noteArgument((select(i, ...)))
   end
end

local function compute(block, ...)
   return context.within('functional', block, methodOf(block), block, ...)
end

local function visitAndCompute(block, ...)
   rerun.visit(block, markers.isBuiltIn(block))
   return compute(block, ...)
end

local function isStrided(x) return torch.isTensor(x) and not x:isContiguous() end

local function contiguous(x) return x:contiguous() end

---A Torch7 program may count on contiguous memory.
local function finished(value, ...)
   if #tree.find(value, calls.isTracked) == 0 and #tree.find(value, isStrided) > 0 then
      value = tree.map(value, contiguous)
   end
   if select('#', ...) == 0 then return value end
   return value, finished(...)
end

local function publish(block, output, ...)
   if #tree.find(output, calls.isTracked) > 0 then
      tracking.noteTrackedCall(block)
      passes.drop(block, 'output')
   else
      rawset(block, 'output', output)
   end
   return output, ...
end

local function afterFirst(_, ...) return ... end

local function remember(block, others, record, ...)
   lastCall[block] = { record = record, others = others }
   if select('#', ...) == 0 then return end
   return publish(block, finished(...))
end

---@param block nn.Block
---@param ... any
---@return any ...
function blocks.forward(block, ...)
   check(block, ...)
   if context.mode == 'functional' then
      if lastCall[block] and not passes.isUndone() then lastCall[block] = nil end
      return compute(block, ...)
   end
   -- Copies of buffers are worth their cost only where Torch7's backward is likely to follow.
   local detail = engine.isRecording() and not tracking.wasTracked(block) and 'buffers' or 'modes'
   local others = table.pack(afterFirst(...))
   return remember(block, others, rerun.first(detail, visitAndCompute, block, ...))
end

---The results that `gradOutput` is for: a tensor is for the first alone, and a list for all.
local function resultsFor(gradOutput, output, ...)
   if select('#', ...) == 0 or torch.isTensor(gradOutput) then return output end
   return { output, ... }
end

---Has the parameters that are not tracked require a gradient, and lists them in `borrowed`.
local function differentiate(borrowed, block, input, gradOutput, toInput, parameters)
   for _, parameter in ipairs(parameters) do
      if not C.TH_requiresGrad(parameter) then
         TH.call(C.TH_requireGrad, parameter, nil)
         borrowed[#borrowed + 1] = parameter
      end
   end
   local call = lastCall[block]
   local function again(alias)
      local others = call.others
      return resultsFor(
         gradOutput,
         context.begin('functional', nil, compute, block, alias, unpack(others, 1, others.n))
      )
   end
   local function second(alias) return rerun.second(call.record, again, alias) end
   return derived.eagerly(second, block, input, gradOutput, toInput, parameters)
end

-- Compiled code would hold on to the closures, and so to the block.
jit.off(differentiate, false)

---Sets `gradInput` if `toInput`, and adds `scale` times each parameter's gradient to its target.
---@param block nn.Block
---@param input any the first argument of the forward pass, whose others count as constants
---@param gradOutput any of the first result, or a list with that of each
---@param toInput boolean
---@param targets? torch.Tensor[] in the order of the parameters
---@param scale? number
---@return any gradInput
function blocks.backward(block, input, gradOutput, toInput, targets, scale)
   if not lastCall[block] then
      TH.raise('%s: backward needs a forward pass first', torch.type(block))
   end
   passes.checkUnreplaced(block)
   engine.torch7Passes = engine.torch7Passes + 1
   if gradOutput == true then gradOutput = nil end
   local parameters, targetOf = {}, {}
   targets = targets or {}
   for i, parameter in ipairs(next(targets) and block:parameters() or {}) do
      if targets[i] and not targetOf[parameter] then
         parameters[#parameters + 1], targetOf[parameter] = parameter, targets[i]
      end
   end
   toInput = toInput and block.gradInput ~= nil
   if not toInput and #parameters == 0 then return block.gradInput end
   local borrowed = {}
   local ok, gradInput, found = pcall(
      engine.recording,
      true,
      differentiate,
      borrowed,
      block,
      input,
      gradOutput,
      toInput,
      parameters
   )
   for _, parameter in ipairs(borrowed) do
      C.TH_stopGrad(parameter)
   end
   if not ok then error(gradInput, 0) end
   for _, parameter in ipairs(parameters) do
      local gradient = assert(found)[parameter]
      if gradient then targetOf[parameter]:detach():add(scale, gradient) end
   end
   if toInput then block.gradInput = buffers.copy(block.gradInput, gradInput) end
   return block.gradInput
end

return blocks
