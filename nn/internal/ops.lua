---TH's ops as Lua functions, for the layers: `ops.threshold(x, a, b)` is `TH_threshold(scope, x, a,
---b)`. Arguments go to C as they are, so dimensions count from 0. An absent optional tensor is
---`false`.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local native = require 'torch.native'

local kindOf, apply = handles.kindOf, handles.apply

local PASSES = { number = true, boolean = true, cdata = true }

---The pointers that may be NULL, by a part of the op's name.
local OPTIONAL = {
   [''] = ' bias indices ',
   Norm = ' weight residual mean variance statistics ',
   Loss = ' weights ',
   CrossEntropy = ' weights ',
   ttention = ' mask logSumExp ',
}

---@class nn.internal.OpParameter
---@field isTensor boolean
---@field isBool boolean
---@field isOptional boolean

local function isOptional(op, parameter)
   for part, names in pairs(OPTIONAL) do
      if op:find(part, 1, true) and names:find(' ' .. parameter .. ' ', 1, true) then
         return true
      end
   end
   return false
end

---What an op takes after its scope.
---@return nn.internal.OpParameter[]
local function parametersOf(op)
   local parameters = {}
   for text in native.declarations:match('TH_' .. op .. '%([^,]*(,.-)%)'):gmatch('[^,]+') do
      parameters[#parameters + 1] = {
         isTensor = text:find('THTensor %*%a') ~= nil,
         isBool = text:find('^%s*bool ') ~= nil,
         isOptional = isOptional(op, text:match('([%w_]+)[^%w_]*$')),
      }
   end
   return parameters
end

---The FFI would take nil, or any userdata, for a pointer; but it takes false only for a bool.
---@param parameter nn.internal.OpParameter
local function checked(name, parameter, value)
   local kind = kindOf(value)
   if kind == 'tensor' and parameter.isTensor or PASSES[kind] and (value or parameter.isBool) then
      return value
   elseif value ~= false or not parameter.isOptional then
      TH.raise('%s: an argument is %s', name, arguments.describe(value))
   end
   return nil
end

---The same for the arguments from `at` on. Spelling out the usual counts lets the JIT compile it.
local function allChecked(name, parameters, at, count, a, b, c, ...)
   a = checked(name, parameters[at], a)
   if count == 1 then return a end
   b = checked(name, parameters[at + 1], b)
   if count == 2 then return a, b end
   c = checked(name, parameters[at + 2], c)
   if count == 3 then return a, b, c end
   return a, b, c, allChecked(name, parameters, at + 3, count - 3, ...)
end

---@type table<string, fun(x: torch.Tensor, ...: any): torch.Tensor>
return setmetatable({}, {
   __index = function(ops, name)
      local op, parameters = TH.C['TH_' .. name], parametersOf(name)
      ops[name] = function(x, ...)
         x = arguments.tensor(x, name)
         return apply(op, allChecked(name, parameters, 1, 1 + select('#', ...), x, ...))
      end
      return ops[name]
   end,
})
