local TH = require 'torch.internal.TH'
local THC = require 'cutorch.internal.THC'
local arguments = require 'torch.internal.arguments'

---Makes fields of a package read and set THC's switches, which hold for the whole process.
---@param holder table
---@param switches table<string, integer> by field
return function(holder, switches)
   local metatable = {}
   function metatable.__index(_, key)
      if switches[key] then return THC.THC_switch(switches[key]) end
   end
   function metatable.__newindex(_, key, value)
      if not switches[key] then return rawset(holder, key, value) end
      if value ~= nil and type(value) ~= 'boolean' and type(value) ~= 'number' then
         TH.raise('%s: expected true or false, got %s', key, arguments.describe(value))
      end
      TH.check(THC.THC_setSwitch(switches[key], not not value))
   end
   setmetatable(holder, metatable)
end
