---Views: tensors that share the storage of another.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local define = require 'torch.internal.forms'
local handles = require 'torch.internal.handles'
local results = require 'torch.internal.results'

---@class torch
local torch = require 'torch.internal.package'

local C, scope, header, raise = TH.C, TH.scope, handles.header, TH.raise

---@class torch.Tensor
local Tensor = handles.Tensor

---`length` slices along a dimension, from `first` on.
---```lua
---local x = torch.range(1, 5)
---x:narrow(1, 2, 3):zero()
---print(x) --> {1, 0, 0, 0, 5}
---```
define 'narrow' {
   lax = true,
   gives = 'view',
   methodOnly = true,
   {
      'tensor x, dim d, integer first, integer length',
      function(x, d, first, length) return C.TH_narrow(scope, x, d, first - 1, length) end,
   },
}

local function cut(x, d, first, last, ...)
   if first == nil then return handles.adopt(x) end
   return cut(C.TH_between(scope, x, d, first, last), d + 1, ...)
end

local function ranges(first, last, ...)
   if first == nil and last == nil then return end
   return arguments.position(first, 'sub'), arguments.position(last, 'sub'), ranges(...)
end

---The part between a first and a last position, both included, in each of the leading dimensions.
---A negative position counts from the end.
---```lua
---print(torch.range(1, 5):sub(2, -2)) --> {2, 3, 4}
---```
---@param ... integer first, last, first, last...
---@return torch.Tensor
function Tensor:sub(...)
   if ... == nil then raise('sub: expected a first and a last position') end
   return TH.call(cut, arguments.tensor(self, 'sub'), 0, ranges(...))
end

---One slice along a dimension, without that dimension. That of a vector is a number.
---```lua
---print(torch.Tensor({ { 1, 2 }, { 3, 4 } }):select(2, 1)) --> {1, 3}
---```
define 'select' {
   lax = true,
   gives = 'values',
   methodOnly = true,
   {
      'tensor x, dim d, position i',
      function(x, d, i)
         local slice = C.TH_select(scope, x, d, i)
         return header(x).dim == 1 and results.number(slice) or handles.adopt(slice)
      end,
   },
}

---The tensor with two dimensions swapped.
---```lua
---print(torch.Tensor({ { 1, 2, 3 } }):transpose(1, 2)) --> {{1}, {2}, {3}}
---```
define 'transpose' {
   lax = true,
   gives = 'view',
   methodOnly = true,
   { 'tensor x, dim a, dim b', function(x, a, b) return C.TH_transpose(scope, x, a, b) end },
}

---The transpose of a matrix.
define 't' {
   lax = true,
   gives = 'view',
   methodOnly = true,
   {
      'tensor x',
      function(x)
         if header(x).dim ~= 2 then raise('t: expected a matrix, got %d dimensions', x:dim()) end
         return C.TH_transpose(scope, x, 0, 1)
      end,
   },
}

---The tensor with its dimensions in the given order.
---```lua
---print(torch.zeros(3, 32, 64):permute(2, 3, 1):size()) --> {32, 64, 3}
---```
define 'permute' {
   gives = 'view',
   {
      'tensor x, shape order',
      function(x, order)
         local dims = arguments.newShape(order.dim, 'permute')
         for d = 0, order.dim - 1 do
            dims.size[d] = arguments.dim(tonumber(order.size[d]), 'permute')
         end
         return C.TH_permute(scope, x, dims)
      end,
   },
}

---Windows of `size` elements along a dimension, `step` apart. Each lies along a last dimension.
define 'unfold' {
   lax = true,
   gives = 'view',
   methodOnly = true,
   {
      'tensor x, dim d, integer size, integer step',
      function(x, d, size, step) return C.TH_unfold(scope, x, d, size, step) end,
   },
}

---To Torch7 the empty tensor has no sizes, and sizes that begin with none are no sizes either. So
---for that tensor they stand for its own shape.
---@return any shape a THShape *
local function allowingEmpty(x, shape)
   local own = header(x)
   if own.dim ~= 1 or own.size[0] ~= 0 then return shape end
   return (shape.dim == 0 or shape.size[0] == 0 or shape.size[0] == -1) and own.shape or shape
end

local function view(x, shape) return C.TH_view(scope, x, allowingEmpty(x, shape)) end
local function expand(x, shape) return C.TH_expand(scope, x, allowingEmpty(x, shape)) end

---The same elements under other sizes, one of which may be -1.
---```lua
---print(torch.range(1, 6):view(2, -1)) --> {{1, 2, 3}, {4, 5, 6}}
---```
define 'view' { gives = 'view', { 'tensor x, shape sizes', view } }

---The same elements under the sizes of `template`.
define 'viewAs' {
   gives = 'view',
   {
      'tensor x, tensor template',
      function(x, template) return C.TH_view(scope, x, header(template).shape) end,
   },
}

---The tensor with its dimensions of size 1 repeated up to these sizes, by a stride of 0. Where
---a size is -1, the tensor keeps its own.
---```lua
---print(torch.Tensor({ { 1 }, { 2 } }):expand(2, 3)) --> {{1, 1, 1}, {2, 2, 2}}
---```
define 'expand' { gives = 'view', { 'tensor x, shape sizes', expand } }

---The tensor expanded to the sizes of `template`.
define 'expandAs' {
   gives = 'view',
   {
      'tensor x, tensor template',
      function(x, template) return C.TH_expand(scope, x, header(template).shape) end,
   },
}

---Delivers a squeezed view. Where no dimension is left, the value is a number, and a result
---argument becomes a vector of one.
local function deliverSqueezed(result, squeezed)
   if squeezed == nil then return nil end
   local single = squeezed.dim == 0
   if result then
      C.TH_set(scope, result, single and C.TH_unsqueeze(scope, squeezed, 0) or squeezed)
   end
   return single and results.number(squeezed) or result or handles.adopt(squeezed)
end

---The tensor without its dimensions of size 1, or without dimension `d` if that has size 1. With
---none left, its element as a number.
---```lua
---print(torch.zeros(2, 1, 3):squeeze():size()) --> {2, 3}
---```
define 'squeeze' {
   gives = 'own',
   {
      'tensor x',
      function(result, x) return deliverSqueezed(result, C.TH_squeezeAll(scope, x)) end,
   },
   {
      'tensor x, dim d',
      function(result, x, d) return deliverSqueezed(result, C.TH_squeeze(scope, x, d)) end,
   },
}

---Makes `split` or `chunk`, which differ in how a number gives the length of the pieces.
---@param name string
---@param lengthOf fun(number: integer, size: integer): integer
---@return function
local function splitter(name, lengthOf)
   local function split(pieces, x, number, dim)
      if type(pieces) ~= 'table' then return split({}, pieces, x, number) end
      local size = Tensor.size(arguments.tensor(x, name), dim or 1)
      if arguments.integer(number, name) < 1 then
         raise('%s: expected a positive number, got %s', name, number)
      end
      local length = lengthOf(arguments.integer(number, name), size)
      for key in pairs(pieces) do
         pieces[key] = nil
      end
      for first = 1, size, math.max(length, 1) do
         pieces[#pieces + 1] = x:narrow(dim or 1, first, math.min(length, size - first + 1))
      end
      return pieces
   end
   return split
end

---Cuts x along a dimension (by default the first) into views of `length` slices; the last may be
---shorter. A table given first is emptied and receives them.
---```lua
---local pieces = torch.range(1, 5):split(2)
---print(#pieces, pieces[3]) --> 3 {5}
---```
---@type fun(x: torch.Tensor, length: integer, dim?: integer): torch.Tensor[]
torch.split = splitter('split', function(length) return length end)

---Like `torch.split`, into at most `count` views.
---@type fun(x: torch.Tensor, count: integer, dim?: integer): torch.Tensor[]
torch.chunk = splitter('chunk', function(count, size) return math.ceil(size / count) end)

Tensor.split, Tensor.chunk = torch.split, torch.chunk
