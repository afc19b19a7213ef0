---The field `x.grad`. TH adds a leaf's gradient to a tensor that it does not own: that tensor is
---kept in the leaf's environment table, so it lives at least as long as the leaf.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'

local C = TH.C

local gradients = {}

---The place on the tape that each frozen leaf had.
local places = setmetatable({}, { __mode = 'k' })

---Makes x a leaf whose gradient accumulates in `grad`, or in a new tensor.
---@param x torch.Tensor
---@param grad? torch.Tensor
function gradients.attach(x, grad)
   grad = grad or handles.newLike(x)
   if places[x] and grad:type() == x:type() then C.TH_returnToPlace(x, places[x]) end
   TH.check(C.TH_requireGrad(x, grad))
   debug.setfenv(x, { grad })
   places[x] = nil
end

---Makes a leaf an ordinary tensor again.
---@param x torch.Tensor
function gradients.freeze(x)
   local place = handles.apply(C.TH_placeOfLeaf, x)
   TH.check(C.TH_stopGrad(x))
   places[x] = place or places[x]
end

---The tensor that a leaf's gradient goes to, even if none has yet. Nil if x is no leaf.
---@param x torch.Tensor
---@return torch.Tensor?
function gradients.accumulator(x)
   if C.TH_isLeaf(x) then return rawget(debug.getfenv(x), 1) end
end

---@param x torch.Tensor
---@return torch.Tensor?
function gradients.get(x)
   if TH.capture then
      TH.raise("grad: a graph's function runs before there are gradients; use its beforeStep")
   end
   local grad = gradients.accumulator(arguments.tensor(x, 'grad'))
   if grad and C.TH_count(grad) > 0 then return grad end
end

---@param x torch.Tensor
---@param grad? torch.Tensor
function gradients.set(x, grad)
   if C.TH_isLeaf(arguments.tensor(x, 'grad')) then
      gradients.attach(x, arguments.optionalTensor(grad, 'grad'))
   elseif grad ~= nil then
      TH.raise('grad: only a tensor that requireGrad was called on has a gradient')
   end
end

return gradients
