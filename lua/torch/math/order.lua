---Extremes.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'

local C, scope = TH.C, TH.scope

for name, kind in pairs { max = C.TH_MAXIMUM, min = C.TH_MINIMUM } do
   define(name) {
      {
         'tensor x',
         function(x) return C.TH_reduce(scope, kind, x, C.TH_ALL_DIMS, false) end,
         gives = 'number',
      },
   }
end
