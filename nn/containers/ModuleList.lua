local TH = require 'torch.internal.TH'
local errors = require 'nn.containers.internal.errors'
local parts = require 'nn.protocol.parts'

---A list of modules, for a block to call as it likes. `list[i]`, `#list` and `ipairs` work on it.
---```lua
---local list = nn.ModuleList { nn.Linear(4, 4), nn.Linear(4, 2) }
---print(#list, list[2].weight:size()) --> 2 {2, 4}
---```
---@class nn.ModuleList: nn.Container
---@field [integer] nn.Module
local ModuleList, parent = torch.class('nn.ModuleList', 'nn.Container')

ModuleList.isModern, ModuleList.takesTables, ModuleList.needsModule = true, '...', true

---@param ... nn.Module|nn.Module[] the modules, or a list of them
function ModuleList:__init(...)
   parent.__init(self)
   self.modules = self -- so that the two can never disagree
   self:addAll(...)
end

---Adds a module at the end.
---@param module nn.Module
---@return nn.ModuleList self
function ModuleList:append(module)
   return self:add(module) --[[@as nn.ModuleList]]
end

---Adds the modules of a list at the end.
---@param modules nn.Module[]
---@return nn.ModuleList self
function ModuleList:extend(modules)
   if torch.isTypeOf(modules, 'nn.ModuleList') then modules = { unpack(modules) } end
   return self:addAll(modules) --[[@as nn.ModuleList]]
end

---Puts a module at a position.
---@param index integer
---@param module nn.Module
---@return nn.ModuleList self
function ModuleList:insert(index, module)
   errors.checkIndex(index, #self + 1, 'insert')
   table.insert(self, index, table.remove(self:add(module)))
   return self
end

function ModuleList:updateOutput()
   TH.raise('nn.ModuleList has no forward pass; call its modules, or use an nn.Sequential')
end

function ModuleList:__tostring__() return parts.describe(self) end
