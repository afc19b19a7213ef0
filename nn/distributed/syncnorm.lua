---Batch normalisation by the statistics of all the ranks' batches together.
local Function = require 'torch.autograd.Function'
local TH = require 'torch.internal.TH'
local engine = require 'torch.autograd.engine'
local exchange = require 'torch.distributed.internal.exchange'
local handles = require 'torch.internal.handles'
local job = require 'torch.distributed.internal.job'
local ops = require 'nn.internal.ops'
local parts = require 'torch.distributed.internal.parts'
local passes = require 'nn.protocol.passes'

local F, widened = nn.functional, handles.widened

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

local function computedType(x) return handles.types[handles.typeOf(handles.header(x)).computed] end

local function castLike(values, x) return ops.cast(values, handles.header(x).dtype) end

---A vector on the device of x, in the type in which x is computed.
local function beside(x, values)
   local moved = handles.beside(values, x)
   return ops.cast(moved, computedType(x).dtype)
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

---The count, the mean and the deviation of each channel, as doubles on the CPU.
local function ownMoments(x, channels)
   local moments, others = torch.DoubleTensor(3, channels):zero(), TH.C.TH_ALL_DIMS - 2
   if x:nElement() == 0 then return moments end
   x = widened(x)
   moments[1]:fill(x:nElement() / channels)
   moments[2]:copy(ops.wideMean(x, others))
   moments[3]:copy(ops.standardDeviation(x, others, 0, true))
   return moments
end

---Each rank sends its own moments, and no square is taken of them. So a large mean costs no
---precision, and huge values do not overflow.
---@return torch.Tensor mean
---@return torch.Tensor deviation
---@return number count
local function measure(x, isAlone)
   local channels, world = parts.shapeOf(x)[2], isAlone and { rank = 0, size = 1 } or job.world()
   local all = torch.DoubleTensor(world.size, 3, channels):zero()
   all[world.rank + 1] = ownMoments(x, channels)
   if not isAlone then sumOverRanks(all, 'moments') end
   local counts, means, deviations = unpack(all:split(1, 2))
   local total = counts:select(3, 1):sum()
   local shares = counts / math.max(total, 1)
   local mean = torch.cmul(shares, means):sum(1)
   local spreads = F.mul(torch.cat(deviations, F.sub(means, mean), 2), shares:sqrt())
   return mean:view(-1), torch.linalg.vectorNorm(spreads, { dim = { 1, 2 } }), total
end

---@class nn.internal.SyncStatistics
---@field mean torch.Tensor
---@field variance torch.Tensor with epsilon added
---@field zoom? torch.Tensor powers of two by which x is multiplied first, if the variance is
---extreme
---@field count number

---@return nn.internal.SyncStatistics
local function statisticsOf(x, mean, deviation, count, eps)
   local size = torch.cmax(deviation, math.sqrt(eps))
   local isExtreme = size:max() > 2 ^ 40 or size:min() < 2 ^ -40
   local zoom = isExtreme and ops.binade(size):cinv() or size:fill(1)
   local variance = torch.cmul(deviation, zoom):pow(2):add(torch.mul(zoom, math.sqrt(eps)):pow(2))
   return {
      mean = beside(x, torch.cmul(mean, zoom)),
      variance = beside(x, variance),
      zoom = isExtreme and beside(x, zoom) or nil,
      count = count,
   }
end

---@param statistics nn.internal.SyncStatistics
local function apply(x, weight, bias, statistics)
   if statistics.zoom then x = F.mul(x, perChannel(statistics.zoom, x)) end
   return ops.batchNorm(x, weight or false, bias or false, statistics.mean, statistics.variance, 0)
end

---The gradients of the weight and the bias are this rank's own, like those of any other layer.
---@param statistics nn.internal.SyncStatistics
---@param isWanted boolean whether the gradient of x is
local function gradientsOf(x, weight, statistics, gradOutput, isWanted)
   local normal = apply(x, nil, nil, statistics)
   local gradWeight, gradBias = channelSums(F.mul(normal, gradOutput)), channelSums(gradOutput)
   if not isWanted then return nil, gradWeight, gradBias end
   local means = sumOverRanks(F.stack { gradWeight, gradBias }, 'gradients'):div(statistics.count)
   local scale = torch.rsqrt(statistics.variance)
   if statistics.zoom then scale:cmul(statistics.zoom) end
   if weight then scale:cmul(weight) end
   local explained = apply(x, means[1], means[2], statistics)
   return F.mul(F.sub(gradOutput, explained), perChannel(scale, x)), gradWeight, gradBias
end

---Narrow tensors are widened only for the length of a pass: what is saved for it stays narrow.
local function backward(ctx, gradOutput)
   if engine.isRecording() then TH.raise('backward: nn.SyncBatchNorm has no second derivative') end
   local x, weight = ctx.savedTensors[1], ctx.savedTensors[2]
   local gradInput, gradWeight, gradBias = gradientsOf(
      widened(x),
      weight and widened(weight),
      ctx.statistics,
      widened(gradOutput),
      ctx.needsInputGrad[1]
   )
   local like = weight or x
   return gradInput and castLike(gradInput, x), castLike(gradWeight, like), castLike(gradBias, like)
end

local normalise = Function {
   name = 'nn.SyncBatchNorm',
   forward = function(ctx, x, weight, bias, statistics)
      ctx:saveForBackward(x, weight)
      ctx.statistics = statistics
      if not statistics.zoom then return apply(x, weight, bias, statistics) end
      weight, bias = weight and widened(weight), bias and widened(bias)
      return castLike(apply(widened(x), weight, bias, statistics), x)
   end,
   backward = backward,
}

local function measured(x, weight, bias, eps, isAlone)
   local mean, deviation, count = engine.recording(false, measure, x, isAlone)
   if count < 2 and not isAlone then
      TH.raise('nn.SyncBatchNorm: training needs more than one value for each channel')
   end
   local result = normalise(x, weight, bias, statisticsOf(x, mean, deviation, count, eps))
   -- An infinite variance would stay in the running one for good.
   local variance = deviation:pow(2):mul(count / (count - 1)):cmin(computedType(x).largest)
   return result, beside(x, mean), beside(x, variance)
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
