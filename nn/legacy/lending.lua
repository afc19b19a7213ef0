local markers = require 'nn.protocol.markers'

---Lets a program call a layer's pass on an object of another class, as in
---`nn.Linear.updateOutput(self, input)`.
---
---In Torch7 each layer had passes of its own. Here they are nn.Module's, which go by the object's
---`compute`. So a pass that is read from `nn.Linear`, not from a module, brings that along.

local PASSES = { updateOutput = true, updateGradInput = true, accGradParameters = true }

local function giveBack(module, compute, inputKind, ok, ...)
   rawset(module, 'compute', compute)
   rawset(module, 'inputKind', inputKind)
   if not ok then error((...), 0) end
   return ...
end

local function lent(class, pass)
   return function(module, ...)
      if module.compute == class.compute or torch.isTypeOf(module, class) then
         return pass(module, ...)
      end
      local compute, inputKind = rawget(module, 'compute'), rawget(module, 'inputKind')
      rawset(module, 'compute', class.compute)
      rawset(module, 'inputKind', class.inputKind)
      return giveBack(module, compute, inputKind, pcall(pass, module, ...))
   end
end

---The `__index` of the constructor of `class`.
local function lender(class)
   local loans = {}
   return function(_, key)
      local member = class[key]
      if not PASSES[key] or type(member) ~= 'function' then return member end
      if not loans[member] then
         local loan = markers.isForeign(member) and member or lent(class, member)
         markers.copy(loan, member)
         loans[member], loans[loan] = loan, loan
      end
      return loans[member]
   end
end

for _, constructor in pairs(nn) do
   local class = getmetatable(constructor)
   if type(class) == 'table' and class.compute then
      debug.getmetatable(constructor).__index = lender(class)
   end
end
