local markers = require 'nn.protocol.markers'

---Lets a program call a layer's pass on an object of another class, as in
---`nn.Linear.updateOutput(self, input)`.
---
---In Torch7 each layer had passes of its own. Here they are nn.Module's, which go by the object's
---`compute`. So a pass that is read from `nn.Linear`, not from a module, brings that along.

local PASSES = { updateOutput = true, updateGradInput = true, accGradParameters = true }

local function restore(module, compute, inputKind, ok, ...)
   rawset(module, 'compute', compute)
   rawset(module, 'inputKind', inputKind)
   if not ok then error((...), 0) end
   return ...
end

local function unbound(class, pass)
   return function(module, ...)
      if module.compute == class.compute or torch.isTypeOf(module, class) then
         return pass(module, ...)
      end
      local compute, inputKind = rawget(module, 'compute'), rawget(module, 'inputKind')
      rawset(module, 'compute', class.compute)
      rawset(module, 'inputKind', class.inputKind)
      return restore(module, compute, inputKind, pcall(pass, module, ...))
   end
end

---The `__index` of the constructor of `class`.
local function indexOf(class)
   local wrappers = {}
   return function(_, key)
      local member = class[key]
      if not PASSES[key] or type(member) ~= 'function' then return member end
      if not wrappers[member] then
         local wrapper = markers.isForeign(member) and member or unbound(class, member)
         markers.copy(wrapper, member)
         wrappers[member], wrappers[wrapper] = wrapper, wrapper
      end
      return wrappers[member]
   end
end

for _, constructor in pairs(nn) do
   local class = getmetatable(constructor)
   if type(class) == 'table' and class.compute then
      debug.getmetatable(constructor).__index = indexOf(class)
   end
end
