---TH's ops for the built-in layers, which work out dimensions and shapes in TH's own terms:
---`ops.threshold(x, a, b)` is `TH_threshold(scope, x, a, b)`. Arguments go to C as they are, so
---dimensions count from 0. `torch.ops` is the same binding with Lua's conventions.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local binding = require 'torch.internal.binding'
local kindOf = require('torch.internal.handles').kindOf

local PASSES = { number = true, boolean = true, cdata = true }

---The FFI would take nil, or any userdata, for a pointer; but it takes false only for a bool.
---@param parameter torch.internal.Parameter
---@return torch.internal.ArgumentReader
local function checker(parameter)
   local isTensor = parameter.type == 'THTensor*' and not parameter.length
   local isBool, isOptional = parameter.type == 'bool', parameter.isOptional
   return function(value, op)
      local kind = kindOf(value)
      if isTensor and kind == 'tensor' then return value end
      if not value and isOptional then return nil end
      if not isTensor and PASSES[kind] and (value or isBool) then return value end
      if isTensor then arguments.tensor(value, op) end
      TH.raise('%s: an argument is %s', op, arguments.describe(value))
   end
end

---@type table<string, fun(x: torch.Tensor, ...: any): torch.Tensor>
return setmetatable({}, {
   __index = function(ops, name)
      local passings = {}
      for i, parameter in ipairs(binding.parametersOf(name) or TH.raise('TH has no op %s', name)) do
         passings[i] = { read = checker(parameter) }
      end
      ops[name] = binding.bind(name, passings)
      return ops[name]
   end,
})
