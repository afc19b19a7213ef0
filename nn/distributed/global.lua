---The rules by which `nn.functional` and the clipping of gradients take global tensors.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local global = require 'torch.distributed.internal.global'
local handles = require 'torch.internal.handles'
local layouts = require 'torch.distributed.internal.layouts'
local rules = require 'torch.distributed.internal.rules'

local F, BROADCAST = nn.functional, layouts.BROADCAST

local functional = {
   add = rules.pointwise(rules.sumsTensors),
   sub = rules.pointwise(rules.sumsTensors),
   mul = rules.pointwise(rules.scales),
   div = rules.pointwise(rules.divides),
   dropout = global.random(rules.pointwise()),
   matmul = rules.matmul,
}

for name in
   ([[pow maximum minimum where maskedFill isnan isinf isfinite relu leakyRelu elu gelu silu
      softplus sigmoid tanh logsigmoid erf expm1 log2]]):gmatch('%S+')
do
   functional[name] = rules.pointwise()
end

-- The bias is added apart, as a partial sum must have it only once.
function functional.linear(call)
   local how, x, weight = rules.options(call, 3), call[1], call[2]
   if not (how and global.is(weight)) or #weight.sizes ~= 2 or #x.sizes == 0 then
      return global.whole(call)
   end
   local bias, labels, result = how.bias, rules.labels(#x.sizes), rules.labels(#x.sizes)
   if bias and not (global.is(bias) and #bias.sizes == 1 and bias.sizes[1] == weight.sizes[1]) then
      return global.whole(call)
   end
   labels[#labels], result[#result], how.bias, call[3] = 'input', 'output', nil, how
   local product = global.byLabels(call, { labels, { 'output', 'input' } }, result)
   if not bias then return product end
   return F.add(product, product.sbp == BROADCAST and bias:toGlobal { sbp = BROADCAST } or bias)
end

---A rule for a function whose options name its dimensions.
local function overDims(follow)
   return function(call)
      local how = rules.options(call, 2)
      if not how then return global.whole(call) end
      return follow(call, rules.dimSet(call[1], how.dim), how.keepdim)
   end
end

-- Ties share a gradient by their count, which stages would lose.
local function extreme(call, set, keepdim)
   local how, isTracked = rules.options(call, 2, { keepdim = true }), call[1]:requiresGrad()
   local function reduce(x) return call.f(x, how) end
   return rules.inStages(call, set, keepdim, not isTracked and reduce or nil)
end

functional.sum = overDims(
   function(call, set, keepdim) return rules.along(call, set, keepdim, true) end
)
functional.mean = overDims(
   function(call, set, keepdim) return rules.mean(call, set, keepdim, F.sum) end
)
functional.amax, functional.amin = overDims(extreme), overDims(extreme)
functional.var, functional.argmax = overDims(rules.along), overDims(rules.along)
functional.softmax = overDims(function(call, set) return rules.along(call, set, true) end)
functional.logSoftmax = functional.softmax

function functional.logsumexp(call)
   local how = rules.options(call, 3)
   if not how then return global.whole(call) end
   local function reduce(x) return call.f(x, call[2], { keepdim = true }) end
   return rules.inStages(call, rules.dimSet(call[1], call[2]), how.keepdim, reduce)
end

global.overload(F, functional)

-- Clipping

local function gradientsOf(call)
   local list, seen = {}, {}
   for _, x in ipairs(global.operands(call)) do
      list[#list + 1], seen[x] = not seen[x] and x.grad or nil, true
   end
   return list
end

local MARGIN = 1e-6 -- as in TH_clipGradNorm

-- The gradients' norms stand in for them in the local function, which checks the call.
local function clipGradNorm(call)
   local gradients, standIns = gradientsOf(call), {}
   local order = type(call[3]) == 'table' and call[3].normType or 2
   for i, gradient in ipairs(gradients) do
      local norm = torch.linalg.vectorNorm(gradient, { ord = arguments.number(order, call.name) })
      norm = global.pieceAs(norm --[[@as any]], BROADCAST)
      standIns[i] = norm:clone():requireGrad()
      standIns[i].grad = norm
   end
   local total = call.f(standIns, call[2], call[3])
   local factor = handles.apply(TH.C.TH_clamp, call[2] / (total + MARGIN), 0, 1)
   for _, gradient in ipairs(gradients) do
      local piece = gradient:toLocal()
      piece:copy(F.mul(piece, factor:typeAs(piece)))
   end
   return global.new(total, BROADCAST)
end

local function clipGradValue(call)
   local pieces = {}
   for i, x in ipairs(global.operands(call)) do
      pieces[i] = x:toLocal()
   end
   return call.f(pieces, call[2])
end

local clipping = { clipGradNorm = clipGradNorm, clipGradValue = clipGradValue }
global.overload(nn.utils, clipping, function(_, name) return clipping[name] end)
