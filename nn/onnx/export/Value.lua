---A tensor of the model that is being written. Its methods and operators add nodes, and take
---numbers where they take values.
local setOf = require 'torch.internal.setOf'

---@class nn.onnx.Value
---@field builder nn.onnx.Builder
---@field type string the name of its element type
---@field name? string given when the model is complete
---@field node? table what computes it
---@field tensor? torch.Tensor its elements, if it is an initializer
---@field sizes? { n: integer, [integer]: integer? } where the IR says them; nil for one that varies
---@field castFrom? nn.onnx.Value what it is an exact conversion of
---@field [string] any
---@operator add(any): nn.onnx.Value
---@operator sub(any): nn.onnx.Value
---@operator mul(any): nn.onnx.Value
---@operator div(any): nn.onnx.Value
---@operator pow(any): nn.onnx.Value
---@operator unm: nn.onnx.Value
local Value = {}
Value.__index = Value

Value.FLOATING = setOf 'float double float16 bfloat16'

---The conversions that lose nothing, from each type.
local WIDER = {
   bool = setOf 'uint8 int32 int64 float16 float double',
   uint8 = setOf 'int32 int64',
   int8 = setOf 'int32 int64',
   int16 = setOf 'int32 int64',
   int32 = setOf 'int64 double',
   float16 = setOf 'float double',
   bfloat16 = setOf 'float double',
   float = setOf 'double',
}

---A node that takes this value first.
---@param op string
---@param others? (nn.onnx.Value|false)[] its further inputs
---@param attributes? table
---@return nn.onnx.Value ...
function Value:op(op, others, attributes)
   return self.builder:node(op, { self, unpack(others or {}) }, attributes)
end

---@param type string
---@return nn.onnx.Value
function Value:cast(type)
   if type == self.type then return self end
   if self.castFrom then return self.castFrom:cast(type) end
   local converted = self.builder:cast(self, type)
   if (WIDER[self.type] or {})[type] then converted.castFrom = self end
   return converted
end

---@return boolean
function Value:isFloating() return Value.FLOATING[self.type] == true end

---A value or a number, as an operand beside this one.
---@param other any
---@return nn.onnx.Value
function Value:beside(other)
   return getmetatable(other) == Value and other or self.builder:scalar(other, self.type)
end

---@param op string
---@param neutral? number an operand that changes nothing
local function binary(op, neutral)
   return function(a, b)
      if b == neutral then return a end
      if a == neutral and (op == 'Add' or op == 'Mul') then return b end
      local value = getmetatable(a) == Value and a or b
      return (value:beside(a):op(op, { value:beside(b) }))
   end
end

Value.__add, Value.__sub = binary('Add', 0), binary('Sub', 0)
Value.__mul, Value.__div, Value.__pow = binary('Mul', 1), binary('Div', 1), binary('Pow', 1)
Value.lt, Value.le, Value.eq = binary 'Less', binary 'LessOrEqual', binary 'Equal'
Value.gt, Value.ge = binary 'Greater', binary 'GreaterOrEqual'
Value.both, Value.either = binary 'And', binary 'Or'

---ONNX Runtime's own operator goes wrong for longs past 2^31.
local function extreme(op, isBeyond)
   return function(x, other)
      if x.type == 'int64' then return isBeyond(x, other):choose(x, other) end
      return (x:op(op, { x:beside(other) }))
   end
end

Value.max, Value.min = extreme('Max', Value.gt), extreme('Min', Value.lt)

function Value:__unm() return (self:op('Neg')) end

---@param other any
---@return nn.onnx.Value
function Value:ne(other) return (self:eq(other):op('Not')) end

---`a` where this is not zero, and elsewhere `b`. One of the two must be a value.
---@param a any
---@param b any
---@return nn.onnx.Value
function Value:choose(a, b)
   local value = getmetatable(a) == Value and a or b
   local mask = self:cast('bool')
   -- ONNX Runtime would make this change itself, and wrongly if the negation has other uses.
   if mask.node and mask.node.op == 'Not' then return mask.node.inputs[1]:choose(b, a) end
   return (mask:op('Where', { value:beside(a), value:beside(b) }))
end

---Indices that count from 1, as ONNX's. It would take 0 for the last, so that goes out of range.
---@return nn.onnx.Value
function Value:fromZero() return self:lt(1):choose(2 ^ 62, self - 1) end

-- Shapes. Axes count from 0, and a size may vary.

---@param sizes nn.onnx.Number[]
---@return nn.onnx.Value
function Value:reshape(sizes)
   local shape, varying, hasZero = { unpack(sizes) }, {}, false
   for d, size in ipairs(sizes) do
      if type(size) ~= 'number' or size == -1 then table.insert(varying, d) end
      hasZero = hasZero or size == 0
   end
   if #varying == 1 and not hasZero then shape[varying[1]] = -1 end
   return (self:op('Reshape', { self.builder:longs(shape) }, { allowzero = hasZero and 1 or nil }))
end

---@param sizes nn.onnx.Number[]
---@return nn.onnx.Value
function Value:expand(sizes) return (self:op('Expand', { self.builder:longs(sizes) })) end

---@param order integer[]
---@return nn.onnx.Value
function Value:permute(order) return (self:op('Transpose', {}, { perm = order })) end

---@param ... integer
---@return nn.onnx.Value
function Value:unsqueeze(...) return (self:op('Unsqueeze', { self.builder:longs { ... } })) end

---@param ... integer
---@return nn.onnx.Value
function Value:squeeze(...) return (self:op('Squeeze', { self.builder:longs { ... } })) end

---@param axis integer
---@param start nn.onnx.Number
---@param length nn.onnx.Number
---@return nn.onnx.Value
function Value:narrow(axis, start, length)
   local b = self.builder
   return (self:op('Slice', { b:longs { start }, b:longs { start + length }, b:longs { axis } }))
end

---@param axis integer
---@param indices nn.onnx.Value
---@return nn.onnx.Value
function Value:take(axis, indices) return (self:op('Gather', { indices }, { axis = axis })) end

---@param op string such as 'ReduceSum'
---@param axes integer[] which stay
---@return nn.onnx.Value
function Value:reduce(op, axes) return (self:op(op, { self.builder:longs(axes) })) end

return Value
