require 'nn'
local T = require('test.support.layers').T

describe('THNN', function()
   local THNN = require 'nn.THNN'

   -- Calls a function with the named fields of a table as its arguments.
   local function call(name, fields, names)
      local values, count = {}, 0
      for field in names:gmatch('%S+') do
         local value = fields[field]
         count = count + 1
         values[count] = torch.isTensor(value) and value:cdata() or value
      end
      fields.input.THNN[name](unpack(values, 1, count))
   end

   -- Runs a layer, and returns a copy of its fields from before, to run THNN on.
   local function twinOf(layer, input)
      layer:zeroGradParameters()
      local twin = layer:clone()
      twin.input, twin.scale, twin.buffer = input:clone(), 0.5, input.new()
      twin.gradOutput = layer:forward(input):clone():uniform()
      layer:backward(input, twin.gradOutput:clone(), 0.5)
      return twin
   end

   local function results(layer)
      return { layer.output, layer.gradInput, weight = layer.gradWeight, bias = layer.gradBias }
   end

   local W = 'kW kH dW dH padW padH '
   local function convolution(buffers, extra)
      local rest = W .. extra
      return 'weight bias buffer buffer ' .. rest,
         'weight ' .. buffers .. ' ' .. rest,
         'gradWeight gradBias buffer buffer ' .. rest .. ' scale'
   end

   local STEPS = 'dT dW dH padT padW padH '
   local V, DILATION = 'kT kW kH ' .. STEPS, 'dilationT dilationW dilationH '
   local VOLUMES, FRAMES = { 2, 2, 5, 6, 7 }, { 2, 7, 3 }

   -- The three passes of a layer with parameters, given how many buffers each takes.
   local function weighted(settings, forward, backward, accumulate)
      local function rest(buffers) return ('buffer '):rep(buffers or 0) .. settings end
      return 'weight bias ' .. rest(forward),
         'weight ' .. rest(backward),
         'gradWeight gradBias ' .. rest(accumulate) .. ' scale'
   end

   local function sized(sizes, ...) return { sizes = sizes, ... } end

   local function with(layer, fields) return require('pl.tablex').update(layer, fields) end

   local MAP = 'connTable nInputPlane nOutputPlane dW dH'
   local function mapped(name)
      local layer = nn[name](nn.tables.full(3, 2), 3, 2, 2, 1)
      return {
         name,
         layer,
         'weight bias ' .. MAP,
         'weight bias ' .. MAP,
         (select(3, weighted(MAP))),
      }
   end

   local function fractional(name, layer, sizes, settings)
      layer:fixPoolingRegions():forward(T(unpack(sizes)))
      return sized(sizes, name, layer, settings .. ' indices randomSamples', settings .. ' indices')
   end

   -- A name, a layer, and the arguments that follow the usual ones in each pass.
   for _, case in ipairs {
      { 'Abs', nn.Abs(), '' },
      { 'Square', nn.Square(), '' },
      { 'Sqrt', nn.Sqrt(), 'eps', 'output', positive = true },
      { 'Tanh', nn.Tanh(), '', 'output' },
      { 'Sigmoid', nn.Sigmoid(), '', 'output' },
      { 'SoftMax', nn.SoftMax(), '', 'output' },
      { 'LogSoftMax', nn.LogSoftMax(), '', 'output' },
      { 'LogSigmoid', nn.LogSigmoid(), 'buffer' },
      { 'Threshold', nn.Threshold(0.2, -1), 'threshold val inplace' },
      { 'HardTanh', nn.HardTanh(-0.2, 0.4), 'min_val max_val inplace' },
      { 'LeakyReLU', nn.LeakyReLU(0.3), 'negval inplace' },
      { 'ELU', nn.ELU(0.7), 'alpha inplace', 'output alpha inplace' },
      { 'SoftPlus', nn.SoftPlus(2), 'beta threshold', 'output beta threshold' },
      { 'HardShrink', nn.HardShrink(0.3), 'lambda' },
      { 'SoftShrink', nn.SoftShrink(0.3), 'lambda' },
      {
         'PReLU',
         nn.PReLU(3),
         'weight nOutputPlane',
         'weight nOutputPlane',
         'gradInput weight gradWeight buffer buffer nOutputPlane scale',
      },
      {
         'Linear',
         nn.Linear(3, 2),
         'weight bias buffer',
         'weight',
         'gradInput weight bias gradWeight gradBias buffer scale',
         sizes = { 4, 3 },
      },
      {
         'SpatialMaxPooling',
         nn.SpatialMaxPooling(3, 2, 2, 1, 1, 0):ceil(),
         'indices ' .. W .. 'ceil_mode',
      },
      {
         'SpatialAveragePooling',
         nn.SpatialAveragePooling(3, 2, 2, 1, 1, 0):setCountExcludePad(),
         W .. 'ceil_mode count_include_pad',
      },
      {
         'SpatialConvolutionMM',
         nn.SpatialConvolutionMM(3, 2, 3, 2, 2, 1, 1, 0),
         convolution('buffer buffer', ''),
      },
      {
         'SpatialConvolutionMM',
         nn.SpatialConvolution(3, 2, 3, 2):noBias(),
         convolution('buffer buffer', ''),
      },
      {
         'SpatialDilatedConvolution',
         nn.SpatialDilatedConvolution(3, 2, 3, 2, 1, 2, 1, 0, 2, 1),
         convolution('buffer', 'dilationW dilationH'),
      },
      {
         'SpatialFullConvolution',
         nn.SpatialFullConvolution(3, 2, 3, 2, 2, 1, 1, 0, 1, 0),
         convolution('buffer', 'adjW adjH'),
      },
      {
         'SpatialFullDilatedConvolution',
         with(
            nn.SpatialFullConvolution(3, 2, 3, 2, 2, 1, 1, 0, 1, 0),
            { dilationW = 1, dilationH = 3 }
         ),
         convolution('buffer', 'dilationW dilationH adjW adjH'),
      },
      {
         'SpatialDepthWiseConvolution',
         nn.SpatialDepthWiseConvolution(3, 2, 3, 2, 2, 1, 1, 0),
         weighted(W, 2, 2, 2),
      },
      {
         'SpatialConvolutionLocal',
         nn.SpatialConvolutionLocal(3, 2, 6, 5, 3, 2, 2, 1, 1, 0),
         weighted(W .. 'iW iH oW oH', 2, 2, 2),
      },
      { 'SpatialSubSampling', nn.SpatialSubSampling(3, 3, 2, 2, 1), weighted('kW kH dW dH') },
      mapped 'SpatialConvolutionMap',
      mapped 'SpatialFullConvolutionMap',
      sized(
         VOLUMES,
         'VolumetricConvolution',
         nn.VolumetricConvolution(2, 3, 2, 4, 3, 1, 3, 2, 0, 2, 1),
         weighted(STEPS, 2, 1, 2)
      ),
      sized(
         VOLUMES,
         'VolumetricConvolutionMM',
         nn.VolumetricConvolution(2, 3, 2, 4, 3, 1, 3, 2, 0, 2, 1),
         weighted(V, 1, 2, 1)
      ),
      sized(
         VOLUMES,
         'VolumetricDilatedConvolution',
         nn.VolumetricDilatedConvolution(2, 3, 2, 4, 3, 1, 3, 2, 0, 2, 1, 3, 1, 2),
         weighted(V .. DILATION, 2, 1, 2)
      ),
      sized(
         VOLUMES,
         'VolumetricFullConvolution',
         nn.VolumetricFullConvolution(2, 3, 2, 4, 3, 1, 3, 2, 0, 2, 1, 0, 2, 1),
         weighted(STEPS .. 'adjT adjW adjH', 2, 2, 2)
      ),
      sized(
         VOLUMES,
         'VolumetricFullDilatedConvolution',
         with(
            nn.VolumetricFullConvolution(2, 3, 2, 4, 3, 1, 3, 2),
            { dilationT = 3, dilationW = 1, dilationH = 2 }
         ),
         weighted(STEPS .. DILATION .. 'adjT adjW adjH', 2, 2, 2)
      ),
      sized(FRAMES, 'TemporalConvolution', nn.TemporalConvolution(3, 4, 3, 2), weighted('kW dW')),
      sized(FRAMES, 'TemporalSubSampling', nn.TemporalSubSampling(3, 3, 2), weighted('kW dW')),
      sized(
         FRAMES,
         'TemporalRowConvolution',
         with(nn.TemporalRowConvolution(3, 3, 2), { padW = 0 }),
         weighted('kW dW padW featFirst', 2, 2, 2)
      ),
      sized(FRAMES, 'TemporalMaxPooling', nn.TemporalMaxPooling(3, 2), 'indices kW dW'),
      sized(
         VOLUMES,
         'VolumetricMaxPooling',
         nn.VolumetricMaxPooling(2, 4, 3, 1, 3, 2, 0, 2, 1),
         'indices ' .. V .. 'ceil_mode'
      ),
      sized(
         VOLUMES,
         'VolumetricAveragePooling',
         nn.VolumetricAveragePooling(2, 4, 3, 1, 3, 2, 0, 2, 1),
         V .. 'ceil_mode count_include_pad'
      ),
      sized(
         VOLUMES,
         'VolumetricReplicationPadding',
         nn.VolumetricReplicationPadding(1, 2, 3, 4, 5, 6),
         'pleft pright ptop pbottom pfront pback'
      ),
      sized(VOLUMES, 'VolumetricUpSamplingNearest', nn.UpSampling(2), 'scale_factor'),
      fractional(
         'SpatialFractionalMaxPooling',
         nn.SpatialFractionalMaxPooling(3, 2, 4, 3),
         { 2, 3, 6, 9 },
         'outW outH poolSizeW poolSizeH'
      ),
      fractional(
         'VolumetricFractionalMaxPooling',
         nn.VolumetricFractionalMaxPooling(2, 3, 2, 4, 3, 2),
         VOLUMES,
         'outT outW outH poolSizeT poolSizeW poolSizeH'
      ),
      { 'SpatialAdaptiveMaxPooling', nn.SpatialAdaptiveMaxPooling(4, 3), 'indices W H', 'indices' },
      { 'SpatialAdaptiveAveragePooling', nn.SpatialAdaptiveAveragePooling(4, 3), 'W H', '' },
      {
         'SpatialReflectionPadding',
         nn.SpatialReflectionPadding(1, 2, 3, 4),
         'pad_l pad_r pad_t pad_b',
      },
      { 'GatedLinear', nn.GatedLinearUnit(4), 'dim' },
   } do
      local name, layer = case[1], case[2]
      it(('%s does what %s does'):format(name, tostring(layer)), function()
         local input = T(unpack(case.sizes or { 2, 3, 5, 6 }))
         local twin = twinOf(layer, case.positive and input:abs() or input)
         twin.indices = torch.LongTensor()
         call(name .. '_updateOutput', twin, 'input output ' .. case[3])
         call(
            name .. '_updateGradInput',
            twin,
            'input gradOutput gradInput ' .. (case[4] or case[3])
         )
         if case[5] then
            call(name .. '_accGradParameters', twin, 'input gradOutput ' .. case[5])
         end
         assert.close(results(layer), results(twin))
      end)
   end

   local function scores() return T(4, 3), T(4, 3):sign() end
   local function labelled() return T(4, 3), torch.LongTensor { 3, 1, 2, 3 } end
   local WEIGHTS = torch.Tensor { 1, 2, 4 }

   for _, case in ipairs {
      { nn.MSECriterion(false), scores, 'sizeAverage' },
      { nn.MarginCriterion(0.3), scores, 'sizeAverage margin' },
      { nn.MultiMarginCriterion(2, WEIGHTS, 0.3), labelled, 'sizeAverage p weights margin' },
      {
         nn.ClassNLLCriterion(WEIGHTS, true, 2),
         labelled,
         'sizeAverage weights total ignoreIndex',
         total = 9,
      },
   } do
      local criterion, name = case[1], torch.type(case[1]):sub(#'nn.' + 1)
      it(name .. ' gives the loss and its gradient', function()
         local twin = with(criterion:clone(), { output = T(1), total = torch.zeros(1) })
         twin.input, twin.target = case[2]()
         call(name .. '_updateOutput', twin, 'input target output ' .. case[3])
         call(name .. '_updateGradInput', twin, 'input target gradInput ' .. case[3])
         assert.close({ criterion(twin.input, twin.target) }, { twin.output[1], twin.gradInput })
         assert.equal(case.total or 0, twin.total[1])
      end)
   end

   it('interpolates, and needs only the sizes of the input to go back', function()
      local layer = nn.SpatialUpSamplingBilinear { oheight = 5, owidth = 9 }
      local twin = with(twinOf(layer, T(1, 2, 3, 4)), { n = 1, c = 2, h = 3, w = 4 })
      call('SpatialUpSamplingBilinear_updateOutput', twin, 'input output oheight owidth')
      call(
         'SpatialUpSamplingBilinear_updateGradInput',
         twin,
         'gradOutput gradInput n c h w oheight owidth'
      )
      assert.close(results(layer), results(twin))
   end)

   it('unpools, and adds to the rows of an embedding', function()
      local f = { input = torch.Tensor { { { 7 } } }, output = T(1), w = 3, h = 2 }
      f.indices = torch.LongTensor { { { 5 } } }
      call('SpatialMaxUnpooling_updateOutput', f, 'input output indices w h')
      assert.same({ { { 0, 0, 0 }, { 0, 7, 0 } } }, f.output:totable())
      local rows, ones, total = torch.LongTensor { 3, 1, 3 }, torch.ones(3, 1), torch.zeros(3, 1)
      total.THNN.LookupTable_accGradParameters(
         rows:cdata(),
         ones:cdata(),
         total:cdata(),
         nil,
         nil,
         nil,
         false,
         1,
         0.5
      )
      assert.same({ { 0 }, { 0 }, { 1 } }, total:totable())
   end)

   it("serves a program's own copy of a layer, under that layer's name", function()
      local result = require('test.support.shell').th {
         '-e',
         [[
         require 'nn'
         local Square = torch.class('nn.Square', 'nn.Module')
         function Square:updateOutput(x)
            x.THNN.Square_updateOutput(x:cdata(), self.output:cdata())
            return self.output
         end
         io.write(nn.Square():forward(torch.Tensor { 3 })[1])]],
      }
      assert.equal('9', result.out)
   end)

   it('normalises batches, in training and in evaluation', function()
      for _, train in ipairs { true, false } do
         local layer, input = nn.SpatialBatchNormalization(3):float(), T(4, 3, 2, 2):float()
         layer.train = train
         local twin = twinOf(layer, input)
         twin.save_mean, twin.save_std = input.new(), input.new()
         local statistics = ' running_mean running_var save_mean save_std train '
         call(
            'BatchNormalization_updateOutput',
            twin,
            'input output weight bias' .. statistics .. 'momentum eps'
         )
         call(
            'BatchNormalization_backward',
            twin,
            'input gradOutput gradInput null null weight' .. statistics .. 'scale eps'
         )
         call(
            'BatchNormalization_backward',
            twin,
            'input gradOutput null gradWeight gradBias weight' .. statistics .. 'scale eps'
         )
         assert.close(results(layer), results(twin), 1e-5)
         assert.close(layer.running_var, twin.running_var)
         if train then
            local variance = input:transpose(1, 2):reshape(3, 16):var(2, true):view(3)
            assert.close(variance:add(layer.eps):rsqrt(), twin.save_std, 1e-5)
         end
      end
   end)

   it('works in place, and writes through a view', function()
      local x, y, wide = torch.Tensor { -1, 2 }, torch.Tensor(), torch.zeros(2, 2)
      local column = wide:select(2, 2)
      x.THNN.Abs_updateOutput(x:cdata(), column:cdata())
      x.THNN.Threshold_updateOutput(x:cdata(), y:cdata(), 0, 0, true)
      assert.same({ { 0, 1 }, { 0, 2 } }, wide:totable())
      assert.same({ 0, 2 }, x:totable())
      assert.is_true(y:isSetTo(x))
   end)

   it('names a function that it lacks, and an argument that is wrong', function()
      local x = T(2)
      assert.error_matches(
         function() x.THNN.Foo_updateOutput(x:cdata()) end,
         'THNN.Foo_updateOutput'
      )
      assert.error_matches(function() x.THNN.Abs_updateOutput(x:cdata(), x) end, 'output must be')
      assert.error_matches(
         function() x.THNN.Abs_updateOutput(THNN.NULL, x:cdata()) end,
         'input must be'
      )
      assert.error_matches(
         function() x.THNN.ELU_updateOutput(x:cdata(), x:cdata()) end,
         'alpha must be'
      )
   end)

   it('is nn.THNN, and passes optional tensors', function()
      local x = T(2)
      assert.equal(nn.THNN, THNN)
      assert.is_true(THNN.optionalTensor(x) == x:cdata() and THNN.optionalTensor(nil) == THNN.NULL)
   end)
end)

describe("what Torch7's own code expects of a layer", function()
   it(
      'is the versions below which its reader resets a setting',
      function()
         assert.same(
            { 2, 2 },
            { nn.GradientReversal().__version, nn.VolumetricMaxPooling(2, 2, 2).__version }
         )
      end
   )

   it('is the helpers of its passes', function()
      local norm, pooling = nn.SpatialBatchNormalization(3), nn.SpatialMaxPooling(2, 2)
      norm:checkInputDim(T(2, 3, 4, 5))
      assert.raises(function() norm:checkInputDim(T(3, 4, 5)) end, 'batch')
      assert.raises(function() norm:checkInputDim(T(3, 4, 5, 6)) end, '3 features')
      nn.BatchNorm1d(3):checkInputDim(T(2, 3, 4))
      assert.raises(function() nn.BatchNorm1d(3):checkInputDim(T(2, 4)) end, '3 features')
      assert.equal(3, nn.JoinTable(2, 2):_getPositiveDimension { T(2, 3, 4) })
      pooling:forward(T(1, 2, 2))
      assert.equal(0, pooling:empty().indices:nElement())
   end)
end)

describe('a model saved on a GPU', function()
   local notices

   -- Objects that are saved under other classes' names. A prefix keeps the real names undefined.
   local function foreign(name, fields, version, write)
      local class = torch.getmetatable('saved.' .. name:gsub('%.', '_'))
         or torch.class('saved.' .. name:gsub('%.', '_'), {})
      class.__version, class.write = version or 1, write
      return setmetatable(fields, class)
   end

   local function cudnn(name, layer, changes)
      local fields = { iSize = torch.LongStorage(4):fill(0) }
      for key, value in pairs(layer:clone():float()) do
         fields[key] = value
      end
      fields._type = 'torch.CudaTensor'
      for key, value in pairs(changes or {}) do
         fields[key] = value or nil
      end
      return foreign('cudnn.' .. name, fields, layer.__version)
   end

   local function load(model)
      local text = torch.serialize(model, 'ascii'):gsub('%d+\n(%a+%.[%w_]+)\n', function(name)
         name = name:gsub('^torch%.Float', 'torch.Cuda'):gsub('^saved%.', ''):gsub('_', '.')
         return ('%d\n%s\n'):format(#name, name)
      end)
      local stderr = io.stderr
      notices = {}
      rawset(io, 'stderr', { write = function(_, line) table.insert(notices, line) end })
      local ok, loaded = pcall(torch.deserialize, text, 'ascii')
      rawset(io, 'stderr', stderr)
      return assert(ok, loaded) and loaded
   end

   local function assertActsLike(layer, loaded, input)
      input = input:float()
      local output = layer:float():forward(input)
      assert.close(output, loaded:forward(input), 1e-5)
      assert.close(layer:backward(input, output), loaded:backward(input, output), 1e-5)
      assert.equal('torch.FloatTensor', loaded:type())
      assert.equal(1, #notices)
   end

   local image, volume = { 2, 4, 5, 5 }, { 2, 2, 4, 4, 4 }
   local averaging = { divide = false, count_include_pad = false }
   for _, case in ipairs {
      { 'ReLU', nn.ReLU(), image, { threshold = false, val = false } },
      {
         'ClippedReLU',
         nn.HardTanh(0, 0.5),
         image,
         { min_val = false, max_val = false, ceiling = 0.5 },
      },
      { 'Tanh', nn.Tanh(), image },
      { 'Sigmoid', nn.Sigmoid(), image },
      { 'LogSoftMax', nn.LogSoftMax(), { 2, 4 } },
      { 'SpatialSoftMax', nn.SpatialSoftMax(), image },
      { 'SpatialFullConvolution', nn.SpatialFullConvolution(4, 2, 3, 3, 2, 2), image },
      {
         'SpatialDilatedConvolution',
         nn.SpatialDilatedConvolution(4, 2, 2, 2, 1, 1, 0, 0, 2, 2),
         image,
      },
      { 'SpatialMaxPooling', nn.SpatialMaxPooling(2, 2):ceil(), image, { indices = false } },
      { 'SpatialAveragePooling', nn.SpatialAveragePooling(3, 3, 1, 1, 1, 1), image, averaging },
      { 'SpatialBatchNormalization', nn.SpatialBatchNormalization(4), image },
      { 'SpatialCrossMapLRN', nn.SpatialCrossMapLRN(3, 0.5), image },
      { 'VolumetricConvolution', nn.VolumetricConvolution(2, 3, 2, 2, 2), volume },
      { 'VolumetricMaxPooling', nn.VolumetricMaxPooling(2, 2, 2), volume, { indices = false } },
      { 'VolumetricAveragePooling', nn.VolumetricAveragePooling(2, 2, 2), volume, averaging },
      { 'VolumetricBatchNormalization', nn.VolumetricBatchNormalization(2), volume },
   } do
      it(('has cudnn.%s as %s'):format(case[1], torch.type(case[2])), function()
         local loaded = load(cudnn(case[1], case[2], case[4]))
         assert.equal(torch.type(case[2]), torch.type(loaded))
         assertActsLike(case[2], loaded, T(unpack(case[3])))
      end)
   end

   it('keeps the groups of a convolution', function()
      local whole = nn.SpatialConvolution(4, 2, 3, 3)
      whole.weight:sub(1, 1, 3, 4):zero()
      whole.weight:sub(2, 2, 1, 2):zero()
      local weight =
         torch.cat(whole.weight:sub(1, 1, 1, 2), whole.weight:sub(2, 2, 3, 4), 1):float()
      local changes = { groups = 2, weight = weight, gradWeight = weight:clone() }
      assertActsLike(whole, load(cudnn('SpatialConvolution', whole, changes)), T(unpack(image)))
   end)

   it('has temporal convolutions, with or without padding', function()
      local layer, x = nn.TemporalConvolution(4, 3, 2, 2), T(2, 5, 4):float()
      local changes = { nOutputPlane = 3, kW = 4, kH = 2, dW = 1, dH = 2, padW = 0, padH = 0 }
      assertActsLike(layer, load(cudnn('TemporalConvolution', layer, changes)), x)
      changes.padH = 1
      local padded = x.new(2, 7, 4):zero()
      padded:narrow(2, 2, 5):copy(x)
      assert.close(
         layer:forward(padded),
         load(cudnn('TemporalConvolution', layer, changes)):forward(x),
         1e-5
      )
   end)

   it('has softmaxes over the planes of volumes', function()
      local output =
         load(cudnn('VolumetricLogSoftMax', nn.Identity())):forward(T(unpack(volume)):float())
      assert.close(torch.ones(2, 1, 4, 4, 4):float(), output:exp():sum(2), 1e-5)
   end)

   it('has the cross entropy of pixels', function()
      local nll = nn.SpatialClassNLLCriterion(torch.rand(4)):float()
      local fields = { nll = nll, slsm = cudnn('SpatialLogSoftMax', nn.SpatialLogSoftMax()) }
      local criterion = load(foreign('cudnn.SpatialCrossEntropyCriterion', fields))
      local x, labels = T(unpack(image)):float(), torch.FloatTensor(2, 5, 5):random(4)
      local expected = nll:forward(nn.SpatialLogSoftMax():float():forward(x), labels)
      assert.near(expected, criterion:forward(x, labels), 1e-6)
      assert.is_true(criterion:backward(x, labels):isSameSizeAs(x))
   end)

   it('has the first replica of a DataParallelTable, in either format', function()
      local linear = nn.Linear(3, 2):float()
      local function write(self, file)
         file:writeObject { 1, 2 }
         file:writeObject { modules = self.modules, impl = self.impl, _type = self._type }
      end
      for version, method in pairs { [1] = false, [3] = write } do
         local fields = { modules = { linear:clone(), linear:clone() }, _type = 'torch.CudaTensor' }
         fields.modules[1]._type = 'torch.CudaTensor'
         fields.impl = foreign('nn.DataParallelTable.Basic', { dpt = fields })
         local loaded = load(foreign('nn.DataParallelTable', fields, version, method or nil))
         assertActsLike(linear, loaded, T(4, 3))
         assert.equal('torch.FloatTensor', loaded:get(1):type())
      end
   end)
end)
