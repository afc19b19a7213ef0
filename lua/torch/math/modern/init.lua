---The functions of tensors that come from PyTorch. Each is in `torch` and in `nn.functional`, and
---most are methods too. Those with options load when they are first used.
local TH = require 'torch.internal.TH'
local define = require 'torch.internal.forms'
local handles = require 'torch.internal.handles'
local onDemand = require 'torch.internal.onDemand'

---@class torch
local torch = require 'torch.internal.package'

---@class torch.Tensor
local Tensor = handles.Tensor

local C, scope = TH.C, TH.scope

---A view with a dimension of size 1 added, which is dimension d of the result.
---```lua
---print(torch.zeros(2, 3):unsqueeze(1):size()) --> {1, 2, 3}
---```
define 'unsqueeze' {
   gives = 'view',
   { 'tensor x, dim d', function(x, d) return C.TH_unsqueeze(scope, x, d) end },
}

---Like `scatter`, but adds: `x[index[i][j]][j] += source[i][j]`. The index may be smaller than x
---and the source. The function gives a new tensor, and the method works in place.
---```lua
---local index, source = torch.LongTensor { 1, 3, 1 }, torch.Tensor { 1, 2, 4 }
---print(torch.zeros(3):scatterAdd(1, index, source)) --> {5, 0, 2}
---```
define 'scatterAdd' {
   inPlace = true,
   {
      'tensor x, dim d, tensor index, tensor source',
      function(x, d, index, source) return C.TH_addAt(scope, x, d, index, source) end,
   },
}

local function truth(x) return C.TH_neScalar(scope, x, 0) end

---The two broadcast, and may differ in type. Like a comparison, it gives a new ByteTensor.
---```lua
---local x = torch.Tensor { 1, 5, 9 }
---print(x:gt(2):logicalAnd(x:lt(7))) --> {0, 1, 0}
---```
---@function torch.logicalAnd Where neither x nor y is 0.
---@function torch.logicalOr Where x or y is not 0.
for name, op in pairs { logicalAnd = C.TH_bitAnd, logicalOr = C.TH_bitOr } do
   local function body(x, y) return op(scope, truth(x), truth(y)) end
   define(name) { gives = 'mask', { 'tensor x, tensor y', body } }
end

---A new ByteTensor that is set where x is 0.
define 'logicalNot' {
   gives = 'mask',
   { 'tensor x', function(x) return C.TH_eqScalar(scope, x, 0) end },
}

---Every function of this folder, whatever a program goes on to put in `torch`.
local modern = {}

for name in ('unsqueeze scatterAdd logicalAnd logicalOr logicalNot'):gmatch('%S+') do
   modern[name] = torch[name]
end

for file, names in pairs {
   construct = 'full fullLike zerosLike onesLike randLike randnLike meshgrid',
   counting = 'unique bincount repeatInterleave',
   order = 'argmax argmin argsort searchsorted quantile',
   values = 'unbind allclose nanToNum cdist',
} do
   for name, f in pairs(onDemand('torch.math.modern.' .. file, names)) do
      modern[name], torch[name] = f, f
   end
end

local METHODS = 'unique bincount repeatInterleave argmax argmin argsort quantile unbind allclose'
for name in METHODS:gmatch('%S+') do
   Tensor[name] = modern[name]
end

---`torch.nanToNum` in place.
---@param options? { nan?: number, posinf?: number, neginf?: number }
---@return torch.Tensor self
function Tensor:nanToNum(options)
   local finite = modern.nanToNum(self, options)
   return self:copy(finite)
end

return modern
