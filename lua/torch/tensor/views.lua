---Views: tensors that share the storage of another.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'
local handles = require 'torch.internal.handles'

local C, scope, header = TH.C, TH.scope, handles.header

---`length` slices along a dimension, from `first` on.
define 'narrow' {
   gives = 'view',
   methodOnly = true,
   {
      'tensor x, dim d, integer first, integer length',
      function(x, d, first, length) return C.TH_narrow(scope, x, d, first - 1, length) end,
   },
}

---One slice along a dimension, without that dimension.
define 'select' {
   gives = 'view',
   methodOnly = true,
   { 'tensor x, dim d, position i', function(x, d, i) return C.TH_select(scope, x, d, i) end },
}

---The tensor with two dimensions swapped.
define 'transpose' {
   gives = 'view',
   methodOnly = true,
   { 'tensor x, dim a, dim b', function(x, a, b) return C.TH_transpose(scope, x, a, b) end },
}

---The transpose of a matrix.
define 't' {
   gives = 'view',
   methodOnly = true,
   {
      'tensor x',
      function(x)
         if header(x).dim ~= 2 then TH.raise('t: expected a matrix, got %d dimensions', x:dim()) end
         return C.TH_transpose(scope, x, 0, 1)
      end,
   },
}

---The same elements under other sizes, one of which may be -1.
define 'view' {
   gives = 'view',
   { 'tensor x, shape sizes', function(x, shape) return C.TH_view(scope, x, shape) end },
}

---The tensor with its dimensions of size 1 repeated up to these sizes.
define 'expand' {
   gives = 'view',
   { 'tensor x, shape sizes', function(x, shape) return C.TH_expand(scope, x, shape) end },
}
