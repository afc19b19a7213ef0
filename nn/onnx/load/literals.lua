---A small constant, kept as bytes. Its tensor is made at each use, so a graph can read its values
---while it captures, and no result shares memory with the model.
local arrays = require 'nn.onnx.operators.arrays'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local literals = {}

---The most elements that one has.
literals.MOST = 64

---@class nn.onnx.Literal
---@field class string of its tensor
---@field sizes integer[]
---@field bytes string
---@field number? number its value, if it is a floating scalar

---@param x torch.Tensor contiguous
---@return nn.onnx.Literal
function literals.of(x)
   local bytes, sizes = x:nElement() * x:elementSize(), handles.sizesOf(x)
   return {
      class = x:type(),
      sizes = sizes,
      bytes = bytes > 0 and ffi.string(x:data(), bytes) or '',
      number = #sizes == 0 and handles.isFloating(x) and x:item() or nil,
   }
end

---@param literal nn.onnx.Literal
---@return torch.Tensor
function literals.tensor(literal)
   local x = handles.typeNamed[literal.class].Tensor.new(arrays.product(literal.sizes))
   local bytes = math.min(#literal.bytes, x:nElement() * x:elementSize())
   if bytes > 0 then ffi.copy(x:data(), literal.bytes, bytes) end
   return arrays.reshape(x, literal.sizes)
end

return literals
