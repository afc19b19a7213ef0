---The modules that a container's constructor is given.
local parts = require 'nn.protocol.parts'

local given = {}

---For a container whose class has a constructor of its own: the modules that this has passed on.
local passedOn = setmetatable({}, { __mode = 'k' })

local function areFlagsOrNumbers(...)
   for _, value in pairs { ... } do
      if type(value) ~= 'number' and type(value) ~= 'boolean' then return false end
   end
   return true
end

---Adds them. Torch7 dropped all arguments, so its programs write `nn.ConcatTable(2)`, and its
---subclasses pass on arguments that are not for the container.
---@param container nn.Container
---@param class table the one whose constructor is running
---@param ... any
function given.add(container, class, ...)
   if areFlagsOrNumbers(...) then return end
   if container.__init == class.__init then return container:addAll(...) end
   for i = 1, select('#', ...) do
      if not parts.isModule((select(i, ...))) then return end
   end
   container:addAll(...)
   passedOn[container] = select('#', ...)
end

---Before a module is added. A subclass that adds one which it has passed on is written for Torch7,
---and does not expect the container to have taken any.
---@param container nn.Container
---@param module nn.Module
function given.beforeAdding(container, module)
   local count, modules = passedOn[container], container.modules
   for i = 1, count or 0 do
      if rawequal(modules[i], module) then
         passedOn[container] = nil
         for _ = 1, count do
            table.remove(modules, 1)
         end
         return
      end
   end
end

return given
