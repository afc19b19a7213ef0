local ir = require 'test.support.ir'
local shell = require 'test.support.shell'

local F = nn.functional

local TEXT = [[
%0 = input : Float[2x3]
%1 = exp %0 : Float[2x3]
%2 = exp %0 : Float[2x3]
output %1
output %2
]]

local function thOpt(arguments, files)
   local root = shell.folder(files)
   local out = sys.execute(
      ('cd %s; %s %s 2>&1; echo status $?'):format(
         root,
         paths.concat('build/bin/th-opt'),
         arguments
      )
   )
   paths.rmall(root, 'yes')
   return out
end

describe('IR text', function()
   it('reads back as it was printed, for a whole training step', function()
      local net =
         nn.Sequential():add(nn.SpatialConvolution(2, 4, 3, 3)):add(nn.SpatialBatchNormalization(4))
      net:add(nn.ReLU())
         :add(nn.SpatialMaxPooling(2, 2))
         :add(nn.View(-1, 16))
         :add(nn.Dropout())
         :add(nn.Linear(16, 3))
      local step = nn.Graph(
         function(x, y) return F.crossEntropy(net:forward(x), y) / 3 end,
         { optimizer = optim.SGD(net:requireGrad()) }
      )
      step(torch.randn(2, 2, 6, 6), torch.LongTensor { 1, 3 })
      assert.are.equal(step:ir(), ir.optimize(step:ir()))
   end)

   it('keeps every bit of a number', function()
      local numbers = '0.1, 0.30000000000000004, -0, inf, -inf, nan, 4.94065645841247e-324'
      local text = '%0 = constant {values=[' .. numbers .. ']} : Double[7]\noutput %0\n'
      assert.are.equal(text, ir.optimize(text))
   end)

   it('may have comments, a byte order mark and the line ends of any system', function()
      assert.are.equal(
         TEXT,
         ir.optimize('\239\187\191# two\r\n\r\n' .. TEXT:gsub('\n', '\t# a line\r\n'))
      )
      assert.are.equal(TEXT, ir.optimize((TEXT:gsub('\n', '\r\n'))))
      assert.are.equal(TEXT, ir.optimize('# one\r' .. TEXT:gsub('\n', '\r')))
   end)

   it('keeps the name of a source file as text, in Graphviz too', function()
      local graph = nn.Graph(assert(loadstring('return (torch.exp(...))', '=a"]\nb\\N<c>')))
      graph(torch.ones(2))
      assert.matches('at "a\\22]\\0ab\\5cN<c>:1"\n', graph:ir(), 1, true)
      assert.are.equal(graph:ir(), ir.optimize(graph:ir()))
      assert.matches('tooltip="a&#34;]&#10;b\\\\N&#60;c&#62;:1"]', graph:dot(), 1, true)
      assert.matches('n0 -> n1', graph:dot(), 1, true)
   end)

   for text, message in pairs {
      ['%y = frobnicate %x'] = "no op 'frobnicate'",
      ['%y = exp %z'] = "no earlier value 'z'",
      ['%x = exp %x'] = '%x is defined twice',
      ['%y = exp %x : Float[3x2]'] = 'gives a 2x3 FloatTensor, not a 3x2 FloatTensor',
      ['%y = mm %x, %x'] = 'cannot multiply',
      ['%y = add %x'] = 'takes 2 tensors',
      ['%y = exp %x, %x, %x, %x'] = 'has 3 inputs, not 4',
      ['%y, %z = exp %x'] = 'has 1 results, not 2',
      ['%y = exp %x {colour=1}'] = "no attribute 'colour'",
      ['%y = input'] = 'needs a type',
      ['%y = input : Float[2]@7'] = 'no device 7',
      ['%y = input : Float[99999999999999999999]'] = 'a number in range',
      ['%y = normal {generator=64} : Float[2]'] = 'generator cannot be set',
      ['%y = strided %x {shape=[7], stride=[1]}'] = 'do not fit',
      ['%y = view {shape=[6]}'] = 'tensor 1 is missing',
      ['%y = cat %x, %x {dim=5}'] = 'no dimension 6',
      ['%y = softmax %x {dim=-1}'] = 'must count from the start',
      ['%y = cumsum %x {kind=maximum}'] = "'kind' contradicts",
      ['%y = sum %x {kind=product}'] = "'kind' contradicts",
      ['%y, %i = sort %x {count=3}'] = 'has no 3 elements',
      ['%y = dropout %x, %x {probability=0.5}'] = 'two longs',
      ['%y = scaledDotProductAttention %x, %x, %x'] = 'batches of heads',
      ['%y, %m = layerNorm %x, %x {centred=true}'] = 'the weight must have the size 3',
      ['%y, %m = rmsNorm %x {centred=true}'] = "'centred' contradicts",
      ['%a, %b, %c = layerNormGrad %x, _, %x, %x'] = 'the moments must have the size 2x2',
      ['%y, %m, %v = batchNormMeasured %x'] = "'measured' contradicts",
      ['%y, %m, %v = batchNormMeasuredRelu %x {measured=true}'] = "'relu' contradicts",
      ['%a, %b, %c = batchNormGrad %x, _, %x, _, %x, %x'] = 'channels',
      ['%y, %m = groupNorm %x {groups=1, silu=true}'] = "'silu' contradicts",
      ['%y = transposedConvolution %x, %x {shape=[9,9,9]}'] = 'cannot convolve',
      ['%y = convolutionWeightGrad %x, %x {shape=[9,9,9]}'] = 'cannot convolve',
      ['%y = poolGrad %x {dims=1, size=[1], stride=[1], dilation=[1], shape=[2,9]}'] = 'size 2x9',
      ['%y = uniform {distribution=normal} : Float[2]'] = "'distribution' contradicts",
      ['%y = multinomial {distribution=categorical} : Long[2]'] = 'takes weights',
      ['%y = bernoulli %x {distribution=bernoulli} : Float[6]'] = 'cannot draw',
      ['write %x, %x'] = 'marked as written',
      ['%y = exp %x at "open'] = [[expected '"']],
      ['%y = exp %x %x'] = 'the end of the line',
   } do
      it('is refused, by line, for ' .. text, function()
         assert.raises(
            function() ir.optimize('%x = input : Float[2x3]\n' .. text) end,
            'line 2',
            message
         )
      end)
   end

   it('is printed after each pass if MOONFLOW_PRINT_IR is set', function()
      local program = "require 'nn'; nn.Graph(torch.exp, { passes = { 'dce' } })(torch.ones(2))"
      local printed = shell.th({ '-e', program, env = 'MOONFLOW_PRINT_IR=1' }).err
      assert.matches(
         '^# after capture\n%%0 = input.*# after dce\n%%0 = input : Double%[2%]\n%%1 = exp',
         printed
      )
      assert.are.equal('', shell.th({ '-e', program }).err)
   end)
end)

describe('th-opt', function()
   it('runs passes on a file, or on its input', function()
      local merged =
         '%0 = input : Float[2x3]\n%1 = exp %0 : Float[2x3]\noutput %1\noutput %1\nstatus 0'
      assert.are.equal(merged, thOpt('a.ir --passes cse,dce', { ['a.ir'] = TEXT }))
      assert.are.equal(TEXT .. 'status 0', thOpt('- <a.ir', { ['a.ir'] = TEXT }))
      assert.matches('^digraph', thOpt('--dot a.ir', { ['a.ir'] = TEXT }))
   end)

   it('names what is wrong, and fails', function()
      assert.matches("no pass 'nope'\nstatus 1", thOpt('a.ir --passes nope', { ['a.ir'] = TEXT }))
      assert.matches('a.ir: line 1: .*status 1', thOpt('a.ir', { ['a.ir'] = '???' }))
      assert.matches('b.ir: No such file.*status 1', thOpt('b.ir'))
      assert.matches('usage.*status 2', thOpt(''))
   end)
end)
