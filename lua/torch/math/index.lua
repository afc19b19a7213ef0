---Reading and writing the elements that an index or a mask picks.
---
---An index is a LongTensor of positions. A mask is a ByteTensor that picks where it is not 0; it
---has as many elements as the tensor, or expands to its sizes.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'
local handles = require 'torch.internal.handles'

local C, scope = TH.C, TH.scope

---A form that changes its first argument, x, and returns it.
---@param signature string
---@param op any a function of TH that takes the same arguments and returns the changed tensor
---@return table form
local function changing(signature, op)
   local function body(x, ...)
      C.TH_deferCall(scope)
      C.TH_assign(scope, x, op(scope, x, ...))
      return x
   end
   return { signature, body, gives = 'values' }
end

---A copy of the slices along a dimension that a vector of positions lists.
---```lua
---print(torch.range(10, 30, 10):index(1, torch.LongTensor { 3, 1 })) --> {30, 10}
---```
define 'index' {
   methodOnly = true,
   {
      'tensor x, dim d, tensor index',
      function(x, d, index) return C.TH_indexSelect(scope, x, d, index) end,
   },
}

---@function torch.indexCopy Copies slice i of `source` to slice `index[i]` of x, in order.
---@function torch.indexAdd Adds slice i of `source` to slice `index[i]` of x, for each i.
for name, op in pairs { indexCopy = C.TH_indexCopy, indexAdd = C.TH_indexAdd } do
   define(name) { methodOnly = true, changing('tensor x, dim d, tensor index, tensor source', op) }
end

---Sets the listed slices to a number.
define 'indexFill' {
   methodOnly = true,
   changing('tensor x, dim d, tensor index, number value', C.TH_indexFill),
}

---Picks elements along a dimension: along a matrix's first, `result[i][j] = x[index[i][j]][j]`.
---```lua
---local scores = torch.Tensor { { 1, 2 }, { 3, 4 } }
---print(scores:gather(2, torch.LongTensor { { 2 }, { 1 } })) --> {{2}, {3}}
---```
define 'gather' {
   {
      'tensor x, dim d, tensor index',
      function(x, d, index) return C.TH_gather(scope, x, d, index) end,
   },
}

local function scatter(s, x, d, index, from) return C.TH_scatter(s, x, d, index, from, false) end

---The reverse of `gather`, in place: `x[index[i][j]][j] = source[i][j]`, or a number. Where an
---index repeats, the last write stays.
---```lua
---local labels = torch.LongTensor { { 2 }, { 1 } }
---print(torch.zeros(2, 3):scatter(2, labels, 1)) --> {{0, 1, 0}, {1, 0, 0}}
---```
define 'scatter' {
   changing('tensor x, dim d, tensor index, tensor source', scatter),
   changing('tensor x, dim d, tensor index, number value', C.TH_scatterFill),
}

---Sets the elements that a mask picks to a number.
---```lua
---local x = torch.Tensor { -1, 2 }
---print(x:maskedFill(x:lt(0), 0)) --> {0, 2}
---```
define 'maskedFill' {
   gives = 'values',
   methodOnly = true,
   {
      'tensor x, tensor mask, number value',
      function(x, mask, value)
         mask = C.TH_selectorFor(scope, x, mask, C.TH_BYTE)
         value = handles.keptFinite(value, handles.header(x).dtype)
         C.TH_pairedInto(scope, x, C.TH_ROW_maskedFill, x, mask, nil, value, 0)
         return x
      end,
   },
}

---The elements that a mask picks, as a vector.
define 'maskedSelect' {
   methodOnly = true,
   { 'tensor x, tensor mask', function(x, mask) return C.TH_maskedSelect(scope, x, mask) end },
}

---Replaces the elements that a mask picks with the leading elements of `source`.
define 'maskedCopy' {
   methodOnly = true,
   changing('tensor x, tensor mask, tensor source', C.TH_maskedCopy),
}

---A LongTensor with a row for each element that is not 0, which holds that element's position.
define 'nonzero' {
   { 'tensor x', function(x) return C.TH_nonzero(scope, x) end },
}
