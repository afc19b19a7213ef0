---The rows of `pointwise.def`, each as its expression there. They get their tensors, and then the
---numbers a and b.
local Value = require 'nn.onnx.export.Value'

local rows = {}

local function named(op)
   return function(x) return (x:op(op)) end
end

local UNARY = [[
   abs=Abs acos=Acos acosh=Acosh asin=Asin asinh=Asinh atan=Atan atanh=Atanh ceil=Ceil cos=Cos
   cosh=Cosh erf=Erf exp=Exp floor=Floor gelu=Gelu log=Log neg=Neg relu=Relu roundEven=Round
   sigmoid=Sigmoid sin=Sin sinh=Sinh softsign=Softsign sqrt=Sqrt flatSqrt=Sqrt tan=Tan tanh=Tanh
]]
for row, op in UNARY:gmatch('(%w+)=(%w+)') do
   rows[row] = named(op)
end

local abs, exp, log, sigmoid = rows.abs, rows.exp, rows.log, rows.sigmoid
local isNan = named 'IsNaN'

local function isFinite(x) return (x - x):eq(0) end

---Products in which a zero is strong: it cancels an infinity or a NaN.
local function weighed(weight, x) return weight:eq(0):choose(0, weight * x) end

-- Arithmetic

for row, operation in pairs { add = Value.__add, mul = Value.__mul, div = Value.__div } do
   rows[row], rows[row .. 'Scalar'] = operation, operation
end
rows.sub = Value.__sub

function rows.scalarDiv(x, a) return a / x end
function rows.affine(x, a, b) return x * a + b end
function rows.addScaled(x, y, a) return x + y * a end
function rows.combine(x, y, a, b) return x * a + y * b end
function rows.lerp(x, y, a) return x + (y - x) * a end
function rows.scaledMul(x, y, a) return x * a * y end
function rows.addcmul(x, y, z, a) return x + y * a * z end
function rows.addcdiv(x, y, z, a) return x + y * a / z end
function rows.weigh(x, y, a) return weighed(x * a, y) end
function rows.weighInverse(x, y, a) return x:eq(0):choose(0, x * a / y) end
function rows.divOrZero(x, y) return x:eq(0):either(y:eq(0)):choose(0, x / y) end

function rows.weighGrad(x, y, z, a)
   return weighed(x * a, z:eq(0):both(isFinite(y):op('Not')):choose(0, y))
end

function rows.strongMul(x, y, a)
   if a == 0 then return isNan(x + y):choose(0, x:beside(0)) end -- zeros of their joint shape
   return x:eq(0):either(y:eq(0)):choose(0, x * a * y)
end

local function floored(x, y) return x:op('Mod', { x:beside(y) }) end

---Runtimes take the truncated one of longs through doubles, but the floored one exactly.
function rows.fmod(x, y)
   if x:isFloating() then return x:op('Mod', { x:beside(y) }, { fmod = 1 }) end
   return x - x / y * y
end

function rows.remainder(x, y)
   if not x:isFloating() then return floored(x, y) end
   local rest, divisor = rows.fmod(x, y), x:beside(y)
   return rest:ne(0):both(rest:lt(0):op('Xor', { divisor:lt(0) })):choose(rest + divisor, rest)
end

rows.fmodScalar, rows.remainderScalar = rows.fmod, rows.remainder

-- Powers and logarithms

rows.pow, rows.powScalar = Value.__pow, Value.__pow

function rows.square(x) return x * x end
function rows.rsqrt(x) return (x:op('Sqrt'):op('Reciprocal')) end
function rows.scalarPow(x, a) return x:beside(a) ^ x end
function rows.log2(x) return log(x) / math.log(2) end
function rows.erfc(x) return 1 - rows.erf(x) end

---These two correct for the rounding of a sum with 1.
function rows.log1p(x)
   local sum = x + 1
   return isFinite(x / sum):choose(log(sum) - (sum - 1 - x) / sum, log(sum))
end

function rows.expm1(x)
   local power = exp(x)
   local corrected = power:eq(1):choose(x, (power - 1) * x / log(power))
   return abs(x):lt(1):choose(corrected, power - 1)
end

function rows.binade(x)
   local near = x:beside(2) ^ rows.floor(rows.log2(x) - 0.5)
   return x:gt(0):both(isFinite(x)):choose((near * 2):le(x):choose(near * 2, near), 1)
end

function rows.atan2(x, y)
   local isBelow = (1 / x):lt(0):either(x:lt(0))
   local turned = (1 / y)
      :lt(0)
      :either(y:lt(0))
      :choose(isBelow:choose(-math.pi, x:beside(math.pi)), 0)
   return x:eq(0):both(y:eq(0)):choose(0, rows.atan(x / y)) + turned
end

function rows.overSquares(x, y)
   local larger = abs(x):max(abs(y))
   return x / larger / (rows.square(x / larger) + rows.square(y / larger)) / larger
end

-- Signs and rounding

function rows.sign(x) return x:gt(0):cast(x.type) - x:lt(0):cast(x.type) end
function rows.trunc(x) return x:lt(0):choose(rows.ceil(x), rows.floor(x)) end
function rows.frac(x) return x - rows.trunc(x) end

function rows.round(x)
   return abs(rows.frac(x)):ge(0.5):choose(rows.trunc(x) + rows.sign(x), rows.trunc(x))
end

-- Choices

---A bound beside integers, which may be beyond them.
local function bound(x, number)
   local limit = not x:isFloating() and (x.type == 'int64' and 2 ^ 63 - 1024 or 2 ^ 31 - 1)
   if not (limit and tonumber(number)) then return x:beside(number) end
   return x:beside(math.max(-limit, math.min(number, limit)))
end

rows.maximum, rows.minimum = Value.max, Value.min

function rows.clamp(x, a, b)
   if x.type == 'int64' then return x:max(bound(x, a)):min(bound(x, b)) end
   return (x:op('Clip', { bound(x, a), bound(x, b) }))
end

function rows.shareOfLarger(x, y) return x:lt(y):choose(0, x:eq(y):choose(0.5, x:beside(1))) end
function rows.within(x, y, a, b) return y:ge(a):both(y:le(b)):choose(x, 0) end
function rows.where(x, y, m) return m:choose(x, y) end
function rows.maskedFill(x, m, a) return m:choose(a, x) end
function rows.fillNonFinite(x, m, a) return m:choose(isFinite(x):choose(x, a), x) end

-- Bits

for row, op in pairs { bitAnd = 'And', bitOr = 'Or', bitXor = 'Xor' } do
   rows[row] = function(x, y)
      y = x:beside(y)
      local areMasks = (x.castFrom or x).type == 'bool' and (y.castFrom or y).type == 'bool'
      if areMasks then return (x:cast('bool'):op(op, { y:cast('bool') })) end
      return (x:op('Bitwise' .. op, { y }))
   end
   rows[row .. 'Scalar'] = rows[row]
end

local WIDTHS = { uint8 = 8, int8 = 8, int16 = 16, int32 = 32 }

---Integers shift as unsigned ones of their own width.
local function shifted(x, bits, own)
   if x:isFloating() then return x * x:beside(2) ^ bits end
   local wide, count = x:cast('int64'), bits:cast('int64')
   if WIDTHS[own] then wide = floored(wide, 2 ^ WIDTHS[own]) end
   local function shift(direction)
      local amount = abs(count):min(63):cast('uint64')
      return wide:cast('uint64'):op('BitShift', { amount }, { direction = direction }):cast('int64')
   end
   return abs(count):ge(64):choose(0, count:ge(0):choose(shift 'LEFT', shift 'RIGHT'))
end

function rows.shiftLeft(x, y, _, _, own) return shifted(x, y, own) end
function rows.shiftRight(x, y, _, _, own) return shifted(x, -y, own) end
function rows.shiftScalar(x, a, _, own) return shifted(x, x:beside(a), own) end

-- Comparisons. Integers compare rightly with any number.

for test in ('lt le gt ge eq ne'):gmatch('%S+') do
   rows[test] = Value[test]
   rows[test .. 'Scalar'] = function(x, a)
      local fits = x:isFloating() or tonumber(a) and a % 1 == 0 and math.abs(a) < 2 ^ 31
      return Value[test](fits and x or x:cast('double'), a)
   end
end

-- Activations, and their derivatives: there x is the gradient.

local NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)
local GELU_1, GELU_3 = 4 * NORMAL_PEAK, 0.044715 * 4 * NORMAL_PEAK

local function gatedSlope(x, gate, rate) return gate * (x * (1 - gate) * rate + 1) end

function rows.tanhGrad(x, y) return weighed(x, 1 - y * y) end
function rows.sigmoidGrad(x, y) return weighed(x, y * (1 - y)) end
function rows.thresholdGrad(x, y, a) return y:le(a):choose(0, x) end
function rows.leakyReluGrad(x, y, a) return y:gt(0):choose(x, x * a) end
function rows.prelu(x, y) return x:gt(0):choose(x, x * y) end
function rows.preluGrad(x, y, z) return y:gt(0):choose(x, x * z) end
function rows.slopeGrad(x, y, z) return y:gt(0):choose(0, weighed(x, z)) end
function rows.eluGrad(x, y, z, a) return weighed(x, y:gt(0):choose(1, z + a)) end
function rows.hardTanhGrad(x, y, a, b) return y:le(a):either(y:ge(b)):choose(0, x) end
function rows.hardShrink(x, a) return abs(x):le(a):choose(0, x) end
function rows.softShrink(x, a) return abs(x):le(a):choose(0, x - rows.sign(x) * a) end
function rows.shrinkGrad(x, y, a) return abs(y):le(a):choose(0, x) end
function rows.logSigmoid(x) return -rows.neg(x):op('Softplus') end
function rows.logSigmoidGrad(x, y) return weighed(x, sigmoid(-y)) end
function rows.siluGrad(x, y) return weighed(x, gatedSlope(y, sigmoid(y), 1)) end
function rows.geluTanh(x) return (x:op('Gelu', {}, { approximate = 'tanh' })) end
function rows.scaleGradient(x) return x end

---ONNX Runtime makes one operator of the second form, which it lacks for doubles.
function rows.silu(x) return x.type == 'double' and x / (exp(-x) + 1) or x * sigmoid(x) end

rows.hardTanh, rows.addGradient = rows.clamp, rows.scaleGradient

function rows.threshold(x, a, b)
   if a == 0 and b == 0 then return rows.relu(x) end
   return x:le(a):choose(b, x)
end

function rows.leakyRelu(x, a) return (x:op('LeakyRelu', {}, { alpha = { float = a } })) end
function rows.elu(x, a) return (x:op('Elu', {}, { alpha = { float = a } })) end
function rows.softplus(x, a, b) return (x * a):gt(b):choose(x, (x * a):op('Softplus') / a) end

function rows.softplusGrad(x, y, a, b)
   local scaled = y * a
   return scaled:gt(b):choose(x, weighed(x, sigmoid(scaled)))
end

function rows.geluGrad(x, y)
   return weighed(x, (rows.erf(y * 0.5 ^ 0.5) + 1) / 2 + y * NORMAL_PEAK * exp(y * y * -0.5))
end

function rows.geluTanhGrad(x, y)
   local gate = sigmoid(y * (y * y * GELU_3 + GELU_1))
   return weighed(x, gatedSlope(y, gate, y * y * (3 * GELU_3) + GELU_1))
end

function rows.binaryEntropy(x, y)
   return -(y * log(x):max(-100) + (1 - y) * rows.log1p(-x):max(-100))
end

local of = {}

for name, row in pairs(rows) do
   ---Halves would round a row's numbers, which the kernels keep as floats.
   of[name] = function(c, ...)
      local list, hasNumbers = { ... }, c.a.a or c.a.b
      for i, x in ipairs(list) do
         list[i] = hasNumbers and x.type == 'float16' and x:cast('float') or x
      end
      table.move({ c.a.a or 0, c.a.b or 0, c.declared }, 1, 3, #list + 1, list)
      return row(unpack(list))
   end
end

return { of = of, moves = { where = true, maximum = true, minimum = true } }
