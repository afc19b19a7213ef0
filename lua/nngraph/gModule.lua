local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local nodes = require 'nngraph.internal.nodes'
local passes = require 'nn.protocol.passes'
local schedule = require 'nngraph.internal.schedule'
local snapshot = require 'torch.internal.snapshot'
local tracking = require 'nn.protocol.tracking'
local tree = require 'torch.internal.tree'

---A network made of nodes. With several inputs it takes a table, and with several outputs gives
---one.
---@class nn.gModule: nn.Container
---@field name? string what `tostring`, errors and images call it
---@field fg graph.Graph the edges that values follow
---@field bg graph.Graph the edges that gradients follow
---@field forwardnodes nngraph.Node[] the nodes of `fg`, in the order in which they run
---@field backwardnodes nngraph.Node[] likewise for `bg`
---@field innode nngraph.Node feeds the inputs
---@field outnode nngraph.Node gathers the outputs
---@field nInputs integer
local gModule, parent = torch.class('nn.gModule', 'nn.Container')

gModule.takesTables, gModule.hasNoSettings = 'inputs outputs', true

---The fields in which a node keeps what the passes computed.
local STATE = { 'input', 'gradOutput', 'gradOutputBuffer' }

-- Building

---Checks that the nodes between `inputs` and `outputs` have no loose end.
local function checkConnections(inputs, outputs)
   local start, isInput, used, order = graph.Node(), {}, {}, {}
   start:add(outputs)
   start:dfs(function(node)
      if node == start then return end
      used[node.data], order[#order + 1] = true, node
   end)
   for i, node in ipairs(inputs) do
      local problem = isInput[node] and 'is listed twice'
         or #node.children > 0 and 'has inputs of its own, or belongs to another gModule'
         or not used[node.data] and 'is unused'
      if problem then
         TH.raise('nn.gModule: inputs[%d], the %s, %s', i, nodes.describe(node.data), problem)
      end
      isInput[node] = true
   end
   for _, node in ipairs(order) do
      local data = node.data
      -- The nnop package's parameters are nodes that make a value from nothing.
      if
         #node.children == 0
         and not isInput[node]
         and torch.type(data.module) ~= 'nnop.Parameters'
      then
         TH.raise('nn.gModule: the %s is not among the inputs', nodes.describe(data))
      end
      for consumer in pairs(data.reverseMap) do
         if not used[consumer] then
            local part = consumer.selectindex
            TH.raise(
               'nn.gModule: node declared on %s does not connect to gmodule output (%s)',
               consumer.annotations._debugLabel,
               part and ('part %d of a split is unused'):format(part) or torch.type(consumer.module)
            )
         end
      end
   end
end

---The modules of the nodes, in the order in which they run, which is that of the parameters too.
---@param self nn.gModule
local function listModules(self)
   self.modules = {}
   for _, node in ipairs(self.forwardnodes) do
      self.modules[#self.modules + 1] = node.data.module
   end
end

---@param inputs nngraph.Node[]
---@param outputs nngraph.Node[]
function gModule:__init(inputs, outputs)
   parent.__init(self)
   nodes.checkList(inputs, 'nn.gModule', 'inputs')
   nodes.checkList(outputs, 'nn.gModule', 'outputs')
   checkConnections(inputs, outputs)

   local entry, exit = nngraph.Node { input = {} }, nngraph.Node { input = {} }
   for _, node in ipairs(outputs) do
      exit:add(node, true)
   end
   for i, feed in ipairs(#inputs == 1 and { entry } or { entry:split(#inputs) }) do
      inputs[i]:add(feed, true)
   end

   self.bg = exit:graph()
   local fg, twins = self.bg:reverse()
   self.fg, self.outnode = fg, exit
   self.innode = twins[entry] --[[@as nngraph.Node]]
   self.forwardnodes, self.backwardnodes = fg:topsort(), (self.bg:topsort())
   self.nInputs, self.verbose = #inputs, false
   for _, node in ipairs(self.forwardnodes) do
      node.data.forwardNodeId = node.id
   end
   listModules(self)
end

---Reads a network, and gives one from an old file the fields that it lacks.
---@param file torch.File
function gModule:read(file)
   parent.read(self, file)
   if not self.modules then listModules(self) end
   self.nInputs = self.nInputs or #self.innode.children
   for _, node in ipairs(self.forwardnodes) do
      node.data.annotations = node.data.annotations or {}
   end
end

-- The passes

---@param self nn.gModule
---@param earlier? torch.internal.Snapshot gets the nodes as they were
local function forgetValues(self, earlier)
   for _, node in ipairs(self.forwardnodes) do
      if earlier then earlier[node.data] = snapshot.fieldsOf(node.data) end
      for _, key in ipairs(STATE) do
         node.data[key] = nil
      end
   end
end

---@param self nn.gModule
---@param count integer
---@param name string
local function checkCount(self, value, count, name)
   if not value or count > 1 and (type(value) ~= 'table' or #value ~= count) then
      local expected = count > 1 and ('a table of %d %ss'):format(count, name) or 'one ' .. name
      TH.raise('%s: expected %s, got %s', tostring(self), expected, tree.describe(value))
   end
end

---A forward pass that calls some other method of each module, or `method(module, input)`.
---@param method string|fun(module: nn.Module, input: any): any
---@param input any
---@return any output
function gModule:runForwardFunction(method, input)
   checkCount(self, input, self.nInputs, 'input')
   local isFunctional, earlier = passes.isFunctional(input), passes.isUndone() and {} or nil
   -- The lists of an earlier pass may be results that a caller still has.
   if isFunctional and self.innode.data.input then forgetValues(self, earlier) end
   local ok, output = pcall(schedule.forward, self, input, method)
   -- Holding the values would keep autograd from freeing them as it goes.
   if isFunctional or ok and passes.isFunctional(output) then forgetValues(self) end
   if earlier then snapshot.exchange(earlier) end
   if not ok then error(output, 0) end
   return passes.publish(self, output)
end

function gModule:updateOutput(input) return self:runForwardFunction('updateOutput', input) end

---@param self nn.gModule
---@param scale? number
local function backward(self, gradOutput, scale)
   local input = self.innode.data.input
   if not input or input[1] == nil then
      TH.raise(
         '%s: backward needs a forward pass first, and one that autograd does not track',
         tostring(self)
      )
   end
   passes.checkUnreplaced(self)
   checkCount(self, gradOutput, #self.outnode.children, 'gradOutput')
   self.gradInput = passes.offTape(schedule.backward, self, gradOutput, scale)
   return self.gradInput
end

---@param self nn.gModule
local function accumulate(self, method, factor)
   local gradOutput = self.outnode.data.gradOutput
   if not gradOutput or gradOutput[1] == nil then
      TH.raise('%s: %s needs updateGradInput first', tostring(self), method)
   end
   passes.offTape(schedule.accumulate, self, method, factor)
end

function gModule:updateGradInput(_, gradOutput) return backward(self, gradOutput) end

function gModule:accGradParameters(_, _, scale)
   scale = arguments.number(scale or 1, 'scale')
   accumulate(self, 'accGradParameters', scale)
end

function gModule:accUpdateGradParameters(_, _, rate)
   accumulate(self, 'accUpdateGradParameters', rate)
end

local ownGradInput, ownGradParameters = gModule.updateGradInput, gModule.accGradParameters

---Does both halves in one sweep, unless a program has overridden either.
function gModule:backward(input, gradOutput, scale)
   if self.updateGradInput ~= ownGradInput or self.accGradParameters ~= ownGradParameters then
      return parent.backward(self, input, gradOutput, scale)
   end
   return backward(self, gradOutput, arguments.number(scale or 1, 'scale'))
end

-- As a container

---@param name string
---@param cache? table
---@return nn.gModule self
---@overload fun(self: nn.gModule): string
function gModule:type(name, cache)
   if not name then return self._type end
   cache = cache or {}
   parent.type(self, name, cache)
   for _, node in ipairs(self.forwardnodes) do
      for _, key in ipairs(STATE) do
         node.data[key] = nn.utils.recursiveType(node.data[key], name, cache)
      end
   end
   return self
end

---@return nn.gModule self
function gModule:clearState()
   forgetValues(self)
   parent.clearState(self)
   return self
end

---@param substitute fun(module: nn.Module): nn.Module
---@return nn.Module
function gModule:replace(substitute)
   local replacement = substitute(self)
   for _, node in ipairs(self.forwardnodes) do
      local data = node.data
      data.module = data.module and data.module:replace(substitute)
      if data.module then tracking.admit(self, data.module) end
   end
   listModules(self)
   return replacement
end

---The tables whose field `module` the passes read, for nn.Graph to watch.
---@return nngraph.Data[]
---@private
function gModule:sitesOfParts()
   local sites = {}
   for i, node in ipairs(self.forwardnodes) do
      sites[i] = node.data
   end
   return sites
end

---Calls `visit` on each module and its counterpart in a network of the same shape.
---@param other nn.gModule
---@param visit fun(own: nn.Module, theirs: nn.Module)
function gModule:map(other, visit)
   if not torch.isTypeOf(other, 'nn.gModule') or #other.forwardnodes ~= #self.forwardnodes then
      TH.raise(
         '%s: expected a gModule of the same shape, got %s',
         tostring(self),
         torch.type(other)
      )
   end
   for i, node in ipairs(self.forwardnodes) do
      if node.data.module then visit(node.data.module, other.forwardnodes[i].data.module) end
   end
end

function gModule:__tostring__() return self.name or torch.type(self) end
