---Reductions. Over all elements they give a number; along a dimension, that dimension stays with size 1.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'

local C, scope = TH.C, TH.scope

---The sum of the elements.
define 'sum' {
   {
      'tensor x',
      function(x)
         return C.TH_reduce(scope, C.TH_SUM, x, C.TH_ALL_DIMS, not C.TH_isTracked(scope, x))
      end,
      gives = 'number',
   },
   { 'tensor x, dim d', function(x, d) return C.TH_sum(scope, x, C.TH_dimOf(x, d)) end },
}
