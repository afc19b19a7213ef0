---Gradients that are zero but for some rows. TH/sparse.h says how they are held.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C, scope, adopt = TH.C, TH.scope, handles.adopt

local sparse = {}

local values = ffi.new('THTensor *[1]')

local function listRows(grad, distinct)
   return adopt(C.TH_sparseRows(scope, grad, distinct, values)), adopt(values[0])
end

---The rows of a gradient and their values, or nothing if they are not listed.
---@param grad torch.Tensor
---@param distinct boolean whether to add up the values of a row that repeats
---@return torch.Tensor? rows
---@return torch.Tensor? values which may be changed in place, if `distinct`
function sparse.rowsOf(grad, distinct)
   if C.TH_isSparse(grad) then return TH.call(listRows, grad, distinct) end
end

---The elements of a gradient that may be other than zero, to be read or changed in place.
---@param grad torch.Tensor
---@return torch.Tensor
function sparse.valuesOf(grad) return select(2, sparse.rowsOf(grad, true)) or grad end

---The rows of any gradient that a backward pass has reached, each once, and their values.
---@param grad torch.Tensor
---@return torch.Tensor rows
---@return torch.Tensor? values nil if there are no rows
function sparse.reached(grad)
   if C.TH_isSparse(grad) then return TH.call(listRows, grad, true) end
   local rows = handles.apply(C.TH_reachedRows, grad)
   return rows, rows:nElement() > 0 and grad:index(1, rows) or nil
end

---Zeroes a gradient, which then may hold no memory until it is next used.
---@param grad torch.Tensor
function sparse.zero(grad)
   if handles.kindOf(grad) ~= 'tensor' then return grad:zero() end
   TH.call(C.TH_zeroGradient, scope, grad)
end

return sparse
