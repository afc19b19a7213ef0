---Parameters that are different tensors over the same memory, as those of tied layers are.
local extentOf = require 'torch.tensor.extent'
local handles = require 'torch.internal.handles'

local sharing = {}

---A key that is equal for views of the same elements, such as a matrix and its transpose.
---@param x torch.Tensor
---@return any
function sharing.regionOf(x)
   if x:nElement() == 0 then return x end
   local header = handles.header(x)
   return ('%s %s %d %d'):format(header.storage, header.offset, x:nElement(), extentOf(x))
end

local function viewLike(x, storage) return x.new(storage, 1, x:size(), x:stride()) end

---Zeros of x's shape, which lie in memory as x does unless it has gaps.
---@param x torch.Tensor
---@return torch.Tensor
function sharing.zerosLike(x)
   if x:isContiguous() or extentOf(x) ~= x:nElement() then return x:detach():clone():zero() end
   return viewLike(x, x.new(x:nElement()):zero():storage())
end

---The gradient of a parameter over all its views. Views that also share their gradient count once.
---@param views torch.Tensor[] the first gives the result's shape
---@param gradientOf fun(view: torch.Tensor): torch.Tensor?
---@return torch.Tensor?
function sharing.totalGradient(views, gradientOf)
   local owners, seen = {}, {}
   for _, view in ipairs(views) do
      local gradient = gradientOf(view)
      local region = gradient and sharing.regionOf(gradient)
      if region and not seen[region] then
         seen[region], owners[#owners + 1] = true, view
      end
   end
   if #owners == 0 or #owners == 1 and owners[1] == views[1] then return gradientOf(views[1]) end
   local total = views[1].new(extentOf(views[1])):zero():storage()
   for _, view in ipairs(owners) do
      viewLike(view, total):add(assert(gradientOf(view)):detach())
   end
   return viewLike(views[1], total)
end

return sharing
