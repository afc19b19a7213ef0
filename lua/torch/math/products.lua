---Products of vectors, matrices and batches of matrices.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'
local handles = require 'torch.internal.handles'
local results = require 'torch.internal.results'

local C, scope = TH.C, TH.scope

local function dotOfDoubles(x, y)
   return C.TH_dot(scope, C.TH_cast(scope, x, C.TH_DOUBLE), C.TH_cast(scope, y, C.TH_DOUBLE))
end

---A Lua number holds what the products of floats cannot, so those are then taken as doubles.
---Nor is it rounded to 16 bits.
local function dot(x, y)
   local areNarrow = handles.isNarrow(x) and getmetatable(x) == getmetatable(y)
   if areNarrow and results.isWide(x) and results.isWide(y) then return dotOfDoubles(x, y) end
   local result = C.TH_dot(scope, x, y)
   if result == nil or result.dtype ~= C.TH_FLOAT or C.TH_staysTracked(scope, result) then
      return result
   end
   local size = math.abs(C.TH_item(result))
   if size > 2 ^ -100 and size < math.huge then return result end
   return dotOfDoubles(x, y)
end

---The sum of the products of equally many elements, whatever the shapes.
---```lua
---print(torch.dot(torch.Tensor { 1, 2 }, torch.Tensor { 3, 4 })) --> 11
---```
define 'dot' {
   gives = 'number',
   { 'tensor x, tensor y', dot },
}

---```lua
---local a = torch.Tensor { { 1, 2 }, { 3, 4 } }
---print(torch.mm(a, a)) --> {{7, 10}, {15, 22}}
---print(torch.mv(a, torch.ones(2))) --> {3, 7}
---```
---@function torch.mv The product of a matrix and a vector.
---@function torch.mm The product of two matrices.
---@function torch.ger The outer product of two vectors.
---@function torch.bmm The product of each matrix in a batch and its partner in another.
for name, op in pairs { mv = C.TH_addmv, mm = C.TH_addmm, ger = C.TH_addr, bmm = C.TH_baddbmm } do
   define(name) { { 'tensor a, tensor b', function(a, b) return op(scope, a, b, nil, 1, 0) end } }
end

---```lua
---local c, a = torch.ones(2, 2), torch.eye(2)
---print(c:addmm(10, a, a)) --> {{11, 1}, {1, 11}}
---```
---@function torch.addmv beta * c + alpha * `torch.mv(a, b)`.
---@function torch.addmm beta * c + alpha * `torch.mm(a, b)`.
---@function torch.addr beta * c + alpha * `torch.ger(a, b)`.
---@function torch.baddbmm beta * c + alpha * `torch.bmm(a, b)`.
---@function torch.addbmm beta * c + alpha * the sum of the matrices of `torch.bmm(a, b)`.
for _, name in ipairs { 'addmv', 'addmm', 'addr', 'baddbmm', 'addbmm' } do
   local op = C['TH_' .. name]
   define(name) {
      inPlace = true,
      {
         'tensor c, number alpha = 1, tensor a, tensor b',
         function(c, alpha, a, b) return op(scope, a, b, c, alpha, 1) end,
      },
      {
         'number beta, tensor c, number alpha = 1, tensor a, tensor b',
         function(beta, c, alpha, a, b) return op(scope, a, b, c, alpha, beta) end,
      },
   }
end

---gain * the squared distance from each row of x to each row of y.
define 'match' {
   {
      'tensor x, tensor y, number gain = 1',
      function(x, y, gain) return C.TH_match(scope, x, y, gain) end,
   },
}
