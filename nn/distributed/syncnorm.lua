---Batch normalisation by the statistics of all the ranks' batches together.
local Function = require 'torch.autograd.Function'
local TH = require 'torch.internal.TH'
local engine = require 'torch.autograd.engine'
local exchange = require 'torch.distributed.internal.exchange'
local ops = require 'nn.internal.ops'
local parts = require 'torch.distributed.internal.parts'
local passes = require 'nn.protocol.passes'

local F = nn.functional

local syncnorm = {}

local function channelSums(x)
   local dims = { 1 }
   for d = 3, #parts.shapeOf(x) do
      dims[d - 1] = d
   end
   return F.sum(x, { dim = dims })
end

---A vector, shaped to broadcast along the channels of x.
local function perChannel(vector, x)
   local sizes = parts.shapeOf(x)
   for d = 1, #sizes do
      sizes[d] = d == 2 and sizes[d] or 1
   end
   return parts.reshape(vector, sizes)
end

local function sumOverRanks(x, what)
   local description = 'synchronised batch normalisation, summing %s in %s'
   exchange.run {
      kind = 'ALL_REDUCE',
      description = description:format(what, parts.describe(x)),
      output = x,
   }
   return x
end

---Each rank centres its own values, and the rest is in double, so a large mean costs no precision.
local function measure(x, isAlone)
   local channels = parts.shapeOf(x)[2]
   local count = x:nElement() / channels
   local sums = channelSums(x)
   local mean = sums / math.max(count, 1)
   local centred = F.sub(x, perChannel(mean, x))
   local moments = torch.DoubleTensor(3, channels)
   moments[1]:fill(count)
   moments[2]:copy(mean)
   moments[3]:copy(channelSums(centred:cmul(centred))):addcmul(count, moments[2], moments[2])
   moments[2]:mul(count)
   local total = (isAlone and moments or sumOverRanks(moments, 'moments'))[1][1]
   moments:div(total)
   moments[3]:addcmul(-1, moments[2], moments[2]):cmax(0)
   return mean:copy(moments[2]), sums:copy(moments[3]), total
end

---The gradients of the weight and the bias are this rank's own, like those of any other layer.
local function backward(ctx, gradOutput)
   if engine.isRecording() then TH.raise('backward: nn.SyncBatchNorm has no second derivative') end
   local x, weight = ctx.savedTensors[1], ctx.savedTensors[2]
   local normal = ops.batchNorm(x, false, false, ctx.mean, ctx.variance, ctx.eps)
   local gradWeight, gradBias = channelSums(F.mul(normal, gradOutput)), channelSums(gradOutput)
   if not ctx.needsInputGrad[1] then return nil, gradWeight, gradBias end
   local means = sumOverRanks(F.stack { gradWeight, gradBias }, 'gradients'):div(ctx.count)
   local scale = (ctx.variance + ctx.eps):rsqrt()
   if weight then scale:cmul(weight) end
   local explained = ops.batchNorm(x, means[1], means[2], ctx.mean, ctx.variance, ctx.eps)
   return F.mul(F.sub(gradOutput, explained), perChannel(scale, x)), gradWeight, gradBias
end

local normalise = Function {
   name = 'nn.SyncBatchNorm',
   forward = function(ctx, x, weight, bias, statistics)
      ctx:saveForBackward(x, weight)
      ctx.mean, ctx.variance, ctx.count, ctx.eps = unpack(statistics)
      return ops.batchNorm(x, weight or false, bias or false, ctx.mean, ctx.variance, ctx.eps)
   end,
   backward = backward,
}

local function measured(x, weight, bias, eps, isAlone)
   local mean, variance, count = engine.recording(false, measure, x, isAlone)
   if count < 2 and not isAlone then
      TH.raise('nn.SyncBatchNorm: training needs more than one value for each channel')
   end
   local result = normalise(x, weight, bias, { mean, variance, count, eps })
   return result, mean, variance * (count / (count - 1))
end

-- A rank captures a graph whenever it meets a new shape, so the trial call must involve no other.
local function rehearse(x, weight, bias, eps) return measured(x, weight, bias, eps, true) end

---Every rank calls it together, in the backward pass too. Their batches may differ in size.
---@param x torch.Tensor
---@param weight? torch.Tensor
---@param bias? torch.Tensor
---@param eps number
---@return torch.Tensor result
---@return torch.Tensor mean
---@return torch.Tensor variance the unbiased one
function syncnorm.measured(x, weight, bias, eps)
   return passes.inLua(measured, rehearse, x, weight, bias, eps)
end

return syncnorm
