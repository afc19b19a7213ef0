---Functions that see, and may replace, the results of a module's forward pass.
---
---They are held by the metatable of the field `forwardHooks`. So they live as long as the module, a
---graph notices a change, and no file gets them.
local context = require 'nn.protocol.context'
local handles = require 'torch.internal.handles'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'

local hooks = {}

---@class nn.protocol.Hook
---@field f function
---@field isEarly? boolean whether it runs before the pass, outside any capture, with just the
---module

---@param module table
---@return nn.protocol.Hook[] list which must not be changed
function hooks.of(module)
   local keeper = getmetatable(rawget(module, 'forwardHooks'))
   return keeper and keeper.list or {}
end

---@param module table
---@param list nn.protocol.Hook[]
function hooks.set(module, list)
   rawset(module, 'forwardHooks', list[1] and setmetatable({}, { list = list }) or nil)
end

---@class nn.HookHandle
---@field package module nn.Module
---@field package hook nn.protocol.Hook
local Handle = {}
Handle.__index = Handle

---Removes the hook. Doing so again does nothing.
function Handle:remove()
   local others = {}
   for _, hook in ipairs(hooks.of(self.module)) do
      if hook ~= self.hook then table.insert(others, hook) end
   end
   hooks.set(self.module, others)
end

---@param module nn.Module
---@param f function
---@param isEarly? boolean
---@return nn.HookHandle
function hooks.add(module, f, isEarly)
   local list, hook = { unpack(hooks.of(module)) }, { f = f, isEarly = isEarly }
   table.insert(list, hook)
   hooks.set(module, list)
   return setmetatable({ module = module, hook = hook }, Handle)
end

local function clone(x) return x:clone() end

local function versionsIn(value)
   local total = 0
   tree.map(value, function(x) total = total + (handles.versionOf(x) or 0) end)
   return total
end

---@return table results
---@return boolean isChanged whether a hook has replaced them, or written to them
local function callAll(list, module, input, results)
   local isChanged = false
   for _, hook in ipairs(list) do
      local before = versionsIn(results)
      local returned = table.pack(hook.f(module, input, unpack(results, 1, results.n)))
      isChanged = isChanged or versionsIn(results) ~= before
      if returned[1] ~= nil then
         for i = 1, math.max(returned.n, results.n) do
            isChanged = isChanged or not rawequal(returned[i], results[i])
         end
         results = returned
      end
   end
   return results, isChanged
end

---Calls `forward(module, ...)`, and then the hooks. In Torch7's passes they get copies, which no
---later call overwrites.
---@param forward function
---@param module nn.Module
---@param ... any
---@return any ...
function hooks.around(forward, module, ...)
   local list = {}
   for _, hook in ipairs(hooks.of(module)) do
      if hook.isEarly then
         passes.eagerly(hook.f, module)
      else
         table.insert(list, hook)
      end
   end
   if not list[1] then return forward(module, ...) end
   local input = select('#', ...) > 1 and { ... } or ...
   if context.mode == 'functional' then
      local results = callAll(list, module, input, table.pack(forward(module, ...)))
      return unpack(results, 1, results.n)
   end
   input = tree.map(input, clone)
   local own = table.pack(forward(module, ...))
   local copies = tree.map(own, clone)
   local results, isChanged = context.begin('program', nil, callAll, list, module, input, copies)
   if not isChanged then return unpack(own, 1, own.n) end
   passes.noteReplaced(module)
   return unpack(results, 1, results.n)
end

return hooks
