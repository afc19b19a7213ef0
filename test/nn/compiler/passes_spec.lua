local ir = require 'test.support.ir'

local X = '%x = input : Float[4x8]\n'

describe('common subexpression elimination', function()
   it(
      'merges equal calls, whatever their names and places',
      function()
         ir.turns('cse', X .. [[
         %a = exp %x at "a.lua:1"
         %b = exp %x at "b.lua:2"
         %c = mulScalar %a {a=2}
         %d = mulScalar %b {a=2}
         %y = add %c, %d
         output %y]], X .. [[
         %a = exp %x at "a.lua:1"
         %c = mulScalar %a {a=2}
         %y = add %c, %c
         output %y]])
      end
   )

   it(
      'keeps apart other numbers, random draws, checks and equal states',
      function()
         ir.leaves('cse', X .. [[
         %v = state : Float[4x8]
         %w = state : Float[4x8]
         %a = mulScalar %x {a=0}
         %b = mulScalar %x {a=-0}
         %r = normal {distribution=normal, b=1} : Float[4x8]
         %s = normal {distribution=normal, b=1} : Float[4x8]
         %c = check %x {last=1}
         %d = check %x {last=1}
         %y = cat %a, %b, %r, %s, %v, %w
         output %y]])
      end
   )

   it('merges repeated work but keeps random draws apart', function()
      local F = nn.functional
      local function twice(x) return F.dropout(F.gelu(x)) + F.dropout(F.gelu(x)) end
      local graph = nn.Graph(twice, { passes = { 'cse' } })
      graph(torch.randn(4, 8))
      assert.are.same({ gelu = 1, dropout = 2, add = 1 }, graph:stats().ops)
   end)
end)

describe('dead code elimination', function()
   it(
      'drops what leads nowhere',
      function()
         ir.turns('dce', X .. [[
         %w = state : Float[8]
         %a = exp %x
         %b = mul %a, %w
         output %x]], X .. 'output %x')
      end
   )

   it(
      'keeps inputs, writes, checks and random draws',
      function()
         ir.leaves('dce', X .. [[
         %unused = input : Float[2]
         %w = state {written=true} : Float[4x8]
         %r = uniform {distribution=uniform, b=1} : Float[3]
         %c = check %x {last=1}
         %a = exp %x
         write %w, %a]])
      end
   )
end)

describe('constant folding', function()
   it(
      'computes small results, and uniform ones of any size',
      function()
         ir.turns(
            'fold',
            [[
         %a = constant {values=[1, 2, 3]} : Float[3]
         %b = square %a
         %c = sum %b {dims=1}
         %ones = full {value=1} : Float[100x100]
         %d = affine %ones {a=2, b=3}
         output %c
         output %d]],
            [[
         %c = constant {values=[14]} : Float[1]
         %d = full {value=5} : Float[100x100]
         output %c
         output %d]]
         )
      end
   )

   it(
      'leaves states, draws, large results and longs that a double cannot hold',
      function()
         ir.leaves(
            'fold',
            [[
         %w = state : Float[3]
         %a = constant {values=[1, 2, 3]} : Float[3]
         %b = mul %a, %w
         %p = constant {values=[0.5, 0.5]} : Double[2]
         %r = bernoulli %p {distribution=bernoulli} : Float[2]
         %wide = expand %a : Float[100x3]
         %n = constant {values=[3037000499]} : Long[1]
         %square = mul %n, %n
         output %b
         output %r
         output %wide
         output %square]]
         )
      end
   )
end)

describe('simplification', function()
   it(
      'cancels transposes, views, copies and identities',
      function()
         ir.turns('simplify', X .. [[
         %a = permute %x {shape=[1, 0]}
         %b = permute %a {shape=[-1, 0]}
         %c = view %b : Float[32]
         %d = view %c : Float[2x16]
         %e = copy %d : Float[2x16]
         %f = mulScalar %e {a=1}
         %g = neg %f
         %h = neg %g
         %y = threshold %h
         output %y]], X .. [[
         %d = view %x : Float[2x16]
         %y = relu %d
         output %y]])
      end
   )

   it(
      'adds the gradient of a slice to that slice alone',
      function()
         ir.turns('simplify', X .. [[
         %row = input : Float[8]
         %a = spread %row {offset=8, shape=[8], stride=[1], whole=[4, 8]}
         %y = add %x, %a
         output %y]], X .. [[
         %row = input : Float[8]
         %part = strided %x {offset=8, shape=[8], stride=[1], whole=[4, 8]}
         %sum = add %part, %row
         %y = overwrite %x, %sum {offset=8, shape=[8], stride=[1], whole=[4, 8]}
         output %y]])
      end
   )

   it(
      'keeps what NaNs, types, layouts and gradients depend on',
      function()
         ir.leaves(
            'simplify',
            [[
         %x = input {tracked=true} : Float[4x8]
         %a = mulScalar %x {a=0}
         %b = sub %a, %a
         %c = copy %b : Double[4x8]
         %d = permute %c {shape=[1, 0]}
         %e = copy %d : Double[8x4]
         %f = threshold %e {a=0, b=1}
         %y = detach %f
         output %y]]
         )
      end
   )
end)

local HOW = 'stride=[1, 1], padding=[1, 1], dilation=[1, 1], groups=1'
local IMAGE = '%x = input : Float[2x4x6x6]\n%w = state : Float[4x4x3x3]\n%v = state : Float[4]\n'

-- Fills in the attributes of convolutions.
local function on(text) return IMAGE .. text:gsub('HOW', HOW) end

describe('automatic channels-last', function()
   it(
      'converts once, and keeps the layout through norms, pooling, casts and joins',
      function()
         ir.turns(
            'nhwc,cse',
            on [[
         %a = convolution %x, %w {HOW}
         %b = copy %a : Float[2x4x6x6]
         %c = batchNorm %b, _, _, _, %v, %v
         %d, %m = groupNorm %c {groups=2}
         %e = add %x, %d {contiguous=true}
         %f = cat %e, %x {dim=1, contiguous=true}
         %g = copy %f : Double[2x8x6x6]
         %y = averagePool %g {dims=2, size=[2, 2], stride=[2, 2], dilation=[1, 1]}
         output %y]],
            on [[
         %last = channelsLast %x : Float[2x4x6x6]
         %a = convolution %last, %w {HOW}
         %c = batchNorm %a, _, _, _, %v, %v
         %d, %m = groupNorm %c {groups=2}
         %e = add %last, %d
         %f = cat %e, %last {dim=1}
         %g = channelsLast %f : Double[2x8x6x6]
         %y = averagePool %g {dims=2, size=[2, 2], stride=[2, 2], dilation=[1, 1]}
         output %y]]
         )
      end
   )

   it(
      'converts back for a view that needs it',
      function()
         ir.turns(
            'nhwc',
            on [[
         %a = convolution %x, %w, %v {HOW}
         %y = view %a : Float[2x144]
         output %y]],
            on [[
         %last = channelsLast %x : Float[2x4x6x6]
         %a = convolution %last, %w, %v {HOW}
         %first = copy %a : Float[2x4x6x6]
         %y = view %first : Float[2x144]
         output %y]]
         )
      end
   )

   it(
      'leaves a graph without convolutions alone',
      function()
         ir.leaves(
            'nhwc',
            '%x = input : Float[2x4x6x6]\n%y, %m = groupNorm %x {groups=2}\noutput %y'
         )
      end
   )
end)

describe('grouped matmul', function()
   local STATES = X .. '%q = state : Float[2x8]\n%k = state : Float[3x8]\n%b = state : Float[3]\n'

   it(
      'joins layers on one input, with and without a bias',
      function()
         ir.turns('group', STATES .. [[
         %qt = permute %q {shape=[1, 0]}
         %y = mm %x, %qt {alpha=1}
         %kt = permute %k {shape=[1, 0]}
         %z = mm %x, %kt, %b {alpha=1, beta=1}
         output %y
         output %z]], STATES .. [[
         %zeros = full : Float[2]
         %w = cat %q, %k
         %bias = cat %zeros, %b
         %all = linear %x, %w, %bias
         %y = narrow %all {dim=1, length=2}
         %z = narrow %all {dim=1, start=2, length=3}
         output %y
         output %z]])
      end
   )

   it(
      'leaves other inputs, scaled products, and weights that come from the first',
      function()
         ir.leaves('group', X .. [[
         %w = state : Float[8x8]
         %a = mm %x, %w {alpha=1}
         %b = mm %a, %w {alpha=1}
         %c = mm %x, %w {alpha=2}
         %at = permute %a {shape=[1, 0]}
         %d = mm %at, %b {alpha=1}
         %e = mm %x, %d {alpha=1}
         output %c
         output %e]])
      end
   )
end)

describe('fusion', function()
   it(
      'joins group norm and SiLU',
      function()
         ir.turns(
            'fuse',
            on [[
         %a, %m = groupNorm %x, %v {groups=2}
         %b = silu %a
         %y = convolution %b, %w {HOW}
         output %y]],
            on [[
         %b, %m = groupNormSilu %x, %v {groups=2, silu=true}
         %y = convolution %b, %w {HOW}
         output %y]]
         )
      end
   )

   it(
      'joins batch norm, a sum and ReLU, past the update of an average',
      function()
         ir.turns(
            'fuse',
            on [[
         %average = state {written=true} : Float[4]
         %a, %mean, %variance = batchNormMeasured %x, %v {measured=true}
         %next = combine %average, %mean {a=0.9, b=0.1}
         %r = convolution %x, %w {HOW}
         %b = add %a, %r
         %y = relu %b
         write %average, %next
         output %y]],
            on [[
         %average = state {written=true} : Float[4]
         %r = convolution %x, %w {HOW}
         %y, %mean, %variance = batchNormMeasuredRelu %x, %v, _, %r {measured=true, relu=true}
         %next = combine %average, %mean {a=0.9, b=0.1}
         write %average, %next
         output %y]]
         )
      end
   )

   it(
      'joins a product, a bias, a residual and an activation',
      function()
         ir.turns(
            'fuse',
            on [[
         %bias = view %v : Float[4x1x1]
         %a = convolution %x, %w {HOW}
         %b = add %bias, %a
         %c = add %b, %x
         %y = gelu %c
         output %y]],
            on [[
         %bias = view %v : Float[4x1x1]
         %vector = view %bias : Float[4]
         %y = fusedConvolution %x, %w, %vector, %x {HOW, row=gelu}
         output %y]]
         )
      end
   )

   it(
      'leaves results that others use, and a term along the wrong dimension',
      function()
         ir.leaves(
            'fuse',
            on [[
         %row = state : Float[6]
         %a, %m = groupNorm %x, %v {groups=2}
         %b = silu %a
         %c = convolution %b, %w {HOW}
         %d = add %c, %row
         output %a
         output %d]]
         )
      end
   )

   it(
      'leaves an activation whose derivative needs what fusing would not keep',
      function()
         ir.leaves(
            'fuse',
            [[
         %x = input : Float[4x8]
         %w = state {tracked=true} : Float[8x8]
         %a = mm %x, %w {alpha=1}
         %y = gelu %a
         output %y]]
         )
      end
   )
end)

describe('folding batch norm', function()
   local LAYERS = [[
      %a = convolution %x, %w {HOW}
      %y = batchNorm %a, _, _, _, %v, %v {epsilon=0.5}
      output %y
   ]]

   it(
      'scales the weights and makes a bias',
      function()
         ir.turns(
            'foldNorm',
            on(LAYERS),
            on [[
         %sum = addScalar %v {a=0.5}
         %scale = rsqrt %sum
         %minus = neg %v
         %bias = mul %scale, %minus
         %rows = view %scale : Float[4x1x1x1]
         %scaled = mul %w, %rows
         %y = convolution %x, %scaled, %bias {HOW}
         output %y]]
         )
      end
   )

   it('leaves weights in training, and a convolution that others use', function()
      ir.leaves('foldNorm', (on(LAYERS):gsub('state', 'state {tracked=true}', 1)))
      ir.leaves('foldNorm', on(LAYERS .. 'output %a'))
   end)
end)

describe('packing', function()
   local LAYER = '%y = convolution %x, %w, %v {HOW}\noutput %y'

   it(
      'packs a fixed weight',
      function()
         ir.turns(
            'pack',
            on(LAYER),
            on [[
         %packed = packWeight %w {HOW}
         %y = packedConvolution %x, %packed, %v {HOW, weight=[4, 4, 3, 3], row=none}
         output %y]]
         )
      end
   )

   it('leaves a weight that changes, and a product that has a gradient', function()
      ir.leaves('pack', (on(LAYER):gsub('state', 'state {exposed=true}', 1)))
      ir.leaves('pack', (on(LAYER):gsub('input', 'input {tracked=true}')))
   end)
end)

describe('pointwise chains', function()
   it('become one program, with a result for what is needed later', function()
      local steps = 'a=[0, 2], row=[exp, mulScalar, add], x=[0, 1, 2], inputs=1, steps=3'
      ir.turns('chain', X .. [[
         %a = exp %x
         %b = mulScalar %a {a=2}
         %y = add %b, %x
         output %y
         output %a]], X .. [[
         %y, %a = program2 %x {]] .. steps .. [[, result=[3, 1], results=2}
         output %y
         output %a]])
   end)

   it(
      'stop at a reduction, at a broadcast, at integers and before differentiation',
      function()
         ir.leaves('chain', X .. [[
         %n = input : Long[4]
         %t = input {tracked=true} : Float[4]
         %a = exp %x
         %total = sum %a {dims=2}
         %b = log %total
         %y = sub %a, %b
         %m = square %n
         %k = neg %m
         %u = exp %t
         %v = sin %u
         output %y
         output %k
         output %v]])
      end
   )
end)

describe('differentiation', function()
   it(
      'appends the derivative of each op, and drops what is detached',
      function()
         ir.turns(
            'differentiate',
            [[
         %x = input {tracked=true} : Float[4]
         %a = exp %x
         %b = detach %a
         %y = mul %a, %b
         output %y]],
            [[
         %x = input {tracked=true} : Float[4]
         %a = exp %x
         %y = mul %a, %a
         output %y
         %g = host {need=outputSeed} : Float[4]
         %ga = weigh %g, %a {a=1}
         %gx = weigh %ga, %a {a=1}
         %done = host %gx {need=inputGradient} : Float[0]
         ]]
         )
      end
   )
end)

describe('isolation', function()
   local STATES = '%a = state {written=true} : Float[4]\n%b = state {written=true} : Float[4]\n'

   it(
      'copies a state that is read after it is written',
      function()
         ir.turns(
            'isolate',
            STATES .. 'write %a, %b\nwrite %b, %a',
            [[
         %a = state {written=true} : Float[4]
         %copy = copy %a : Float[4]
         %b = state {written=true} : Float[4]
         write %a, %b
         write %b, %copy]]
         )
      end
   )

   it(
      'copies none that is read only before',
      function() ir.leaves('isolate', STATES .. '%c = exp %a\nwrite %a, %b\nwrite %b, %c') end
   )
end)
