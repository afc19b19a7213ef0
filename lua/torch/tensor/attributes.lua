---The fields of a tensor that PyTorch has as attributes. Each is computed when it is read, and a
---method that a program defines under its name comes first.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'

local C, header = TH.C, handles.header

local function reversed(x)
   local order = {}
   for d = x:dim(), 1, -1 do
      order[#order + 1] = d
   end
   return #order > 0 and x:permute(unpack(order)) or x
end

local function isOnDevice(x) return header(x).device ~= C.TH_CPU end

---@type table<string, fun(x: torch.Tensor): any>
local attributes = {
   shape = function(x) return x:size() end,
   ndim = function(x) return x:dim() end,
   dtype = function(x) return x:type() end,
   device = function(x) return isOnDevice(x) and 'cuda:' .. header(x).device or 'cpu' end,
   T = reversed,
   mT = function(x) return x:transpose(-2, -1) end,
   isCuda = isOnDevice,
   isLeaf = function(x) return C.TH_isLeaf(x) or not C.TH_requiresGrad(x) end,
   requires_grad = function(x) return x:requiresGrad() end,
}

-- A nil would pass for false, so PyTorch's own spellings answer too.
attributes.is_cuda, attributes.is_leaf = attributes.isCuda, attributes.isLeaf

function attributes.grad_fn(x)
   if attributes.isLeaf(x) then return nil end
   TH.raise('a tensor has no grad_fn; x:requiresGrad() tells whether it is tracked')
end

return attributes
