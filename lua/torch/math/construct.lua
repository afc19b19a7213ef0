---Functions that build a tensor from sizes, ranges or other tensors.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'

local C, scope = TH.C, TH.scope

---A tensor of zeros, or of ones.
for name, value in pairs { zeros = 0, ones = 1 } do
   define(name) {
      {
         'dtype dtype, sizes sizes',
         function(dtype, shape) return C.TH_full(scope, dtype, C.TH_CPU, shape, value) end,
      },
   }
end
