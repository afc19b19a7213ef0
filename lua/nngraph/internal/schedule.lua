---A gModule's passes. Its nodes are compiled once into flat lists of steps, each of which knows the
---slots that its results go to, so that a pass searches nothing and makes no table.
---
---The values themselves stay in the nodes' `input` and `gradOutput`, where programs look for them.
local TH = require 'torch.internal.TH'
local buffers = require 'nn.protocol.buffers'
local dispatch = require 'nn.protocol.dispatch'
local markers = require 'nn.protocol.markers'
local nodes = require 'nngraph.internal.nodes'
local precision = require 'nn.protocol.precision'
local tree = require 'torch.internal.tree'

local isNothing, sum = buffers.isNothing, buffers.sum

local schedule = {}

---Set by `nngraph.setDebug`. Returns the path of an image.
---@type (fun(net: nn.gModule, culprit: nngraph.Data): string)?
schedule.drawFailure = nil

---@class nngraph.Step
---@field data nngraph.Data
---@field place integer in the forward pass
---@field takesList boolean whether it has several inputs
---@field sources nngraph.Data[]
---@field gradSlots integer[] for each source, the place in its `gradOutput` that this step fills
---@field consumers nngraph.Data[]
---@field inputSlots integer[] for each consumer, the place in its `input` that this step fills

---@class nngraph.Plan
---@field forward nngraph.Step[]
---@field backward nngraph.Step[]
---@field current? nngraph.Step the step that is running, for error messages

---@param net nn.gModule
---@return nngraph.Plan
local function compile(net)
   local plan, steps = { forward = {}, backward = {} }, {}
   for i, node in ipairs(net.forwardnodes) do
      local data = node.data
      steps[data] =
         { data = data, sources = data.mapindex, gradSlots = {}, consumers = {}, inputSlots = {} }
      steps[data].takesList = (node == net.innode and net.nInputs or #data.mapindex) > 1
      plan.forward[i], steps[data].place = steps[data], i
   end
   for i, node in ipairs(net.backwardnodes) do
      local step = steps[node.data]
      for slot, source in ipairs(step.sources) do
         table.insert(steps[source].consumers, step.data)
         table.insert(steps[source].inputSlots, slot)
         step.gradSlots[slot] = #steps[source].consumers
      end
      plan.backward[i] = step
   end
   return plan
end

---Kept apart from the networks, so that files and clones hold only Torch7's fields.
---@type table<nn.gModule, nngraph.Plan>
local plans = setmetatable({}, { __mode = 'k' })

---What a step's module takes: one source's output as it is, or those of several in a table.
---@param step nngraph.Step
local function inputOf(step)
   local input = step.data.input
   if input and not step.takesList then return input[1] end
   return input
end

---Calls `sweep(plan, net, ...)`. An error is raised again, saying at which node and on what input.
local function run(sweep, net, ...)
   local plan = plans[net]
   if not plan then
      plan = compile(net)
      plans[net] = plan
   end
   local ok, result = pcall(sweep, plan, net, ...)
   if ok then return result end
   local step = plan.current
   if type(result) ~= 'string' or not step then error(result, 0) end
   local message = ('%s\n   in %s of %s, whose input is %s'):format(
      result,
      nodes.describe(step.data),
      tostring(net),
      tree.describe(inputOf(step))
   )
   if schedule.drawFailure then
      local drawn, path = pcall(schedule.drawFailure, net, step.data)
      message = message .. (drawn and '\n   see ' or '\n   ') .. tostring(path)
   end
   error(message, 0)
end

---The list in a field of `holder`, made if need be.
local function listIn(holder, key)
   local list = holder[key]
   if not list then
      list = {}
      holder[key] = list
   end
   return list
end

---Drops what a program has appended to a list that it was given as a result.
local function trim(list, length)
   for i = #list, length + 1, -1 do
      list[i] = nil
   end
end

-- Forward

---@param step nngraph.Step
---@param method string|fun(module: nn.Module, input: any): any
local function outputOf(net, step, method)
   local data, value = step.data, inputOf(step)
   local module, parts = data.module, data.nSplitOutputs
   if data.selectindex then return value[data.selectindex] end
   if module and method == 'updateOutput' then
      value = dispatch.forwardPart(net, step.place, module, value)
   elseif module and type(method) == 'string' then
      value = module[method](module, value)
   elseif module then
      value = method(module, value)
   end
   if parts and (type(value) ~= 'table' or #value ~= parts) then
      TH.raise('split(%d) cannot split %s', parts, tree.describe(value))
   end
   return value
end

---Readies the lists at the two ends of the network.
---@param net nn.gModule
local function feed(net, input)
   local inputs, exit = listIn(net.innode.data, 'input'), net.outnode.data
   for i = 1, net.nInputs do
      inputs[i] = net.nInputs == 1 and input or input[i]
   end
   -- A network may be fed its own last output, which must then outlast this pass.
   if rawequal(exit.input, input) then exit.input = nil end
   trim(listIn(exit, 'input'), #exit.mapindex)
end

---@param plan nngraph.Plan
---@param net nn.gModule
local function forward(plan, net, input, method)
   local steps, output = plan.forward, nil
   feed(net, input)
   for i = 1, #steps do
      local step = steps[i]
      plan.current = step
      output = outputOf(net, step, method)
      local consumers, slots = step.consumers, step.inputSlots
      for k = 1, #slots do
         listIn(consumers[k], 'input')[slots[k]] = output
      end
   end
   return output
end

---Feeds `input` through the network, calling `method` of each module, or `method(module, input)`.
---@param net nn.gModule
---@param input any
---@param method string|fun(module: nn.Module, input: any): any
---@return any output
function schedule.forward(net, input, method) return run(forward, net, input, method) end

-- Backward

---Whether a step's gradient is a sum. The parts of a split fill one table between them instead.
---@param step nngraph.Step
local function isSummed(step) return #step.consumers > 1 and not step.consumers[1].selectindex end

---@param step nngraph.Step
local function gradOutputOf(step)
   if isSummed(step) then return step.data.gradOutputBuffer end
   return listIn(step.data, 'gradOutput')[1]
end

---@param step nngraph.Step
local function addUp(step)
   local data = step.data
   local terms = listIn(data, 'gradOutput')
   local total = sum(data.gradOutputBuffer, terms[1], terms[2])
   for i = 3, #step.consumers do
      total = sum(total, total, terms[i])
   end
   data.gradOutputBuffer = not isNothing(total) and total or nil
end

---@param module nn.Module
---@param scale? number if given, the parameters' gradients are wanted too
local function differentiate(module, input, gradOutput, scale)
   if not scale then return module:updateGradInput(input, gradOutput) end
   -- Derived passes share their work. Written ones are called by halves, as Torch7's graphs did.
   if markers.isDerived(module) and not markers.isOpaque(module, nn.Module) then
      return module:backward(input, gradOutput, scale)
   end
   local gradInput = module:updateGradInput(input, gradOutput)
   module:accGradParameters(input, gradOutput, scale)
   return gradInput
end

---Hands a step's gradient to its sources. It is nil where a program has set a `gradInput` to that.
---@param step nngraph.Step
local function handBack(step, gradient)
   local sources, slots, part = step.sources, step.gradSlots, step.data.selectindex
   if part then
      local parts = listIn(listIn(sources[1], 'gradOutput'), 1)
      trim(parts, sources[1].nSplitOutputs or #parts)
      parts[part] = gradient
   elseif #slots == 1 then
      listIn(sources[1], 'gradOutput')[slots[1]] = gradient
   else
      for k = 1, #slots do
         listIn(sources[k], 'gradOutput')[slots[k]] = gradient and gradient[k]
      end
   end
end

---@param plan nngraph.Plan
---@param net nn.gModule
local function backward(plan, net, gradOutput, scale)
   local steps = plan.backward
   listIn(net.outnode.data, 'gradOutput')[1] = gradOutput
   for i = 1, #steps do
      local step = steps[i]
      plan.current = step
      if isSummed(step) then addUp(step) end
      local module, gradient = step.data.module, gradOutputOf(step)
      if module and gradient then
         module = dispatch.partThatRan(net, step.place, module)
         gradient = precision.passBack(differentiate, module, inputOf(step), gradient, scale)
      end
      handBack(step, gradient)
   end
   return net.innode.data.gradOutput[1]
end

---Feeds `gradOutput` back through the network, at the inputs of the last forward pass.
---@param net nn.gModule
---@param gradOutput any
---@param scale? number if given, the parameters' gradients are accumulated too
---@return any gradInput
function schedule.backward(net, gradOutput, scale) return run(backward, net, gradOutput, scale) end

---@param plan nngraph.Plan
local function accumulate(plan, net, method, factor)
   for _, step in ipairs(plan.backward) do
      plan.current = step
      local module, gradient = step.data.module, gradOutputOf(step)
      if module and gradient then
         module = dispatch.partThatRan(net, step.place, module)
         precision.passBack(module[method], module, inputOf(step), gradient, factor)
      end
   end
end

---Calls `method` of each module, with its input and gradient from the last passes.
---@param net nn.gModule
---@param method 'accGradParameters'|'accUpdateGradParameters'
---@param factor number
function schedule.accumulate(net, method, factor) run(accumulate, net, method, factor) end

return schedule
