---Divides gradients by a scaler's scale, and finds out whether they are finite on every rank.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local engine = require 'torch.autograd.engine'
local exchange = require 'torch.distributed.internal.exchange'
local handles = require 'torch.internal.handles'
local members = require 'optim.modern.members'
local ties = require 'torch.autograd.ties'

local C, raise = TH.C, TH.raise

local NAME = 'optim.GradScaler'

local unscaling = {}

---What has happened between two updates of a scaler. The keys are optimizers, or bare gradients.
---@class optim.internal.Round
---@field stages table<any, 'unscaled'|'stepped'>
---@field overflowed table<any, boolean>
---@field divided table<string, { passes: integer, keptInUse: torch.Tensor }> for each gradient's
---memory, how many backward passes there had been when it was divided
---@field spansRanks? boolean

---@return optim.internal.Round
function unscaling.newRound() return { stages = {}, overflowed = {}, divided = {} } end

---@param value any
---@param name string
function unscaling.checkOptimizer(value, name)
   if not torch.isTypeOf(value, 'optim.Optimizer') then
      raise('%s: expected an optimizer, got %s', name, arguments.describe(value))
   end
end

---The gradients that an optimizer would step by.
---@param optimizer optim.Optimizer
---@return torch.Tensor[]
local function gradientsOf(optimizer)
   local tensors, list = optimizer:listTensors(), {}
   local gradientOf = members.gradientSource(optimizer)
   members.checkReached(optimizer, gradientOf)
   for _, x in ipairs(tensors) do
      list[#list + 1] = gradientOf(x)
   end
   if #list == 0 then raise('%s: the optimizer has no gradients; call backward first', NAME) end
   return list
end

---Tied parameters, and optimizers with a parameter in common, list one gradient several times.
---@param round optim.internal.Round
local function divide(round, list, scale)
   for _, gradient in ipairs(list) do
      if handles.header(gradient).dtype == C.TH_HALF then
         local advice = 'keep the parameters in float, and compute under torch.autocast'
         raise('%s: half gradients would vanish again when they are unscaled; %s', NAME, advice)
      end
   end
   local passes = engine.accumulations + engine.torch7Passes
   for _, gradient in ipairs(list) do
      local region = ties.regionOf(gradient)
      local earlier = round.divided[region]
      if not (earlier and earlier.passes == passes) then gradient:detach():mul(1 / scale) end
      round.divided[region] = { passes = passes, keptInUse = gradient }
   end
end

---A sum in double is finite if all its terms are. One number is read back from each device.
local function areFinite(list)
   local sumsOn, total = {}, 0
   for _, gradient in ipairs(list) do
      local device = handles.header(gradient).device
      local sum = handles.apply(C.TH_reduce, C.TH_SUM, gradient:detach(), C.TH_ALL_DIMS, true)
      sumsOn[device] = sumsOn[device] or {}
      table.insert(sumsOn[device], sum:view(1))
   end
   for _, sums in pairs(sumsOn) do
      total = total + torch.cat(sums):sum()
   end
   return math.abs(total) < math.huge
end

---Whether any rank has overflowed. Their gradients are averaged, so their scales must be equal.
local function onAnyRank(hasOverflowed, scale)
   local most = torch.DoubleTensor { hasOverflowed and 1 or 0, scale, -scale }
   exchange.run {
      kind = 'ALL_REDUCE',
      description = "the check of a scaler's gradients",
      reduction = 'MAXIMUM',
      output = most,
   }
   if most[2] ~= -most[3] then
      local advice = 'load or set it on every rank'
      raise('%s: the scales of the ranks run from %s to %s; %s', NAME, -most[3], most[2], advice)
   end
   return most[1] == 1
end

---@param round optim.internal.Round
---@param owner optim.Optimizer|torch.Tensor an optimizer, or a bare gradient
---@param scale number
function unscaling.unscale(round, owner, scale)
   if not torch.isTensor(owner) then unscaling.checkOptimizer(owner, 'unscale') end
   local optimizer = not torch.isTensor(owner) and owner --[[@as optim.Optimizer]]
   local list = optimizer and gradientsOf(optimizer) or { owner }
   divide(round, list, scale)
   round.stages[owner], round.overflowed[owner] = 'unscaled', not areFinite(list)
   if optimizer and members.areShared(optimizer) then
      round.spansRanks, round.overflowed[owner] = true, onAnyRank(round.overflowed[owner], scale)
   end
end

---Whether the scale is to fall. An optimizer that is one rank's own still has a say in that.
---@param round optim.internal.Round
---@param scale number
---@return boolean
function unscaling.hasOverflowed(round, scale)
   local any = false
   for _, hasOverflowed in pairs(round.overflowed) do
      any = any or hasOverflowed
   end
   if round.spansRanks then return onAnyRank(any, scale) end
   return any
end

return unscaling
