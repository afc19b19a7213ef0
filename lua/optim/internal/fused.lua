---The fused update kernel, which both vocabularies step with. TH/update.h describes its rules.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'

local C, scope, optionalTensor = TH.C, TH.scope, arguments.optionalTensor

local fused = {}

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
   TH.call(C.TH_update, scope, how, x, gradient, first, second, third)
end

return fused
