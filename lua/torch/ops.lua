---`torch.ops`: the reading of Lua's arguments for each type that TH's headers declare.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local binding = require 'torch.internal.binding'
local handles = require 'torch.internal.handles'
local options = require 'torch.internal.options'
local settings = require 'torch.internal.settings'
---@class torch
local torch = require 'torch.internal.package'

local C = TH.C

local function ofKind(kind)
   return function(value, op, _, name) return options.read(op, name, kind, value) end
end

local WHOLE = options.numbers(
   'a whole number below 2^31',
   function(v) return v % 1 == 0 and math.abs(v) < 2 ^ 31 end
)

local function shape(value, op, _, name) return settings.shape(value, op, name) end

local function dimList(value, op, _, name)
   local list = shape(type(value) == 'number' and { value } or value, op, nil, name)
   for d = 0, list.dim - 1 do
      list.size[d] = arguments.dim(tonumber(list.size[d]), op)
   end
   return list
end

local function dimSet(value, op, first, name)
   if value == nil then return C.TH_ALL_DIMS end
   return arguments.dimSet(first, options.read(op, name, settings.WHOLES, value), op)
end

local function counted(convert)
   return function(value, op, _, name)
      return convert(options.read(op, name, options.whole, value), op)
   end
end

local function typeNamed(value, op, _, name)
   return options.read(op, name, options.oneOf(handles.typeNamed), value).dtype
end

---@type table<string, fun(value: any, op: string, first: any, name: string): any>
local READERS = {
   ['THTensor*'] = ofKind(options.tensor),
   double = ofKind(options.number),
   int = ofKind(WHOLE),
   int64_t = ofKind(options.whole),
   bool = ofKind(options.flag),
   THDim = counted(arguments.dim),
   THPosition = counted(arguments.position),
   THDims = dimSet,
   ['THShape*'] = shape,
   ['THDimList*'] = dimList,
   THDtype = typeNamed,
   THLossReduction = ofKind(settings.REDUCTION[1]),
}

local function length(list, op) return (select(2, arguments.tensorList(list, op))) end

---@param parameters torch.internal.Parameter[]
---@return torch.internal.Passing? passing nil for a type that Lua cannot give
local function passingOf(parameters, i)
   local parameter, following = parameters[i], parameters[i + 1]
   local function isList(each, before)
      return each and each.type == 'THTensor**' and before and before.name == 'count'
   end
   if isList(following, parameter) then return { read = length, shares = true } end
   if isList(parameter, parameters[i - 1]) then return { read = arguments.tensorList } end
   if parameter.type == 'THTensor**' or parameter.length then
      return parameter.type:find('^THTensor') and { results = parameter.length or 1 } or nil
   end
   local read, name, isOptional = READERS[parameter.type], parameter.name, parameter.isOptional
   return read
      and {
         read = function(value, op, first)
            if isOptional and not value then return nil end
            return read(value, op, first, name)
         end,
      }
end

local function bind(ops, name)
   local parameters, isInternal = binding.parametersOf(tostring(name))
   if not parameters or isInternal then return nil end
   local passings = {}
   for i = 1, #parameters do
      passings[i] = passingOf(parameters, i)
      if not passings[i] then return nil end
   end
   if parameters[1].type ~= 'THTensor*' and not passings[1].shares then return nil end
   ops[name] = binding.bind(name, passings)
   return ops[name]
end

-- Threads find an op by its name in this module. `torch.ops` stays empty, whatever has been used.
local bound = setmetatable({}, { __index = bind })

---The ops of TH, the C library, by the names in its headers: `torch.ops.softsign(x)` is
---`TH_softsign(scope, x)`. Each gives new tensors, or views, and works under autograd, in graphs
---and on every device.
---
---Arguments are in the headers' order. Dimensions and positions count from 1, or from the end if
---negative; a shape or a set of dimensions is a list; a type is the name of its class; and what is
---marked `TH_OPTIONAL` may be nil. Further results follow the first. An op that takes a structure,
---as convolution and pooling do, is reached through `nn.functional`.
---```lua
---local ops, x = torch.ops, torch.Tensor { { 1, 3 }, { 4, 2 } }
---print(ops.softsign(x[1])) --> {0.5, 0.75}
---print(ops.maxAlong(x, 2)) --> {{3}, {4}} {{2}, {1}}
---```
---@type table<string, fun(...: any): torch.Tensor, ...>
torch.ops = setmetatable({}, { __index = bound })

return bound
