---The ways to write a network down: calls, minus signs and nested tables.
local TH = require 'torch.internal.TH'
local nodes = require 'nngraph.internal.nodes'

local Module = assert(torch.getmetatable('nn.Module'))
local Criterion = assert(torch.getmetatable('nn.Criterion'))

---Whether a value is, or its plain tables hold, something that passes a test.
local function holds(value, test, depth)
   if torch.type(value) ~= 'table' then return test(value) end
   for _, item in pairs(depth < 8 and value or {}) do
      if holds(item, test, depth + 1) then return true end
   end
   return false
end

local function isNode(value) return torch.isTypeOf(value, nngraph.Node) end

---Whether a call's argument is something to compute on, rather than nodes. A block may take any
---value.
local function isData(module, value)
   if torch.isTensor(value) then return true end
   if value == nil or holds(value, isNode, 0) then return false end
   return module.takesAllArguments or holds(value, torch.isTensor, 0)
end

---@param module nn.Module
---@return nngraph.Node
local function newNode(module, ...)
   local name, count, sources = torch.type(module), select('#', ...), ...
   if count > 1 then TH.raise('%s: use {input1, input2} to pass several nodes', name) end
   if torch.type(sources) ~= 'table' then sources = { sources } end
   if count == 1 then nodes.checkList(sources, name, 'inputs') end
   local node = nngraph.Node { module = module }
   for _, source in ipairs(sources) do
      node:add(source, true)
   end
   return node
end

local runModule, runCriterion = Module.__call__, Criterion.__call__

---Calling a module on a node, a list of nodes or nothing makes a node. Calling it on tensors runs
---it.
---@param ... any
---@return any ...
function Module:__call__(...)
   if isData(self, (...)) then return runModule(self, ...) end
   return (newNode(self, ...))
end

---Calling a criterion on `{prediction, target}` nodes makes a node whose output is the loss.
---@param ... any
---@return any ...
function Criterion:__call__(...)
   if isData(self, (...)) then return runCriterion(self, ...) end
   return (newNode(nn.ModuleFromCriterion(self), ...))
end

---`-module` is `module()`: it starts a chain.
---@return nngraph.Node
function Module:__unm__() return (newNode(self)) end

---`sources - module` is `module(sources)`.
local function chain(sources, module)
   if torch.isTypeOf(module, 'nn.Criterion') then module = nn.ModuleFromCriterion(module) end
   if not torch.isTypeOf(module, 'nn.Module') then
      TH.raise('nngraph: expected a module after the minus sign, got %s', torch.type(module))
   end
   return (newNode(module, sources))
end

Module.__sub__, Criterion.__sub__ = chain, chain
torch.getmetatable('nngraph.Node').__sub__ = chain

---A node whose output has the structure of `tree`, with each node's output in its place.
---@param tree nngraph.Node|table
---@return nngraph.Node
function nngraph.nest(tree, ...)
   if select('#', ...) > 0 then TH.raise('nest: use {input1, input2} to pass several nodes') end
   if torch.isTypeOf(tree, 'nngraph.Node') then return tree end
   if torch.type(tree) ~= 'table' or table.maxn(tree) == 0 then
      TH.raise('nest: expected a node or a list that is not empty, got %s', torch.type(tree))
   end
   local branches, seen = {}, {}
   for i = 1, table.maxn(tree) do
      local branch = nngraph.nest(tree[i])
      branches[i] = seen[branch] and newNode(nn.Identity(), branch) or branch
      seen[branch] = true
   end
   return (newNode(#branches == 1 and nngraph.JustTable() or nn.Identity(), branches))
end
