---A number that follows from sizes that vary. It computes like a Lua number, and adds the nodes for
---that to the model. It is an integer for as long as it can be.
local Value = require 'nn.onnx.export.Value'

---@class nn.onnx.Size
---@field value nn.onnx.Value a scalar
---@field source? { value: nn.onnx.Value, dim: integer } if it is just the size of a dimension
local Size = {}
Size.__index = Size

---@param value nn.onnx.Value a scalar of longs or doubles
---@return nn.onnx.Size
function Size.new(value) return setmetatable({ value = value }, Size) end

local new = Size.new

---Either a number that is known now, or such an object.
---@alias nn.onnx.Number number|nn.onnx.Size|any

---@param x nn.onnx.Value
---@param dim integer from 0
---@return nn.onnx.Number
function Size.of(x, dim)
   if x.sizes and x.sizes[dim + 1] then return x.sizes[dim + 1] end
   local size = new(x:op('Shape'):op('Gather', { x.builder:constant('int64', {}, { dim }) }))
   size.source = { value = x, dim = dim }
   return size
end

---@param x nn.onnx.Value with its `sizes`
---@return nn.onnx.Number[]
function Size.allOf(x)
   local sizes = {}
   for d = 1, x.sizes.n do
      sizes[d] = Size.of(x, d - 1)
   end
   return sizes
end

---@param x nn.onnx.Value
---@return nn.onnx.Size
function Size.count(x) return new(x:op('Size')) end

---@param number nn.onnx.Number
---@return nn.onnx.Number
function Size.floor(number)
   if type(number) == 'number' then return math.floor(number) end
   return number.value.type == 'int64' and number or new(number.value:op('Floor'):cast('int64'))
end

---@param type string
---@return nn.onnx.Value
function Size:asValue(type)
   local isRounded = self.value.type == 'double' and not Value.FLOATING[type]
   return (isRounded and self.value:op('Round') or self.value):cast(type)
end

local function isWhole(number)
   return type(number) == 'number' and number % 1 == 0
      or type(number) == 'table' and number.value.type == 'int64'
end

local NEUTRAL = { Add = 0, Sub = 0, Mul = 1, Div = 1, Pow = 1 }

for event, op in pairs { add = 'Add', sub = 'Sub', mul = 'Mul', div = 'Div', pow = 'Pow' } do
   Size['__' .. event] = function(a, b)
      if getmetatable(b) == Value then return Value['__' .. event](a, b) end
      if b == NEUTRAL[op] then return a end
      if a == NEUTRAL[op] and (op == 'Add' or op == 'Mul') then return b end
      local builder = (type(a) == 'table' and a or b).value.builder
      local staysWhole = op ~= 'Div' and op ~= 'Pow' and isWhole(a) and isWhole(b)
      local type = staysWhole and 'int64' or 'double'
      return new(builder:scalar(a, type):op(op, { builder:scalar(b, type) }))
   end
end

function Size:__unm() return 0 - self end

return Size
