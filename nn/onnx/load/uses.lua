---What follows from how a program uses its values: when each can be let go, and which of its
---constants are parameters. ONNX itself has only initializers.
local arrays = require 'nn.onnx.operators.arrays'
local handles = require 'torch.internal.handles'
local literals = require 'nn.onnx.load.literals'
local operators = require 'nn.onnx.operators'

local uses = {}

local IS_READ = { list = true, number = true, setting = true }

---Calls `visit` on each slot that a node reads, in its graphs too.
local function eachRead(node, visit)
   for _, slot in ipairs(node.inputs) do
      if slot then visit(slot) end
   end
   for _, graph in ipairs(node.graphs) do
      for _, inner in ipairs(graph.nodes) do
         eachRead(inner, visit)
      end
      for _, slot in ipairs(graph.outputs) do
         visit(slot)
      end
   end
end

---Gives each node its `frees`. A graph frees only what its own nodes have made.
---@param graph nn.onnx.Graph
function uses.planFrees(graph)
   local last = {}
   for _, node in ipairs(graph.nodes) do
      eachRead(node, function(slot) last[slot] = last[slot] and node end)
      for _, slot in ipairs(node.outputs) do
         if slot then last[slot] = node end
      end
      for _, inner in ipairs(node.graphs) do
         uses.planFrees(inner)
      end
      node.frees = {}
   end
   for _, slot in ipairs(graph.outputs) do
      last[slot] = nil
   end
   for slot, node in pairs(last) do
      table.insert(node.frees, slot)
   end
end

local function listNodes(graph, list)
   for _, node in ipairs(graph.nodes) do
      for _, inner in ipairs(node.graphs) do
         listNodes(inner, list)
      end
      table.insert(list, node)
   end
   return list
end

---The slots whose values follow from constants and shapes alone.
local function findKnown(nodes, constants)
   local known = {}
   for _, constant in ipairs(constants) do
      known[constant.slot] = true
   end
   for _, node in ipairs(nodes) do
      local isKnown = #node.graphs == 0
      for i, slot in ipairs(node.inputs) do
         local isRead = slot and operators.inputOf(node, i).kind ~= 'sizes'
         isKnown = isKnown and (not isRead or known[slot] == true)
      end
      for _, slot in ipairs(node.outputs) do
         known[slot] = isKnown
      end
   end
   return known
end

---@return table<integer, true> settings the slots that lead to numbers which an operator reads
---@return table<integer, true> statistics those that it keeps fixed
local function findFixed(nodes, known)
   local settings, statistics = {}, {}
   for n = #nodes, 1, -1 do
      local node, makesSetting = nodes[n], false
      for _, slot in ipairs(node.outputs) do
         makesSetting = makesSetting or settings[slot] and known[slot]
      end
      for i, slot in ipairs(node.inputs) do
         local kind = operators.inputOf(node, i).kind
         if IS_READ[kind] or makesSetting and kind ~= 'sizes' then
            settings[slot] = true
         elseif kind == 'fixed' or node.op == 'Identity' and statistics[node.outputs[1]] then
            statistics[slot] = true
         end
      end
   end
   return settings, statistics
end

local DECISIONS = require 'torch.internal.setOf' [[
   Clip Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mod
]]

---The scalars that a program compares with what follows from sizes; or nil if it has no such step.
---@param graph nn.onnx.Graph
---@param constants nn.onnx.Constant[]
---@return number[]?
function uses.comparedNumbers(graph, constants)
   local nodes, tensorAt, numbers = listNodes(graph, {}), {}, nil
   for _, constant in ipairs(constants) do
      tensorAt[constant.slot] = constant.tensor
   end
   local known = findKnown(nodes, constants)
   for _, node in ipairs(nodes) do
      local decides = DECISIONS[node.op] and node.outputs[1] and known[node.outputs[1]]
      for _, slot in ipairs(decides and node.inputs or {}) do
         local x = tensorAt[slot]
         numbers = numbers or {}
         numbers[#numbers + 1] = x and x:nElement() == 1 and arrays.numberOf(x) or nil
      end
   end
   return numbers
end

---Exporters keep the name of a scalar that was trained, and name any other by its op or a number.
local function isNamedAsWeight(name)
   for word in ('weight bias scale temperature alpha beta gamma'):gmatch('%a+') do
      if name:find(word .. '$') then return true end
   end
   return false
end

local function isFinite(x) return torch.ops.finiteMask(x):all() end

---Says of each constant whether it is a 'parameter', a 'buffer' or a 'literal'.
---@param graph nn.onnx.Graph
---@param constants nn.onnx.Constant[]
---@return string[]
function uses.rolesOf(graph, constants)
   local nodes, roles = listNodes(graph, {}), {}
   local settings, statistics = findFixed(nodes, findKnown(nodes, constants))
   for i, constant in ipairs(constants) do
      local x, slot = constant.tensor, constant.slot
      local isWeight = constant.isInitializer and not settings[slot] and handles.isFloating(x)
      local isScalar = arrays.rankOf(x) == 0
      if isWeight and x:nElement() > 0 and (not isScalar or isNamedAsWeight(constant.name)) then
         roles[i] = not statistics[slot] and isFinite(x) and 'parameter' or 'buffer'
      else
         roles[i] = (x:nElement() <= literals.MOST or settings[slot]) and 'literal' or 'buffer'
      end
   end
   return roles
end

return uses
