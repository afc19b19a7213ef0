local TH = require 'torch.internal.TH'
local branches = require 'nn.containers.internal.branches'
local lists = require 'nn.layers.internal.lists'
local passes = require 'nn.protocol.passes'

---Applies one module to each item of a list, through as many clones of it as that takes.
---@class nn.MapTable: nn.Container
---@field module? nn.Module
local MapTable, parent = torch.class('nn.MapTable', 'nn.Container')

MapTable.takesTables = 'shared'

---@param module? nn.Module
---@param shared? boolean|string[] whether the clones share its parameters and their gradients, as
---they do by default; or the names of the fields that they share
function MapTable:__init(module, shared)
   parent.__init(self)
   self.shared = shared == nil or shared
   self.sharedparams = { 'weight', 'bias', 'gradWeight', 'gradBias' }
   self.output, self.gradInput = {}, {}
   if module ~= nil then self:add(module) end
end

---Sets the module, of which there is only one.
---@param module nn.Module
---@return nn.MapTable self
function MapTable:add(module)
   if self.module then TH.raise('nn.MapTable: it already has its one module') end
   parent.add(self, module)
   self.module = module
   return self
end

local function cloneModule(self)
   local names = type(self.shared) == 'table' and self.shared or self.shared and self.sharedparams
   local clone = self.module:clone(unpack(names or {}))
   local parameters, grads = self.module:parameters()
   local own, ownGrads = clone:parameters()
   for i, parameter in ipairs(parameters or {}) do
      local grad = ownGrads and ownGrads[i]
      -- Parameters may have other names than the usual ones.
      if self.shared == true then torch.noGrad(own[i].set, own[i], parameter) end
      if self.shared == true and grad and grads then grad:set(grads[i]) end
   end
   return clone
end

local function extend(self, count)
   if not self.module then TH.raise('nn.MapTable: add a module first') end
   self.modules[1] = self.module
   for i = #self.modules + 1, count do
      self.modules[i] = passes.eagerly(cloneModule, self)
   end
   return count
end

local MOST_CLONES = 1e6

---Makes or drops clones until there are `count` modules.
---@param count integer
function MapTable:resize(count)
   if type(count) ~= 'number' or not (count >= 0 and count <= MOST_CLONES) then
      TH.raise('resize: nn.MapTable holds 0 to %d modules, not %s', MOST_CLONES, tostring(count))
   end
   for i = #self.modules, extend(self, count) + 1, -1 do
      self.modules[i] = nil
   end
end

branches.define(MapTable, {
   count = function(self, input) return extend(self, #lists.table(self, input)) end,
   input = branches.itemOf,
   gradOutputs = branches.listedGradients,
   gather = branches.list,
})

-- Shared parameters must be visited once, not once for each clone.
for _, method in ipairs { 'zeroGradParameters', 'updateParameters' } do
   MapTable[method] = function(self, ...)
      if not (self.shared and self.module) then return parent[method](self, ...) end
      self.module[method](self.module, ...)
   end
end

---Drops the clones too, unless they have parameters of their own.
---@return nn.Container self
function MapTable:clearState()
   if self.shared and self.module then self:resize(1) end
   return parent.clearState(self)
end

function MapTable:__tostring__()
   if not self.module then return torch.type(self) .. ' { }' end
   local text = tostring(self.module):gsub('\n', '\n        ')
   return ('%s {\n  %s\n}'):format(torch.type(self), text)
end
