---TH's ops as Lua functions, for the layers: `ops.threshold(x, a, b)` is `TH_threshold(scope, x, a,
---b)`. Arguments go to C as they are, so dimensions count from 0. An absent optional tensor is
---`false`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'

local kindOf, apply = handles.kindOf, handles.apply

local PASSES = { tensor = true, number = true, boolean = true, cdata = true }

---The FFI would take nil, or any userdata, for a pointer.
local function checked(name, value)
   if not PASSES[kindOf(value)] then
      TH.raise('%s: an argument is %s', name, arguments.describe(value))
   end
   return value or nil -- which the FFI also takes for a false bool
end

---The same for all the arguments. Spelling out the usual counts lets the JIT compile the call.
local function allChecked(name, count, a, b, c, ...)
   if count == 1 then return checked(name, a) end
   if count == 2 then return checked(name, a), checked(name, b) end
   if count == 3 then return checked(name, a), checked(name, b), checked(name, c) end
   return checked(name, a), checked(name, b), checked(name, c), allChecked(name, count - 3, ...)
end

---@type table<string, fun(x: torch.Tensor, ...: any): torch.Tensor>
return setmetatable({}, {
   __index = function(ops, name)
      local op = TH.C['TH_' .. name]
      ops[name] = function(x, ...)
         return apply(op, allChecked(name, 1 + select('#', ...), arguments.tensor(x, name), ...))
      end
      return ops[name]
   end,
})
