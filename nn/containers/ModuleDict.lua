local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'

---Modules by name, for a block to call as it likes. `dict.name` reads one, and assigning adds or
---replaces one.
---```lua
---local heads = nn.ModuleDict { colour = nn.Linear(4, 3) }
---heads.shape = nn.Linear(4, 5)
---print(table.concat(heads:keys(), ' ')) --> colour shape
---```
---@class nn.ModuleDict: nn.Block
local ModuleDict, parent = torch.class('nn.ModuleDict', 'nn.Block')

ModuleDict.takesTables = 'modules'

---@param modules? table<string, nn.Module> which join in the order of their names
function ModuleDict:__init(modules)
   parent.__init(self)
   if modules ~= nil then self:update(modules) end
end

---Adds or replaces the modules of a table.
---@param modules table<string, nn.Module>
---@return nn.ModuleDict self
function ModuleDict:update(modules)
   if torch.type(modules) ~= 'table' then
      TH.raise('nn.ModuleDict: expected a table of modules, got %s', arguments.describe(modules))
   end
   local names = {}
   for name, module in pairs(modules) do
      if type(name) ~= 'string' or not torch.isTypeOf(module, 'nn.Module') then
         local message = 'nn.ModuleDict: expected modules by name, got %s under %s'
         TH.raise(message, arguments.describe(module), arguments.describe(name))
      elseif rawget(self, name) ~= nil then
         TH.raise('nn.ModuleDict: every module has a field %s, so a part needs another name', name)
      end
      table.insert(names, name)
   end
   table.sort(names)
   for _, name in ipairs(names) do
      self[name] = modules[name]
   end
   return self
end

---The names, in the order in which they were added.
---@return string[]
function ModuleDict:keys() return { unpack(self.moduleNames, 1, #self.modules) } end

---Iterates over the names and the modules, in that order.
---@return fun(): string?, nn.Module?
function ModuleDict:items()
   local i = 0
   return function()
      i = i + 1
      return self.moduleNames[i], self.modules[i]
   end
end

function ModuleDict:updateOutput()
   TH.raise('nn.ModuleDict has no forward pass; call its modules, by their names')
end
