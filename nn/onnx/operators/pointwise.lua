---Arithmetic, logic, activations and casts. A bool is a byte that is 0 or 1.
local TH = require 'torch.internal.TH'
local arrays = require 'nn.onnx.operators.arrays'
local define = require 'nn.onnx.operators.define'
local handles = require 'torch.internal.handles'

local C, ops, operator = TH.C, arrays.ops, define.operator
local choice, flag, float = define.choice, define.flag, define.float

local UNARY = [[
   Abs=abs Acos=acos Acosh=acosh Asin=asin Asinh=asinh Atan=atan Atanh=atanh Ceil=ceil Cos=cos
   Cosh=cosh Exp=exp Floor=floor IsNaN=nanMask Log=log Neg=neg Round=roundEven Sigmoid=sigmoid
   Sin=sin Sinh=sinh Softsign=softsign Sqrt=sqrt Tan=tan Tanh=tanh
]]
for name, op in UNARY:gmatch('(%w+)=(%w+)') do
   operator(name, 'x', function(_, x) return ops[op](x) end)
end

local BINARY = [[
   And=bitAnd BitwiseAnd=bitAnd BitwiseOr=bitOr BitwiseXor=bitXor Equal=eq Greater=gt
   GreaterOrEqual=ge Less=lt LessOrEqual=le Or=bitOr Xor=bitXor
]]
for name, op in BINARY:gmatch('(%w+)=(%w+)') do
   operator(name, 'a b', function(_, x, y) return ops[op](x, y) end)
end

-- Arithmetic

local function isNumber(value) return type(value) == 'number' end

local function arithmetic(name, ofTensors, withNumber)
   operator(
      name,
      'a b:operand',
      function(_, x, y) return (isNumber(y) and withNumber or ofTensors)(x, y) end
   )
end

arithmetic('Add', ops.add, ops.addScalar)
arithmetic('Sub', ops.sub, function(x, y) return ops.addScalar(x, -y) end)
arithmetic('Mul', ops.mul, ops.mulScalar)
arithmetic('Div', ops.div, ops.divScalar)

---The exponent may have another type than the base, whose type the result has.
arithmetic('Pow', function(x, y)
   if handles.isFloating(x) or not handles.isFloating(y) then
      return ops.pow(x, arrays.castLike(y, x))
   end
   return arrays.viaFloating(x, ops.pow, arrays.cast(y, C.TH_DOUBLE))
end, function(x, y) return arrays.viaFloating(x, ops.powScalar, y) end)

operator(
   'Mod',
   { 'a b', fmod = flag(0) },
   function(a, x, y) return (a.fmod and ops.fmod or ops.remainder)(x, y) end
)

local function folded(op, list)
   local result = list[1]
   for i = 2, #list do
      result = ops[op](result, list[i])
   end
   return result
end

for name, op in pairs { Sum = 'add', Max = 'maximum', Min = 'minimum' } do
   operator(name, 'data...', function(_, list) return { folded(op, list) } end)
end

operator(
   'Mean',
   'data...',
   function(_, list) return { ops.divScalar(folded('add', list), #list) } end
)
operator('Reciprocal', 'x', function(_, x) return ops.scalarDiv(x, 1) end)
operator('Erf', 'x', function(_, x) return arrays.viaFloating(x, ops.erf) end)

operator(
   'Sign',
   'x',
   function(_, x)
      return handles.isFloating(x) and ops.where(x, ops.sign(x), ops.nanMask(x)) or ops.sign(x)
   end
)

---Where the bounds cross, the upper one wins. Those that were attributes are floats.
operator('Clip', 'x min:operand?@ max:operand?@', function(_, x, low, high)
   if isNumber(low or 0) and isNumber(high or 0) then
      high = high or math.huge
      return ops.clamp(x, math.min(low or -math.huge, high), high)
   end
   local function bound(b) return isNumber(b) and arrays.full(x, {}, b) or arrays.reshape(b, {}) end
   if low then x = ops.maximum(x, bound(low)) end
   return high and ops.minimum(x, bound(high)) or x
end)

-- Logic

operator('Not', 'x', function(_, x) return ops.eqScalar(x, 0) end)
operator('BitwiseNot', 'x', function(_, x) return ops.addScalar(ops.neg(x), -1) end)
operator('Where', 'condition x y', function(_, mask, x, y) return ops.where(x, y, mask) end)

operator(
   'BitShift',
   { 'x y', direction = define.required(choice('LEFT', 'RIGHT')) },
   function(a, x, y) return (a.direction == 'LEFT' and ops.shiftLeft or ops.shiftRight)(x, y) end
)

operator('IsInf', { 'x', detect_negative = flag(1), detect_positive = flag(1) }, function(a, x)
   local below = ops.eqScalar(x, a.detect_negative and -math.huge or 0 / 0)
   return ops.bitOr(below, ops.eqScalar(x, a.detect_positive and math.huge or 0 / 0))
end)

-- Activations

local function hardSigmoid(x, alpha, beta) return ops.clamp(ops.affine(x, alpha, beta), 0, 1) end

local function softplus(x) return ops.softplus(x, 1, 40) end

operator(
   'Relu',
   'x',
   function(_, x) return handles.isFloating(x) and ops.relu(x) or ops.clamp(x, 0, math.huge) end
)

operator(
   'Celu',
   { 'x', alpha = float(1) },
   function(a, x) return ops.mulScalar(ops.elu(ops.divScalar(x, a.alpha), 1), a.alpha) end
)

operator('Elu', { 'x', alpha = float(1) }, function(a, x) return ops.elu(x, a.alpha) end)

operator(
   'Gelu',
   { 'x', approximate = choice('none', 'tanh') },
   function(a, x) return (a.approximate == 'tanh' and ops.geluTanh or ops.gelu)(x) end
)

operator(
   'HardSigmoid',
   { 'x', alpha = float(0.2), beta = float(0.5) },
   function(a, x) return hardSigmoid(x, a.alpha, a.beta) end
)

operator('HardSwish', 'x', function(_, x) return ops.mul(x, hardSigmoid(x, 1 / 6, 0.5)) end)
operator(
   'LeakyRelu',
   { 'x', alpha = float(0.01) },
   function(a, x) return ops.leakyRelu(x, a.alpha) end
)
operator('Mish', 'x', function(_, x) return ops.mul(x, ops.tanh(softplus(x))) end)
operator('Softplus', 'x', function(_, x) return softplus(x) end)

operator('PRelu', { 'x slope', since = 7 }, function(_, x, slope)
   if handles.isFloating(x) then return ops.prelu(x, slope) end
   return ops.where(x, ops.mul(x, slope), ops.geScalar(x, 0))
end)

local SELU =
   { 'x', since = 6, alpha = float(1.6732631921768188), gamma = float(1.0507010221481323) }
operator('Selu', SELU, function(a, x) return ops.mulScalar(ops.elu(x, a.alpha), a.gamma) end)

operator('Shrink', { 'x', bias = float(0), lambd = float(0.5) }, function(a, input)
   return arrays.viaFloating(input, function(x)
      local moved = ops.addScaled(x, ops.sign(x), -a.bias)
      return ops.maskedFill(moved, ops.leScalar(ops.abs(x), a.lambd), 0)
   end)
end)

operator(
   'Swish',
   { 'x', alpha = float(1) },
   function(a, x)
      return a.alpha == 1 and ops.silu(x) or ops.mul(x, ops.sigmoid(ops.mulScalar(x, a.alpha)))
   end
)

operator(
   'ThresholdedRelu',
   { 'x', alpha = float(1) },
   function(a, x) return ops.threshold(x, a.alpha, 0) end
)

-- Casts. `saturate` and `round_mode` concern only types of 8 bits, which are refused.

local CAST = { 'x', to = define.required(define.type()) }
local CAST_LIKE = { 'x like:sizes' }
for _, about in ipairs { CAST, CAST_LIKE } do
   about.saturate, about.round_mode = flag(1), define.text()
end

local function cast(x, name)
   return name == 'bool' and ops.neScalar(x, 0) or arrays.cast(x, define.dtypeOf(name))
end

operator('Cast', CAST, function(a, x) return cast(x, a.to) end)

operator('CastLike', CAST_LIKE, function(_, x, like)
   if arrays.dtypeOf(like) == C.TH_BYTE and arrays.dtypeOf(x) ~= C.TH_BYTE then
      TH.raise('it cannot tell whether to cast to bool or to uint8, which are both bytes')
   end
   return arrays.castLike(x, like)
end)
