-- More rows for ops.lua: the functions and layers that have Torch7's names here, and that PyTorch
-- has in its lists for autocast or computes in several steps.
local I = require 'test.pytorch.inputs'
local draw = require 'test.support.draw'

local integer, tensor, floating = draw.integer, I.tensor, I.floating

local rows = {}

-- Each letter of `shapes` stands for a size, and each word for a tensor.
local function drawing(shapes, low, high)
   return function()
      local type, lengths, tensors = floating(), {}, {}
      for word in shapes:gmatch('%w+') do
         local sizes = {}
         for letter in word:gmatch('.') do
            lengths[letter] = lengths[letter] or tonumber(letter) or integer(2, 5)
            sizes[#sizes + 1] = lengths[letter]
         end
         tensors[#tensors + 1] = tensor(type, sizes, low, high)
      end
      return unpack(tensors)
   end
end

-- A row of two expressions.
local function row(name, arguments, lua, python)
   arguments = type(arguments) == 'string' and drawing(arguments) or arguments
   rows[#rows + 1] = { name, arguments, { lua = 'local y = ' .. lua, python = 'y = ' .. python } }
end

local function same(name, arguments, theirs)
   row(
      'torch.' .. name,
      arguments,
      'torch.' .. name .. '($*)',
      'torch.' .. (theirs or name) .. '($*)'
   )
end

---- Pointwise ----

for name in ('abs atan cos cosh exp sigmoid sin sinh tanh'):gmatch('%w+') do
   same(name, 'ab')
end
for name in ('acos asin log log1p rsqrt sqrt tan'):gmatch('%w+') do
   same(name, drawing('ab', 0.05, 0.95))
end
same('cinv', drawing('ab', 0.1, 3), 'reciprocal')
same('atan2', 'ab ab')
same('addcmul', 'ab ab ab')
same('addcdiv', drawing('ab ab ab', 0.5, 3))
row('torch.lerp', 'ab ab', 'torch.lerp($*, 0.3)', 'torch.lerp($*, 0.3)')
row('x:add(y)', 'ab ab', '$1:clone():add($2)', '$1.clone().add_($2)')
row('x:cmul(y)', 'ab ab', '$1:clone():cmul($2)', '$1.clone().mul_($2)')

---- Products ----

same('mm', 'ab bc')
same('mv', 'ab b')
same('ger', 'a b', 'outer')
same('bmm', 'nab nbc')
same('dot', 'a a')
same('addmm', 'ac ab bc')
same('addmv', 'a ab b')
same('addr', 'ab a b')
same('baddbmm', 'nac nab nbc')
same('addbmm', 'ac nab nbc')
row('x:addmm(a, b)', 'ac ab bc', '$1:clone():addmm($2, $3)', '$1.clone().addmm_($2, $3)')
row('torch.cross', 'a3 a3', 'torch.cross($*, 2)', 'torch.cross($*, 1)')
row('torch.match', 'ak bk', 'torch.match($*)', 'torch.cdist($*) ** 2')
row(
   'torch.xcorr2',
   '75 23',
   'torch.xcorr2($*)',
   'F.conv2d($1.unsqueeze(0), $2.reshape(1, 1, 2, 3)).squeeze(0)'
)

---- Reductions ----

same('trace', 'ab')
rows[#rows][3].mayBeFloat = "a GPU's kernel calls sum, which fake tensors do not"
row('torch.prod', 'ab', 'torch.prod($1, 2)', 'torch.prod($1, 1, keepdim=True)')
row('torch.cumprod', 'ab', 'torch.cumprod($1, 2)', 'torch.cumprod($1, 1)')
row('torch.std', 'a9', 'torch.std($1, 2)', 'torch.std($1, 1, keepdim=True)')
row('torch.norm', 'ab', 'torch.norm($1, 3, 2)', 'torch.norm($1, 3, 1, keepdim=True)')
row('torch.dist', 'ab ab', 'torch.dist($*)', 'torch.dist($*)')
row('torch.renorm', 'ab', 'torch.renorm($1, 2, 1, 2.5)', 'torch.renorm($1, 2, 0, 2.5)')

---- Indexing ----

local function indexing()
   local x, source = drawing('4b 6b')()
   return x, I.indices('Long', { 6 }, 4), source
end

row('x:index', indexing, '$1:index(1, $2) + $3', '$1.index_select(0, $2) + $3')
row('x:indexAdd', indexing, '$1:clone():indexAdd(1, $2, $3)', '$1.clone().index_add_(0, $2, $3)')

---- Linear algebra ----

-- A positive definite matrix, and a right side.
local function system()
   local a, b = drawing('nn nk', -0.5, 0.5)()
   for i = 0, a.sizes[1] - 1 do
      for j = 0, i do
         local above = 1 + j * a.strides[1] + i * a.strides[2]
         a.values[1 + i * a.strides[1] + j * a.strides[2]] = a.values[above] + (i == j and 3 or 0)
      end
   end
   return a, b
end

local function square() return (system()) end

local firstOfLapack = #rows + 1
same('inverse', square)
row('torch.gesv', system, 'torch.gesv($2, $1)', 'torch.linalg.solve($*)')
row('torch.trtrs', system, 'torch.trtrs($2, $1)', 'torch.triangular_solve($2, $1)[0]')
row('torch.potrf', square, "torch.potrf($1, 'L')", 'torch.linalg.cholesky($1)')
row('torch.potrs', system, "torch.potrs($2, $1, 'L')", 'torch.cholesky_solve($2, $1.tril())')
row('torch.potri', square, "torch.potri($1, 'L')", 'torch.cholesky_inverse($1.tril())')
row('torch.symeig', square, 'torch.symeig($1)', 'torch.linalg.eigvalsh($1)')
row('torch.svd', 'ab', 'select(2, torch.svd($1))', 'torch.linalg.svdvals($1)')
row('torch.qr', square, 'torch.qr($1)', 'torch.linalg.qr($1)[0]')
for i = firstOfLapack, #rows do
   rows[i][3].mayBeFloat = 'a GPU refuses 16 bits, which fake tensors do not'
end

---- Layers ----

local function layer(class, settings, arguments, python)
   local lua = ('nn.%s(%s):type($1:type())(%s)'):format(
      class,
      settings,
      arguments:find(' ') and '{ $* }' or '$1'
   )
   row('nn.' .. class, arguments, lua, python)
end

layer('Square', '', 'ab', '$1.square()')
layer('LogSigmoid', '', 'ab', 'F.logsigmoid($1)')
layer('SoftMin', '', 'ab', 'F.softmin($1, 1)')
layer('CosineDistance', '', 'a9 a9', 'F.cosine_similarity($*)')
layer('SpatialCrossMapLRN', '3, 0.5', '2cab', 'F.local_response_norm($1, 3, 0.5)')
layer('SpatialAdaptiveMaxPooling', '2, 3', 'c57', 'F.adaptive_max_pool2d($1, (3, 2))')
layer(
   'VolumetricMaxPooling',
   '2, 2, 2',
   'cabd',
   'F.max_pool3d($1.clone(memory_format=torch.contiguous_format), 2)'
)
layer('VolumetricAveragePooling', '2, 2, 2', 'cabd', 'F.avg_pool3d($1, 2)')

row('nn.BCECriterion', function()
   local x = drawing('ab', 0.05, 0.95)()
   return x, I.constant(x.type, x.sizes, 0, 1)
end, 'nn.BCECriterion()($*)', 'F.binary_cross_entropy($*)')
rows[#rows][3].mayBeFloat = 'a criterion computes in float'
rows[#rows][3].notOnGpu = 'it refuses, where this computes in float'

-- A module whose weights are the same on both sides.
local function weighted(class, settings, shapes, call, theirCall)
   local lua = 'nn.%s(%s):type($1:type())\nfor _, p in ipairs(y:parameters()) do\n'
      .. 'p:copy(torch.range(1, p:nElement()):sin():mul(32):floor() / 64)\nend\ny = %s'
   local theirs = 'torch.nn.%s(%s, dtype=$1.dtype, device=$1.device).requires_grad_(False)\n'
      .. 'for p in y.parameters():\n'
      .. ' p.copy_(torch.arange(1.0, p.numel() + 1).sin().mul(32).floor().view(p.shape) / 64)\n'
      .. 'y = %s'
   row(
      'nn.' .. class,
      shapes,
      lua:format(class, settings, call),
      theirs:format(class, settings, theirCall)
   )
   rows[#rows][3].makesWeights, rows[#rows][3].notOnGpu = true, 'its modules need a real one'
end

-- Whether PyTorch's autocast narrows an LSTM depends on the processor.
local NARROWED =
   ".to(torch.get_autocast_dtype('cpu') if torch.is_autocast_enabled('cpu') else $1.dtype)"

weighted('LSTM', '3, 4', 'tb3 1b4 1b4', 'y($1, { $2, $3 })', 'y($1, ($2, $3))[0]' .. NARROWED)
weighted('GRU', '3, 4', 'tb3 1b4', 'y($*)', 'y($*)[0]')
weighted(
   'MultiheadAttention',
   '4, 2',
   'qb4 kb4 qk',
   'y({ $1, $2, $2, attnMask = $3 })[1]',
   'y($1, $2, $2, attn_mask=$3)[0]'
)
weighted('Bilinear', '3, 4, 2', 'b3 b4', 'y { $* }', 'y($*)')

row('nn.PReLU', 'a3 3', 'nn.PReLU(3)\ny.weight = $2\ny = y:compute($1)', 'F.prelu($*)')

return function(op)
   for _, each in ipairs(rows) do
      op(unpack(each))
   end
end
