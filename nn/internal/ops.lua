---TH's ops as Lua functions, for the layers: `ops.threshold(x, a, b)` is `TH_threshold(scope, x, a,
---b)`. Arguments go to C as they are, so dimensions count from 0. An absent optional tensor is
---`false`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local native = require 'torch.native'

local kindOf, apply = handles.kindOf, handles.apply

local PASSES = { tensor = true, number = true, boolean = true, cdata = true }

---Which arguments of an op, after its scope, are bools.
---@return table<integer, boolean>
local function boolsOf(name)
   local bools = {}
   for parameter in native.declarations:match('TH_' .. name .. '%([^,]*(,.-)%)'):gmatch('[^,]+') do
      bools[#bools + 1] = parameter:find('^%s*bool ') ~= nil
   end
   return bools
end

---The FFI would take nil, or any userdata, for a pointer; but it takes false only for a bool.
local function checked(name, isBool, value)
   if not PASSES[kindOf(value)] then
      TH.raise('%s: an argument is %s', name, arguments.describe(value))
   end
   if value or isBool then return value end
   return nil
end

---The same for the arguments from `at` on. Spelling out the usual counts lets the JIT compile it.
local function allChecked(name, bools, at, count, a, b, c, ...)
   a = checked(name, bools[at], a)
   if count == 1 then return a end
   b = checked(name, bools[at + 1], b)
   if count == 2 then return a, b end
   c = checked(name, bools[at + 2], c)
   if count == 3 then return a, b, c end
   return a, b, c, allChecked(name, bools, at + 3, count - 3, ...)
end

---@type table<string, fun(x: torch.Tensor, ...: any): torch.Tensor>
return setmetatable({}, {
   __index = function(ops, name)
      local op, bools = TH.C['TH_' .. name], boolsOf(name)
      ops[name] = function(x, ...)
         x = arguments.tensor(x, name)
         return apply(op, allChecked(name, bools, 1, 1 + select('#', ...), x, ...))
      end
      return ops[name]
   end,
})
