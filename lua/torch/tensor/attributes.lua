---The fields of a tensor that PyTorch has as attributes. Each is computed when it is read, and a
---method that a program defines under its name comes first.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local torch = require 'torch.internal.package'

local C, header, isOnDevice = TH.C, handles.header, handles.isOnDevice

---@class torch.Tensor
---@field shape torch.Storage The sizes, as a LongStorage that `==` compares by value, and in which
---a negative position counts from the end. An empty tensor has the one size 0.
---@field ndim integer How many sizes its `shape` has.
---@field dtype string The name of its class, such as `'torch.FloatTensor'`.
---@field device string `'cpu'`, `'cuda:1'` and so on.
---@field T torch.Tensor A view with the dimensions reversed.
---@field mT torch.Tensor A view with the last two dimensions swapped.
---@field isCuda boolean Whether it is on a CUDA device.
---@field isLeaf boolean Whether it was not computed from a tracked tensor.

local function shapeOf(x)
   local own = header(x)
   local shape = torch.LongStorage(own.dim)
   ffi.copy(handles.pointer(shape).data, own.size, 8 * own.dim)
   handles.shapes[shape] = true
   return shape
end

local function reversed(x)
   local order = {}
   for d = x:dim(), 1, -1 do
      order[#order + 1] = d
   end
   return #order > 0 and x:permute(unpack(order)) or x
end

---@type table<string, fun(x: torch.Tensor): any>
local attributes = {
   shape = shapeOf,
   ndim = function(x) return header(x).dim end,
   dtype = function(x) return x:type() end,
   device = function(x) return isOnDevice(x) and 'cuda:' .. header(x).device or 'cpu' end,
   T = reversed,
   mT = function(x) return x:transpose(-2, -1) end,
   isCuda = isOnDevice,
   isLeaf = function(x) return C.TH_isLeaf(x) or not C.TH_requiresGrad(x) end,
   requires_grad = function(x) return x:requiresGrad() end,
}

function attributes.toLocal(x)
   return C.TH_isGlobal(x) and require('torch.distributed.GlobalTensor').toLocal or nil
end

function attributes.mesh(x) return (require('torch.distributed.internal.layouts').of(x)) end

function attributes.sbp(x)
   local _, list = require('torch.distributed.internal.layouts').of(x)
   return list[2] and list or list[1]
end

-- A nil would pass for false, so PyTorch's own spellings answer too.
attributes.is_cuda, attributes.is_leaf = attributes.isCuda, attributes.isLeaf

function attributes.grad_fn(x)
   if attributes.isLeaf(x) then return nil end
   TH.raise('a tensor has no grad_fn; x:requiresGrad() tells whether it is tracked')
end

return attributes
