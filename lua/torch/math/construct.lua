---Functions that build a tensor from sizes, ranges or other tensors.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local define = require 'torch.internal.forms'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C, scope = TH.C, TH.scope

---```lua
---print(torch.zeros(2, 3)) --> {{0, 0, 0}, {0, 0, 0}}
---print(torch.ones(2)) --> {1, 1}
---```
---@function torch.zeros A tensor of zeros.
---@function torch.ones A tensor of ones.
for name, value in pairs { zeros = 0, ones = 1 } do
   define(name) {
      {
         'dtype dtype, sizes sizes',
         function(dtype, device, shape) return C.TH_full(scope, dtype, device, shape, value) end,
      },
   }
end

---A matrix with ones on its diagonal. It is square unless `columns` is given and is not 0.
---```lua
---print(torch.eye(2)) --> {{1, 0}, {0, 1}}
---```
define 'eye' {
   {
      'dtype dtype, integer rows, integer columns = 0',
      function(dtype, device, rows, columns)
         return C.TH_eye(scope, dtype, device, rows, columns == 0 and rows or columns)
      end,
   },
}

---Defines a function that gives a progression of numbers. A result argument that has just enough
---elements keeps its shape, and is filled in row-major order.
---@param name string
---@param signature string of three numbers
---@param make function takes the dtype, the device and those numbers, and returns a THTensor *
local function progression(name, signature, make)
   local function body(result, ...)
      local values = make(...)
      if values == nil or not result then return handles.adopt(values) end
      local write = C.TH_count(result) == C.TH_count(values) and C.TH_copy or C.TH_assign
      write(scope, result, values)
      return result
   end
   define(name) { gives = 'own', { 'dtype dtype, ' .. signature, body } }
end

local function range(dtype, device, first, last, step)
   return C.TH_rangeTo(scope, dtype, device, first, step, last)
end

---first, first + step, and so on as far as `last`.
---```lua
---print(torch.range(1, 7, 2)) --> {1, 3, 5, 7}
---```
progression('range', 'number first, number last, number step = 1', range)

---```lua
---print(torch.linspace(0, 1, 3)) --> {0, 0.5, 1}
---print(torch.logspace(0, 2, 3)) --> {1, 10, 100}
---```
---@function torch.linspace `count` equally spaced points from `first` to `last`.
---@function torch.logspace 10 to the power of each point of `torch.linspace`.
for name, op in pairs { linspace = C.TH_linspace, logspace = C.TH_logspace } do
   progression(
      name,
      'number first, number last, integer count = 100',
      function(dtype, device, first, last, count)
         return op(scope, dtype, device, first, last, count)
      end
   )
end

---The diagonal lies `offset` columns to the right of the main one.
---```lua
---print(torch.diag(torch.Tensor { 1, 2 })) --> {{1, 0}, {0, 2}}
---print(torch.tril(torch.ones(2, 2))) --> {{1, 0}, {1, 1}}
---```
---@function torch.diag A square matrix with a vector as its diagonal, or a matrix's diagonal.
---@function torch.tril Keeps the diagonal and the triangle below it, and clears the rest.
---@function torch.triu Keeps the diagonal and the triangle above it, and clears the rest.
for name, op in pairs { diag = C.TH_diag, tril = C.TH_tril, triu = C.TH_triu } do
   define(name) {
      { 'tensor x, integer offset = 0', function(x, offset) return op(scope, x, offset) end },
   }
end

---A copy of the elements, in row-major order, under other sizes. One of them may be -1.
---```lua
---print(torch.range(1, 4):reshape(2, -1)) --> {{1, 2}, {3, 4}}
---```
define 'reshape' {
   {
      'tensor x, shape sizes',
      function(x, shape) return C.TH_view(scope, C.TH_clone(scope, x), shape) end,
   },
}

---The tensor tiled so many times along each dimension. Extra counts add leading dimensions.
---```lua
---print(torch.Tensor({ 1, 2 }):repeatTensor(2, 2)) --> {{1, 2, 1, 2}, {1, 2, 1, 2}}
---```
define 'repeatTensor' {
   { 'tensor x, shape counts', function(x, counts) return C.TH_repeat(scope, x, counts) end },
}

local pair = ffi.new('THTensor *[2]')

---Joins tensors along a dimension, by default their last. Empty ones are skipped, and the dimension
---may lie past their last: vectors joined along dimension 2 become the columns of a matrix.
---```lua
---local x, y = torch.Tensor { 1, 2 }, torch.Tensor { 3, 4 }
---print(torch.cat(x, y)) --> {1, 2, 3, 4}
---print(torch.cat({ x, y }, 2)) --> {{1, 3}, {2, 4}}
---```
define 'cat' {
   {
      'tensor x, tensor y, dim d = -1',
      function(x, y, d)
         pair[0], pair[1] = x, y
         return C.TH_catPadded(scope, 2, pair, d)
      end,
   },
   {
      'table tensors, dim d = -1',
      function(list, d)
         local tensors, count = arguments.tensorList(list, 'cat')
         return C.TH_catPadded(scope, count, tensors, d)
      end,
   },
}
