local loadcaffe = require 'loadcaffe'
local models = require 'test.loadcaffe.models'
local shell = require 'test.support.shell'

local ALEX, field, layer, random = models.ALEX, models.field, models.layer, models.random

local function load(prototxt, caffemodel)
   if type(caffemodel) ~= 'string' then
      caffemodel = models.weights(caffemodel or { { 'none' } })
   end
   local folder = shell.folder { prototxt = prototxt, caffemodel = caffemodel }
   local ok, net =
      pcall(loadcaffe.load, prototxt and folder .. '/prototxt', folder .. '/caffemodel')
   local count = #paths.dir(folder) - 2
   paths.rmall(folder, 'yes')
   assert.are.equal(prototxt and 2 or 1, count, 'a file was written')
   return ok and net or error(net, 0)
end

local function refuses(prototxt, caffemodel, ...)
   assert.raises(function() load(prototxt, caffemodel) end, ...)
end

local function outline(net)
   local lines = {}
   for i, module in ipairs(net.modules) do
      lines[i] = module.name .. ' ' .. torch.type(module)
   end
   return lines
end

local function withWeights(module, weights)
   module.weight:copy(weights[2])
   module.bias:copy(weights[3])
   return module
end

local function changed(text, from, to)
   local first, last = assert(text:find(from, 1, true))
   return text:sub(1, first - 1) .. to .. text:sub(last + 1)
end

describe('loadcaffe.load', function()
   for _, format in ipairs { 'new', 'double', 'v1', 'v0' } do
      it(('makes the modules that Torch7 did, from the format %s'):format(format), function()
         local weights, x = models.alexWeights(), random(2, 4, 6, 7)
         local net = load(ALEX[format] or ALEX.new, models.weights(weights, format))
         assert.are.same({
            'conv nn.SpatialConvolution',
            'relu nn.ReLU',
            'norm nn.SpatialCrossMapLRN',
            'pool nn.SpatialMaxPooling',
            'torch_view nn.View',
            'fc nn.Linear',
            'drop nn.Dropout',
            'prob nn.SoftMax',
         }, outline(net))
         assert.are.same({ true, 0.1, 0.3 }, { net:get(2).inplace, net:get(3).alpha, net:get(7).p })
         assert.is_true(net:get(7).train)

         local expected = nn.Sequential()
            :add(withWeights(nn.SpatialConvolution(4, 2, 3, 3, 1, 1, 1, 1, 2), weights[1]))
            :add(nn.ReLU())
            :add(nn.SpatialCrossMapLRN(3, 0.1, 0.75, 1))
            :add(nn.SpatialMaxPooling(3, 3, 2, 2):ceil())
            :add(nn.View(18))
            :add(withWeights(nn.Linear(18, 5), weights[2]))
            :add(nn.SoftMax())
            :forward(x)
         net:evaluate()
         assert.close(expected, net:forward(x))
         assert.close(expected[2], net:forward(x[2]))
      end)
   end

   it('reads a prototxt with a BOM, CRLF and comments in any encoding', function()
      local text = '\239\187\191# caf\233\r\n' .. ALEX.new:gsub('\n', '\r\n')
      assert.are.equal(8, #load(text, models.alexWeights()).modules)
   end)

   it('keeps a name as text, whatever it holds', function()
      local net = load(layer([[a'..error()..'%s\377]], 'ReLU', 'x'))
      assert.are.equal("a'..error()..'%s\255", net:get(1).name)
   end)

   it('ends the network where a caffemodel of its first part ends', function()
      local net = load(ALEX.new, { models.alexWeights()[1] })
      assert.are.same({ 4, 'pool' }, { #net.modules, net:get(4).name })
   end)

   it("goes by the caffemodel's own description without a prototxt", function()
      local weight, x = random(3, 4), random(4, 1, 1)
      local net = load(nil, models.described(weight))
      assert.close(torch.mv(weight, x:view(4)):cmax(0), net:forward(x))
      refuses(nil, models.described(weight, field(77, 1)), "'fc'", 'field 77')
   end)

   it('follows the rules for phases, levels and stages', function()
      local function kept(rules)
         local text = 'state { level: 2 stage: "a" }' .. layer('first', 'ReLU', 'x')
         return #load(text .. layer('second', 'TanH', 'first', rules)).modules == 2
      end
      assert.is_true(kept 'include { phase: TRAIN } include { min_level: 2 stage: "a" }')
      assert.is_true(kept 'exclude { phase: TRAIN } exclude { not_stage: "a" }')
      assert.is_false(kept 'include { phase: TRAIN }')
      assert.is_false(kept 'include { max_level: 1 } include { min_level: 3 }')
      assert.is_false(kept 'include { stage: "a" stage: "b" }')
      assert.is_false(kept 'exclude { phase: TEST }')
   end)

   it('leaves out losses, and what is computed only for their targets', function()
      local text = layer('y', 'TanH', 'x') .. layer('target', 'MVN', 'label')
      assert.are.same(
         { 'y nn.Tanh' },
         outline(load(text .. layer('l', 'EuclideanLoss', 'y target')))
      )
      text = layer('y', 'TanH', 'x') .. layer('l', 'SoftmaxWithLoss', 'y label')
      assert.are.same(
         { 'y nn.Tanh', 'p nn.SoftMax' },
         outline(load(text .. layer('p', 'Softmax', 'y')))
      )
   end)

   it('takes layers without bottoms in their order', function()
      local net = load('layer { name: "a" type: "TanH" } layer { name: "b" type: "ReLU" }')
      assert.are.same({ 'a nn.Tanh', 'b nn.ReLU' }, outline(net))
   end)

   it("makes cudnn's classes on the GPU for the other back ends", function()
      local script = [[
         require 'loadcaffe'
         for _, backend in ipairs { 'cudnn', 'ccn2' } do
            local net = loadcaffe.load('p', 'm', backend)
            local y = net:forward(torch.ones(4, 6, 7):cuda())
            print(torch.type(net:get(1)), net:get(1).groups, torch.type(net:get(8)), y:type())
         end]]
      local files = { p = ALEX.new, m = models.weights(models.alexWeights()) }
      local result = shell.th { '--cuda-on-cpu', '-e', script, files = files }
      assert.are.equal(
         ('cudnn.SpatialConvolution\t2\tcudnn.SoftMax\ttorch.CudaTensor\n'):rep(2),
         result.out
      )
      assert.raises(function() loadcaffe.load('p', 'm', 'opencl') end, 'backend', 'opencl')
   end)
end)

describe("Caffe's layer", function()
   local function run(kind, settings, x, ...)
      local input = ('input: "x" input_shape { dim: [%s] }'):format(
         table.concat(x:size():totable(), ',')
      )
      return load(input .. layer('y', kind, 'x', settings), { { 'y', ... } }):forward(x:clone())
   end

   it('Convolution keeps height and width apart', function()
      local x, weight = random(1, 2, 7, 9), random(3, 2, 2, 3)
      local expected = nn.SpatialDilatedConvolution(2, 3, 3, 2, 2, 1, 1, 0, 1, 2):noBias()
      expected.weight:copy(weight)
      local settings = [[convolution_param { num_output: 3 bias_term: false kernel_h: 2 kernel_w: 3
                                             stride: [1, 2] pad_w: 1 dilation: [2, 1] }]]
      assert.close(expected:forward(x), run('Convolution', settings, x, weight))
   end)

   it('Deconvolution spreads each input over a window', function()
      local weight, x = random(1, 2, 2, 2), torch.Tensor { { { { 3 } } } }
      local settings = 'convolution_param { num_output: 2 kernel_size: 2 }'
      assert.close(weight * 3 + 1, run('Deconvolution', settings, x, weight, torch.ones(2)))
   end)

   it('InnerProduct may have its weight transposed', function()
      local x, weight = random(2, 3), random(3, 4)
      local settings = 'inner_product_param { num_output: 4 transpose: true bias_term: false }'
      assert.close(x * weight, run('InnerProduct', settings, x, weight))
   end)

   it('Pooling rounds up, counts its padding, and may be global', function()
      local x = torch.Tensor { { { { 1, 2, 3, 4 } } } }
      local function pooled(settings)
         return run('Pooling', 'pooling_param {' .. settings .. '}', x):view(-1)
      end
      assert.close({ 1, 3, 2 }, pooled 'pool: AVE kernel_h: 1 kernel_w: 3 stride: 2 pad_w: 1')
      assert.close({ 3 }, pooled 'kernel_h: 1 kernel_w: 3 stride: 2 round_mode: FLOOR')
      assert.close({ 2.5 }, pooled 'pool: AVE global_pooling: true')
      assert.close({ 4 }, pooled 'global_pooling: true')
   end)

   it('LRN may work within a plane', function()
      local settings =
         'lrn_param { norm_region: WITHIN_CHANNEL local_size: 3 alpha: 9 beta: 1 k: 7 }'
      assert.close(
         { 1 / 6, 2 / 6 },
         run('LRN', settings, torch.Tensor { { { { 1, 2 } } } }):view(-1)
      )
   end)

   it('BatchNorm divides its moments by their weight', function()
      local blobs = { torch.Tensor { 2, 4 }, torch.Tensor { 8, 18 }, torch.Tensor { 2 } }
      local y =
         run('BatchNorm', 'batch_norm_param { eps: 0 }', torch.Tensor { { 5, 5 } }, unpack(blobs))
      assert.close({ { 2, 1 } }, y)
   end)

   it('Scale and PReLU have a number for each plane', function()
      local x, factors = -torch.ones(2, 2, 2, 2), torch.Tensor { 2, 3 }
      local expected = -factors:view(1, 2, 1, 1):expandAs(x)
      assert.close(expected, run('PReLU', '', x, factors))
      assert.close(
         expected * 2,
         run('Scale', 'scale_param { bias_term: true }', x, factors, -factors)
      )
   end)

   it('of each pointwise type follows its formula', function()
      local x = torch.Tensor { { -2, 1 } }
      assert.close({ { -0.2, 1 } }, run('ReLU', 'relu_param { negative_slope: 0.1 }', x))
      assert.close({ { 2 * (math.exp(-2) - 1), 1 } }, run('ELU', 'elu_param { alpha: 2 }', x))
      assert.close({ { 9, 9 } }, run('Power', 'power_param { power: 2 scale: 2 shift: 1 }', x))
      assert.close({ { 2, 1 } }, run('AbsVal', '', x))
      assert.close(torch.sigmoid(x), run('Sigmoid', '', x))
      assert.close(x, run('Flatten', '', x:view(1, 1, 2, 1)))
   end)
end)

describe("Caffe's branches", function()
   local stem = 'input: "x" input_shape { dim: 1 dim: 2 }' .. layer('a', 'TanH', 'x')
   local x = torch.Tensor { { -1, 2 } }
   local a = torch.tanh(x)

   it('may nest, and do not overwrite what they share', function()
      local net = load(table.concat {
         stem,
         layer('view', 'Flatten', 'a'),
         layer('b', 'ReLU', 'view'),
         layer('c', 'Sigmoid', 'b'),
         layer('d', 'Eltwise', 'b c', 'eltwise_param { coeff: [2, -1] }'),
         layer('e', 'Concat', 'd a'),
      })
      local b = torch.cmax(a, 0)
      assert.close(torch.cat(b * 2 - torch.sigmoid(b), a, 2), net:forward(x))
   end)

   it('give a list if they do not meet', function()
      local split = 'layer { type: "Split" bottom: "a" top: "a1" top: "a2" }'
      local net = load(stem .. split .. layer('b', 'ReLU', 'a1') .. layer('c', 'AbsVal', 'a2'))
      assert.close({ torch.cmax(a, 0), torch.abs(a) }, net:forward(x))
   end)

   it('are refused if they cross, or come from two inputs', function()
      local text = stem .. layer('b', 'ReLU', 'a') .. layer('c', 'Eltwise', 'a b')
      refuses(text .. layer('d', 'Eltwise', 'b c'), nil, "'b'", 'branches')
      refuses(stem .. layer('b', 'Eltwise', 'a other'), nil, "'b'", 'second input')
   end)
end)

describe('loadcaffe refuses', function()
   it('a layer or a setting that it cannot compute, by name', function()
      local weights = models.alexWeights()
      refuses(changed(ALEX.new, '"LRN"', '"MVN"'), weights, "'norm'", 'MVN', 'not supported')
      refuses(changed(ALEX.new, 'stride: 2', 'pool: STOCHASTIC'), weights, "'pool'", 'stochastic')
      refuses(
         changed(ALEX.new, 'stride: 2', 'ceil_mode: 0'),
         weights,
         "'pool'",
         'ceil_mode',
         'line 11'
      )
      refuses(changed(ALEX.new, 'stride: 2', 'stride: 0'), weights, "'pool'", 'cannot be 0')
      refuses(layer('p', 'Softmax', 'x', 'softmax_param { axis: 2 }'), nil, "'p'", 'axis')
   end)

   it('weights that are missing, renamed or of another shape', function()
      local conv, fc = unpack(models.alexWeights())
      refuses(ALEX.new, { fc }, "'conv'", 'no weights')
      refuses(ALEX.new, { conv, { 'fc8', fc[2], fc[3] } }, "'fc'", 'no weights')
      refuses(ALEX.new, { conv, { 'fc', fc[2] } }, "'fc'", 'needs 2 blobs')
      refuses(ALEX.new, { conv, { 'fc', fc[2]:t(), fc[3] } }, "'fc'", '5x18', '18x5')
      refuses(ALEX.new, { { 'conv', random(2, 4, 3, 3), conv[3] }, fc }, '2x2x3x3', '2x4x3x3')
      refuses(ALEX.new .. layer('fc', 'PReLU', 'prob'), { conv, fc }, "'fc'", 'same name')
   end)

   it('sizes that the file does not hold', function()
      refuses(
         changed(ALEX.new, 'num_output: 5', 'num_output: 2000000000'),
         models.alexWeights(),
         'should be'
      )
      local blob = field(7, field(1, 2 ^ 40)) .. field(5, '1234')
      refuses(
         layer('y', 'PReLU', 'x'),
         field(100, field(1, 'y') .. field(7, blob)),
         'holds 1 numbers'
      )
      refuses(('layer {}'):rep(10001), nil, 'more than 10000 layers')
      refuses('layer {' .. ('bottom: "x"'):rep(20001) .. '}', nil, 'more than 20000 bottoms')
      refuses('layer { param {' .. ('a {'):rep(1e5), nil, 'too deep')
   end)

   it('files that are missing, damaged or of another kind', function()
      local caffemodel = models.weights(models.alexWeights())
      refuses(ALEX.new, caffemodel:sub(1, -2), 'caffemodel', 'cut short')
      refuses(ALEX.new, '<html>Not found</html>', 'another format')
      refuses(ALEX.new, '', 'no layers')
      refuses(models.weights { { 'y', torch.zeros(1) } }, ALEX.new, 'not text')
      refuses('\255\254l\0', caffemodel, 'UTF-16')
      refuses(ALEX.new .. ALEX.v1, caffemodel, 'different formats')
      assert.raises(
         function() loadcaffe.load('absent.prototxt', 'x') end,
         'absent.prototxt: No such'
      )
      assert.raises(function() loadcaffe.load(nil, 'absent') end, 'absent: No such')
      assert.raises(function() loadcaffe.load(nil, '.') end, 'Is a directory')
      assert.raises(function() loadcaffe.load('x') end, 'path of a caffemodel')
   end)
end)

describe('loadcaffe.C', function()
   it('serves a program that has its own copy of load', function()
      local script = [[
         local ffi = require 'ffi'
         require 'loadcaffe'
         local C = loadcaffe.C
         local handle = ffi.new('void*[1]')
         local before = handle[1]
         C.loadBinary(handle, 'p', 'm')
         assert(before ~= handle[1] and ffi.sizeof(handle) == 16)
         C.convertProtoToLua(handle, 'p.lua', 'nn')
         assert(not io.open('p.lua'):read('*a'):find('relu'))
         local list, weight, bias = dofile('p.lua'), torch.FloatTensor(), torch.FloatTensor()
         C.loadModule(handle, list[1][1], weight:cdata(), bias:cdata())
         C.destroyBinary(handle)
         local conv = list[1][2]:float()
         print(#list, weight:equal(conv.weight), bias:equal(conv.bias))]]
      local files = { p = ALEX.new, m = models.weights(models.alexWeights()) }
      local result = shell.th { '-e', script, files = files }
      assert.are.same({ '8\ttrue\ttrue\n', '' }, { result.out, result.err })
   end)
end)

describe("the fuzzer of Caffe's files", function()
   for name, format in pairs(require 'test.fuzz.caffe') do
      it(('gets only deliberate errors from a %s'):format(name), function()
         local folder = shell.folder()
         finally(function() paths.rmall(folder, 'yes') end)
         local tried, accepted = require 'test.fuzz.fuzz'(
            format,
            folder,
            function(n) return n < 200 end
         )
         assert.is_true(accepted > 0 and accepted < tried)
      end)
   end
end)
