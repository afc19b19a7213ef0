---Products of matrices.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local handles = require 'torch.internal.handles'

local ops, operator, rankOf = arrays.ops, define.operator, arrays.rankOf

local function transposed(x) return ops.transpose(x, 0, 1) end

---As `linear`, a graph packs the weight and joins the bias and the activation to the product.
local function isLayer(x, weight)
   return rankOf(weight) == 2 and rankOf(x) > 1 and handles.isFloating(x)
end

operator(
   'MatMul',
   'a b',
   function(_, x, y) return isLayer(x, y) and ops.linear(x, transposed(y)) or ops.matmul(x, y) end
)

local GEMM = { 'a b c?', alpha = define.float(1), beta = define.float(1) }
GEMM.transA, GEMM.transB = define.flag(0), define.flag(0)
operator('Gemm', GEMM, function(a, x, y, c)
   if rankOf(x) ~= 2 or rankOf(y) ~= 2 then TH.raise('it multiplies two matrices') end
   x, y = a.transA and transposed(x) or x, a.transB and transposed(y) or y
   local isBias = not c or a.beta == 1 and rankOf(c) == 1 and c:nElement() == arrays.sizeOf(y, 1)
   if a.alpha == 1 and isBias and isLayer(x, y) then return ops.linear(x, transposed(y), c) end
   return ops.gemm(x, y, c, a.alpha, c and a.beta or 0)
end)

operator('Einsum', { 'inputs...', equation = define.required(define.text()) }, function(a, list)
   local equation = a.equation:gsub('%s', '')
   return { nn.functional.einsum(equation, unpack(list)) }
end)
