---Products of vectors, matrices and batches of matrices.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'

local C, scope = TH.C, TH.scope

---The sum of the products of equally many elements, whatever the shapes.
define 'dot' {
   gives = 'number',
   { 'tensor x, tensor y', function(x, y) return C.TH_dot(scope, x, y) end },
}

-- The product of a and b: matrix and vector, two matrices, two vectors (outer), or two batches.
for name, op in pairs { mv = C.TH_addmv, mm = C.TH_addmm, ger = C.TH_addr, bmm = C.TH_baddbmm } do
   define(name) { { 'tensor a, tensor b', function(a, b) return op(scope, a, b, nil, 1, 0) end } }
end

-- beta * c + alpha * such a product. addbmm sums the products of a batch.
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
