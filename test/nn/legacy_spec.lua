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
