---Extremes, sorting and order statistics. Along a dimension each gives elements and a LongTensor of
---their positions. NaN counts as the largest value, and equal elements keep their order.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'
local ffi = require 'ffi'

local C, scope = TH.C, TH.scope

---Where TH leaves the positions.
local indices = ffi.new('THTensor *[1]')

local VALUES_AND_INDICES = 'tensor tensor'

---@param values any a THTensor *
---@return any values
---@return any indices
local function withIndices(values) return values, indices[0] end

---@param signature string
---@param op any takes the scope, x, a dimension and where to leave the positions
---@return table form
local function along(signature, op)
   return {
      signature,
      function(x, d) return withIndices(op(scope, x, d, indices)) end,
      gives = VALUES_AND_INDICES,
   }
end

---@param kind integer a THReduction
---@return table form
local function ofEverything(kind)
   return {
      'tensor x',
      function(x) return C.TH_reduce(scope, kind, x, C.TH_ALL_DIMS, false) end,
      gives = 'number',
   }
end

---The largest element, or NaN if there is one.
---```lua
---local x = torch.Tensor { { 1, 9 }, { 7, 2 } }
---print(x:max()) --> 9
---local values, positions = x:max(2)
---print(values, positions) --> {{9}, {7}} {{2}, {1}}
---```
define 'max' { ofEverything(C.TH_MAXIMUM), along('tensor x, dim d', C.TH_maxAlong) }

---The smallest element, or NaN if there is one.
---```lua
---print(torch.Tensor({ 4, 2, 8 }):min(1)) --> {2} {2}
---```
define 'min' { ofEverything(C.TH_MINIMUM), along('tensor x, dim d', C.TH_minAlong) }

---The middle element of each slice, or the lower of the middle two; or NaN if there is one.
define 'median' { along('tensor x, dim d = -1', C.TH_median) }

---The smallest of the most frequent values of each slice.
define 'mode' { along('tensor x, dim d = -1', C.TH_mode) }

---The k-th smallest element of each slice.
define 'kthvalue' {
   {
      'tensor x, integer k, dim d = -1',
      function(x, k, d) return withIndices(C.TH_kthValue(scope, x, k, d, indices)) end,
      gives = VALUES_AND_INDICES,
   },
}

---Sorts each slice.
---```lua
---local values, positions = torch.Tensor({ 30, 10, 20 }):sort()
---print(values, positions) --> {10, 20, 30} {2, 3, 1}
---```
define 'sort' {
   {
      'tensor x, dim d = -1, boolean descending = false',
      function(x, d, down) return withIndices(C.TH_sort(scope, x, d, down, indices)) end,
      gives = VALUES_AND_INDICES,
   },
}

---The k smallest elements of each slice, or the k largest. They are sorted even if not asked to be.
---```lua
---print(torch.Tensor({ 30, 10, 20 }):topk(2, 1, true)) --> {30, 20} {1, 3}
---```
define 'topk' {
   {
      'tensor x, integer k = 1, dim d = -1, boolean largest = false, boolean sorted = false',
      function(x, k, d, down) return withIndices(C.TH_topk(scope, x, k, d, down, indices)) end,
      gives = VALUES_AND_INDICES,
   },
}
