local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local tree = require 'torch.internal.tree'

---PyTorch's ways of giving parameters their first values. Each function changes a tensor in place,
---also one that is tracked, and returns it. Those that draw take a `generator`.
---```lua
---local layer = nn.Linear(4, 2):requireGrad()
---nn.init.kaimingNormal(layer.weight, { nonlinearity = 'relu' })
---print(nn.init.zeros(layer.bias)) --> {0, 0}
---```
---@class nn.init
local init = {}

local FINITE, AMOUNT = option.finite, option.amount

local GENERATOR = {
   text = 'a torch.Generator',
   accepts = function(v) return torch.isTypeOf(v, 'torch.Generator') end,
}

---x as it may be written, if it has from `least` to `most` dimensions.
local function writable(x, name, least, most)
   local dims = arguments.tensor(x, name):dim()
   if dims < (least or 0) or dims > (most or dims) then
      local range = most == least and least
         or most and least .. ' to ' .. most
         or least .. ' or more'
      TH.raise('%s: expected a tensor of %s dimensions, got %s', name, range, tree.describe(x))
   end
   return x:detach()
end

---Calls `fill(x, how)`. For a global tensor each rank fills a whole one, and the first rank's
---counts.
local function fillAlike(fill, x, how)
   if not x.mesh then return fill(x, how) end
   local whole = x:fullTensor():clone()
   fill(whole, how)
   x:copy(require('torch.distributed.internal.global').sharedLike(whole, x))
end

---Makes a function that draws: `fill` gets x as it may be written, and the options.
local function drawing(name, known, fill, least, most)
   known.generator = GENERATOR
   local read = option.reader(name, known)
   return function(x, options)
      local how, values = read(options), writable(x, name, least, most)
      if not handles.isFloating(x) then
         TH.raise('%s: expected floating-point numbers, got %s', name, tree.describe(x))
      end
      if x:nElement() > 0 then fillAlike(fill, values, how) end
      return x
   end
end

local function doubles(...) return torch.DoubleTensor(...) end

---`x:uniform(a, b)` or `x:normal(a, b)`. A generator that is given is the CPU's.
local function draw(x, method, how, a, b)
   if not how.generator then return x[method](x, a, b) end
   local values = doubles(x:nElement())
   return x:copy(values[method](values, how.generator, a, b))
end

local function checkRange(name, a, b)
   if a > b then TH.raise('%s: a must not be above b, but they are %g and %g', name, a, b) end
end

---Draws evenly from `a` to `b`, which are 0 and 1 by default.
---@type fun(x: torch.Tensor, options?: { a?: number, b?: number }): torch.Tensor
init.uniform = drawing('uniform', { a = { FINITE, 0 }, b = { FINITE, 1 } }, function(x, how)
   checkRange('uniform', how.a, how.b)
   draw(x, 'uniform', how, how.a, how.b)
end)

---Draws from a normal distribution, by default the standard one.
---@type fun(x: torch.Tensor, options?: { mean?: number, std?: number }): torch.Tensor
init.normal = drawing(
   'normal',
   { mean = { FINITE, 0 }, std = { AMOUNT, 1 } },
   function(x, how) draw(x, 'normal', how, how.mean, how.std) end
)

---Candidates for standard normal values from `low` to `high`, and a mask of those that are taken.
---`high` is the further from 0. Where a normal draw would often miss, they come from an exponential
---distribution (Robert, 1995), so about half are taken whatever the range.
local function propose(count, low, high, how)
   if low <= -1 then
      local z = draw(doubles(count), 'normal', how, 0, 1)
      return z, z:ge(low):cmul(z:le(high))
   end
   local rate = low / 2 + math.sqrt(low * low / 4 + 1)
   local mass, peak = 1 - math.exp(-rate * (high - low)), math.min(rate, high)
   local z = draw(doubles(count), 'uniform', how, 0, 1):mul(-mass):log1p():div(-rate):add(low)
   local logChance = (z - rate):pow(2):add(-(peak - rate) ^ 2):mul(-0.5)
   return z, draw(doubles(count), 'uniform', how, 0, 1):log():le(logChance)
end

local function truncated(count, low, high, how)
   local values, done = doubles(count), 0
   while done < count do
      local z, isTaken = propose(count - done, low, high, how)
      local taken = z:maskedSelect(isTaken)
      if taken:nElement() > 0 then values:narrow(1, done + 1, taken:nElement()):copy(taken) end
      done = done + taken:nElement()
   end
   return values
end

---Beyond this many deviations, all the mass is at the nearer end as far as a double can tell.
local FARTHEST = 1e8

local BOUND = option.numbers('a number', function(v) return v == v end)

local TRUNCATED = {
   mean = { FINITE, 0 },
   std = { option.numbers('above 0', function(v) return v > 0 and v < math.huge end), 1 },
   a = { BOUND, -2 },
   b = { BOUND, 2 },
}

---Draws from the part of a normal distribution that lies from `a` to `b`. Those are -2 and 2 by
---default, and are values, not multiples of `std`.
---@type fun(x: torch.Tensor, options?: { mean?: number, std?: number, a?: number, b?: number }):
---torch.Tensor
init.truncNormal = drawing('truncNormal', TRUNCATED, function(x, how)
   checkRange('truncNormal', how.a, how.b)
   local low, high, scale = (how.a - how.mean) / how.std, (how.b - how.mean) / how.std, how.std
   if -low > high then
      low, high, scale = -high, -low, -scale
   end
   if low > FARTHEST then return x:fill(scale > 0 and how.a or how.b) end
   x:copy(truncated(x:nElement(), low, high, how):mul(scale):add(how.mean):clamp(how.a, how.b))
end)

---Fills x with a number.
---@param x torch.Tensor
---@param value number
---@return torch.Tensor x
function init.constant(x, value)
   writable(x, 'constant'):fill(arguments.number(value, 'constant'))
   return x
end

---Fills x with ones.
---@param x torch.Tensor
---@return torch.Tensor x
function init.ones(x) return init.constant(arguments.tensor(x, 'ones'), 1) end

---Fills x with zeros.
---@param x torch.Tensor
---@return torch.Tensor x
function init.zeros(x) return init.constant(arguments.tensor(x, 'zeros'), 0) end

---Makes a matrix the identity, so that a linear layer passes on as many inputs as it can.
---@param x torch.Tensor
---@return torch.Tensor x
function init.eye(x)
   local values = writable(x, 'eye', 2, 2)
   if x:nElement() > 0 then values:copy(doubles():eye(x:size(1), x:size(2))) end
   return x
end

local readDirac = option.reader('dirac', { groups = { option.period, 1 } })

---The same for the weight of a convolution.
---@param x torch.Tensor
---@param options? { groups?: integer } the convolution's, 1 by default
---@return torch.Tensor x
function init.dirac(x, options)
   local groups, centre = readDirac(options).groups, writable(x, 'dirac', 3, 5)
   if x:size(1) % groups ~= 0 then
      TH.raise('dirac: cannot split %d channels into %d groups', x:size(1), groups)
   end
   if centre:zero():nElement() == 0 then return x end
   for d = x:dim(), 3, -1 do
      centre = centre:select(d, math.floor(x:size(d) / 2) + 1)
   end
   for _, group in ipairs(centre:split(x:size(1) / groups)) do
      init.eye(group)
   end
   return x
end

local LEAKY = 'leaky'

local GAINS =
   { tanh = 5 / 3, relu = math.sqrt(2), selu = 3 / 4, leaky_relu = LEAKY, leakyRelu = LEAKY }
GAINS.linear, GAINS.sigmoid = 1, 1
for dims = 1, 3 do
   for _, name in ipairs { 'conv%dd', 'conv_transpose%dd', 'convTranspose%dd' } do
      GAINS[name:format(dims)] = 1
   end
end

local NONLINEARITY = option.oneOf(GAINS)

local function gainOf(gain, slope)
   if gain ~= LEAKY then return gain end
   return math.sqrt(2 / (1 + slope ^ 2))
end

local readGain = option.reader('calculateGain', { param = { FINITE, 0.01 } })

---The factor on a weight's deviation that makes up for an activation.
---```lua
---print(nn.init.calculateGain 'tanh') --> 1.6667
---```
---@param nonlinearity string such as 'linear', 'conv2d', 'sigmoid', 'tanh', 'relu', 'leaky_relu' or
---'selu'
---@param options? { param?: number } the slope of a leaky ReLU, 0.01 by default
---@return number
function init.calculateGain(nonlinearity, options)
   local gain = option.read('calculateGain', 'the nonlinearity', NONLINEARITY, nonlinearity)
   return gainOf(gain, readGain(options).param)
end

---How many inputs each output of a weight has, or with the dimension 2 how many outputs each input.
local function fan(x, dim) return x:nElement() / x:size(dim) end

local function uniformly(x, how, deviation)
   draw(x, 'uniform', how, -deviation * math.sqrt(3), deviation * math.sqrt(3))
end

local function normally(x, how, deviation) draw(x, 'normal', how, 0, deviation) end

---@return fun(x: torch.Tensor, options?: { gain?: number }): torch.Tensor
local function xavier(name, fill)
   local function scaled(x, how) fill(x, how, how.gain * math.sqrt(2 / (fan(x, 1) + fan(x, 2)))) end
   return drawing(name, { gain = { AMOUNT, 1 } }, scaled, 2)
end

---Glorot's rule: the deviation is `gain` * sqrt(2 / (fan-in + fan-out)).
init.xavierUniform, init.xavierNormal =
   xavier('xavierUniform', uniformly), xavier('xavierNormal', normally)

---@class nn.init.KaimingOptions
---@field a? number the slope of a leaky ReLU, 0 by default
---@field mode? 'fan_in'|'fan_out' the first keeps the variance going forward, the other going back
---@field nonlinearity? string as for `nn.init.calculateGain`, 'leaky_relu' by default

---@return fun(x: torch.Tensor, options?: nn.init.KaimingOptions): torch.Tensor
local function kaiming(name, fill)
   local known = {
      a = { FINITE, 0 },
      mode = { option.oneOf { fan_in = 1, fanIn = 1, fan_out = 2, fanOut = 2 }, 'fan_in' },
      nonlinearity = { NONLINEARITY, 'leaky_relu' },
   }
   local function scaled(x, how)
      fill(x, how, gainOf(how.nonlinearity, how.a) / math.sqrt(fan(x, how.mode)))
   end
   return drawing(name, known, scaled, 2)
end

---He's rule: the deviation is the gain of the nonlinearity over the square root of the fan.
init.kaimingUniform, init.kaimingNormal =
   kaiming('kaimingUniform', uniformly), kaiming('kaimingNormal', normally)

local function orthogonal(x, how)
   local rows, columns = x:size(1), fan(x, 1)
   local tall = doubles(math.max(rows, columns), math.min(rows, columns))
   local q, r = torch.qr(draw(tall, 'normal', how, 0, 1))
   -- With the signs that the factorisation has chosen, not all such matrices would be as likely.
   q:cmul(r:diag():sign():view(1, -1):expandAs(q))
   x:copy((rows < columns and q:t() or q):mul(how.gain))
end

---Draws orthonormal rows, or columns if there are fewer of those, and multiplies them by `gain`.
---The dimensions after the first count as one.
---@type fun(x: torch.Tensor, options?: { gain?: number }): torch.Tensor
init.orthogonal = drawing('orthogonal', { gain = { FINITE, 1 } }, orthogonal, 2)

local readSparse = option.reader('sparse', { std = { AMOUNT, 0.01 }, generator = GENERATOR })

---Draws a matrix from a normal distribution, and zeroes a share of each column.
---@param x torch.Tensor
---@param sparsity number that share
---@param options? { std?: number } 0.01 by default
---@return torch.Tensor x
function init.sparse(x, sparsity, options)
   local how, values = readSparse(options), writable(x, 'sparse', 2, 2)
   local zeros = math.ceil(option.read('sparse', 'sparsity', option.share, sparsity) * x:size(1))
   fillAlike(function(whole)
      init.normal(whole, { std = how.std, generator = how.generator })
      if zeros == 0 or x:nElement() == 0 then return end
      local _, order = draw(doubles(x:size()), 'uniform', how, 0, 1):sort(1)
      whole:scatter(1, order:narrow(1, 1, zeros), 0)
   end, values)
   return x
end

return init
