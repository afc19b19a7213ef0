---The fused update kernel, which both vocabularies step with. TH/update.h describes its rules.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local layouts = require 'torch.distributed.internal.layouts'
local ties = require 'torch.autograd.ties'

local C, scope, optionalTensor = TH.C, TH.scope, arguments.optionalTensor

local fused = {}

---The type of x's state is that in which x is computed. In 16 bits, the decay of a slow average
---would round to nothing, and so would an epsilon.
local function stateType(x) return handles.types[handles.header(x).dtype].computed end

---Zeros for the state of x.
---@param x torch.Tensor
---@return torch.Tensor
function fused.newState(x) return ties.zerosLike(x, stateType(x)) end

---`values` itself if it has the type, the device and the layout of x's state, and otherwise a copy
---that has.
---@param values torch.Tensor
---@param x torch.Tensor
---@return torch.Tensor
function fused.asState(values, x)
   local header = handles.header(values)
   local fits = header.dtype == stateType(x)
      and header.device == handles.header(x).device
      and (
         not (C.TH_isGlobal(x) or C.TH_isGlobal(values))
         or C.TH_isPlaced(values, layouts.placementOf(x))
      )
   return fits and values or fused.newState(x):copy(values)
end

local how = ffi.new('THUpdate') --[[@as any]]
local SIZE = assert(ffi.sizeof(how))

---Begins a step. The caller may set further fields of the result, which start at 0 or false, and
---then calls `fused.apply`.
---@param rule integer one of TH_UPDATE_*
---@param rate number
---@param weightDecay number
---@return any how a THUpdate, valid until the next step begins
function fused.begin(rule, rate, weightDecay)
   ffi.fill(how, SIZE)
   how.rule, how.rate, how.weightDecay = rule, rate, weightDecay
   return how
end

---Makes the step an Adam step, the `count`th, with both bias corrections folded into its rate.
---@param beta1 number
---@param beta2 number
---@param count integer
---@return number correction of the root mean square
function fused.setMoments(beta1, beta2, count)
   local correction = math.sqrt(1 - beta2 ^ count)
   how.momentum, how.dampening, how.smoothing = beta1, beta1, beta2
   how.rate = how.rate * correction / (1 - beta1 ^ count)
   return correction
end

---The steps that wait for one launch: their common settings, and five tensors for each.
local waiting = { how = ffi.new('THUpdate'), tensors = {}, count = 0 }

local gathering = false

local function flush()
   local count, tensors = waiting.count, waiting.tensors
   if count == 0 then return end
   local pointers = ffi.new('THTensor *[?]', count)
   for i = 1, count do
      pointers[i - 1] = tensors[i]
   end
   waiting.count = 0
   -- A second try, as for want of memory, would step some parameters twice.
   TH.check(C.TH_updateAll(scope, waiting.how, count / 5, pointers))
   waiting.tensors = {}
   TH.call(C.TH_status) -- which frees the scope's views
end

local function enqueue(x, gradient, first, second, third)
   if ffi.string(how, SIZE) ~= ffi.string(waiting.how, SIZE) then
      flush()
      ffi.copy(waiting.how, how, SIZE)
   end
   local list, n = waiting.tensors, waiting.count
   list[n + 1], list[n + 2], list[n + 3], list[n + 4], list[n + 5] =
      x, gradient, first, second, third
   waiting.count = n + 5
end

---Calls `work(...)`. The steps that it takes on a device may wait until it ends, so that those with
---the same settings share their launches.
---@param work function
function fused.together(work, ...)
   gathering = true
   local ok, problem = pcall(work, ...)
   gathering = false
   flush()
   if not ok then error(problem, 0) end
end

---Takes the step that was begun.
---@param x torch.Tensor
---@param gradient torch.Tensor
---@param first? torch.Tensor
---@param second? torch.Tensor
---@param third? torch.Tensor
function fused.apply(x, gradient, first, second, third)
   local name = "the optimizer's state"
   first, second = optionalTensor(first, name), optionalTensor(second, name)
   third = optionalTensor(third, name)
   if gathering and handles.header(x).device ~= C.TH_CPU then
      return enqueue(x, gradient, first, second, third)
   end
   TH.call(C.TH_update, scope, how, x, gradient, first, second, third)
end

---The same for some rows of x and of its state alone, which are distinct.
---@param x torch.Tensor
---@param rows torch.Tensor
---@param gradient torch.Tensor of those rows
---@param ... torch.Tensor the state
function fused.applyToRows(x, rows, gradient, ...)
   local wholes, parts = { x:detach(), ... }, {}
   for i, whole in ipairs(wholes) do
      parts[i] = whole:index(1, rows):fullTensor()
   end
   TH.call(C.TH_update, scope, how, parts[1], gradient:fullTensor(), parts[2], parts[3], parts[4])
   for i, whole in ipairs(wholes) do
      whole:indexCopy(1, rows, parts[i])
   end
end

return fused
