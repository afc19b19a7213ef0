---The field `x.grad`. TH adds a leaf's gradient to a tensor that it does not own: that tensor is
---kept in the leaf's environment table, so it lives at least as long as the leaf.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C = TH.C

local gradients = {}

---Whether any tensor has been tracked. Until then, no model needs searching for one.
gradients.inUse = false

---How many times an `optim.GradScaler` has scaled a loss, by which a graph sees that one does.
gradients.scalings = 0

---What is left of a tensor's tracking after `requireGrad(false)`.
---@class torch.internal.Frozen
---@field place? torch.Tensor the one that it had on the tape
---@field grad? torch.Tensor its accumulator, while that holds an old gradient
---@field version? integer|false of that

---@type table<torch.Tensor, torch.internal.Frozen>
local frozen = setmetatable({}, { __mode = 'k' })

local held, decided = setmetatable({}, { __mode = 'k' }), setmetatable({}, { __mode = 'k' })

---The leaves, by the addresses of their nodes.
local leaves = setmetatable({}, { __mode = 'v' })

---For each tensor, the object whose method `noteTracked(x)` is called when it becomes a leaf.
---@type table<torch.Tensor, table>
gradients.observers = setmetatable({}, { __mode = 'kv' })

local function nodeOf(x) return tonumber(ffi.cast('uintptr_t', handles.header(x).trace.node)) end

---Says that something outside x's module counts on x, so a conversion must change it in place.
---@param x torch.Tensor
function gradients.hold(x) held[x] = true end

---@param x torch.Tensor
---@return boolean
function gradients.isHeld(x) return held[x] or decided[x] or false end

---Makes x a leaf whose gradient accumulates in `grad`, or in a new tensor.
---@param x torch.Tensor
---@param grad? torch.Tensor
function gradients.attach(x, grad)
   grad = grad or handles.newLike(x)
   local place = frozen[x] and frozen[x].place
   if place and grad:type() == x:type() then C.TH_returnToPlace(x, place) end
   TH.check(C.TH_requireGrad(x, grad))
   debug.setfenv(x, { grad })
   frozen[x], decided[x], held[grad], leaves[nodeOf(x)], gradients.inUse = nil, true, true, x, true
   local observer = gradients.observers[x]
   if observer then observer:noteTracked(x) end
end

---Makes a leaf an ordinary tensor again, and any other a tensor that is not to be trained.
---@param x torch.Tensor
function gradients.freeze(x)
   local place, grad = handles.apply(C.TH_placeOfLeaf, x), gradients.accumulator(x)
   TH.check(C.TH_stopGrad(x))
   if frozen[x] then return end
   decided[x], gradients.inUse = true, true
   frozen[x] = { place = place, grad = grad, version = grad and handles.versionOf(grad) }
end

---Whether x has been told `requireGrad`, with either flag.
---@param x torch.Tensor
---@return boolean
function gradients.isDecided(x) return decided[x] or false end

---Whether x has been told `requireGrad(false)`, and not tracked since.
---@param x torch.Tensor
---@return boolean
function gradients.isFrozen(x) return frozen[x] ~= nil end

---Whether a gradient field that Torch7's passes fill counts for x. That of a frozen parameter does
---only where the whole model has gone back to those passes, and they have written it since.
---@param x torch.Tensor
---@param grad torch.Tensor
---@param isAllFrozen boolean whether the other parameters are frozen too
---@return boolean
function gradients.counts(x, grad, isAllFrozen)
   local left = frozen[x]
   if not left then return true end
   local isOld = rawequal(left.grad, grad) and left.version == handles.versionOf(grad)
   return isAllFrozen and not isOld
end

---@param parameters torch.Tensor[]
---@return boolean
function gradients.areFrozen(parameters)
   for _, x in ipairs(parameters) do
      if not frozen[x] then return false end
   end
   return true
end

---Zeroes the gradient that x had when it was frozen, so that it does not return with a thaw.
---@param x torch.Tensor
function gradients.clearOld(x)
   local left = frozen[x]
   if not (left and left.grad) then return end
   left.grad:zero()
   left.grad = nil
end

---The tensor that a leaf's gradient goes to, even if none has yet. Nil if x is no leaf.
---@param x torch.Tensor
---@return torch.Tensor?
function gradients.accumulator(x)
   if C.TH_isLeaf(x) then return rawget(debug.getfenv(x), 1) end
end

---The leaf for which a result of `engine.sources` stands, if it is one and still exists.
---@param source torch.Tensor
---@return torch.Tensor?
function gradients.leafOf(source)
   local leaf = leaves[nodeOf(source)]
   if leaf and nodeOf(leaf) == nodeOf(source) then return leaf end
end

---@param x torch.Tensor
---@return torch.Tensor?
function gradients.get(x)
   if TH.isCapturing() then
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
