---Parameters that are different tensors over the same memory, as those of tied layers are.
local arguments = require 'torch.internal.arguments'
local extentOf = require 'torch.tensor.extent'
local handles = require 'torch.internal.handles'

local C = require('torch.internal.TH').C

local ties = {}

ties.regionOf = require 'torch.tensor.region'

local function viewLike(x, storage) return x.new(storage, 1, x:size(), x:stride()) end

---A storage of zeros, of x's type and on its device.
local function zeros(x, size)
   return handles.apply(C.TH_zeros, x, arguments.shape('size', size)):storage()
end

---Zeros of x's shape, which lie in memory as x does unless it has gaps.
---@param x torch.Tensor
---@param dtype? integer by default x's
---@return torch.Tensor
function ties.zerosLike(x, dtype)
   if C.TH_isGlobal(x) then
      return handles.apply(C.TH_zerosPlacedLike, x, dtype or handles.header(x).dtype, false)
   end
   local like = dtype and handles.newTensor(dtype, handles.header(x).device) or x
   if x:isContiguous() or extentOf(x) ~= x:nElement() then
      return handles.apply(C.TH_zeros, like, arguments.shapeOf(x))
   end
   return like.new(zeros(like, x:nElement()), 1, x:size(), x:stride())
end

---Where modules hold the very same tensor but a gradient field each, makes those fields one.
---@param earlier any the field that the tensor was first listed with
---@param field any
function ties.unite(earlier, field)
   if not (torch.isTensor(earlier) and torch.isTensor(field)) or rawequal(earlier, field) then
      return
   end
   if field:isSetTo(earlier) or not field:isSameSizeAs(earlier) then return end
   field:set(earlier:add(field))
end

---Those of a parameter's views that have a gradient. Of those that also share it, the first.
---@param views torch.Tensor[]
---@param gradientOf fun(view: torch.Tensor): torch.Tensor?
---@return torch.Tensor[]
function ties.owners(views, gradientOf)
   local owners, seen = {}, {}
   for _, view in ipairs(views) do
      local gradient = gradientOf(view)
      local region = gradient and ties.regionOf(gradient)
      if region and not seen[region] then
         seen[region], owners[#owners + 1] = true, view
      end
   end
   return owners
end

---The gradient of a parameter over all its views.
---@param views torch.Tensor[] the first gives the result's shape
---@param gradientOf fun(view: torch.Tensor): torch.Tensor?
---@return torch.Tensor?
function ties.totalGradient(views, gradientOf)
   local owners = ties.owners(views, gradientOf)
   if #owners == 0 or #owners == 1 and owners[1] == views[1] then return gradientOf(views[1]) end
   local total = zeros(views[1], extentOf(views[1]))
   for _, view in ipairs(owners) do
      viewLike(view, total):add(assert(gradientOf(view)):detach())
   end
   return viewLike(views[1], total)
end

return ties
