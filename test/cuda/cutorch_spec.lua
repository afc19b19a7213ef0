local device = require 'test.support.device'
local shell = require 'test.support.shell'

local function withTwoDevices(sentence, body)
   local defined = package.loaded.cutorch and cutorch.getDeviceCount() < 2 and pending or it
   defined(sentence, body)
end

describe('a CUDA tensor #cuda', function()
   it('converts to and from every type, by a copy', function()
      for name in ('Byte Char Short Int Long Float Double Half BFloat16'):gmatch('%w+') do
         local host = torch.Tensor({ { 1, 2 }, { 3, 4 } }):type('torch.' .. name .. 'Tensor'):t()
         local x = host[name == 'Float' and 'cuda' or 'cuda' .. name](host)
         assert.equal(device.typeFor(host:type()), x:type())
         assert.equal(x:type():gsub('Tensor', 'Storage'), torch.type(x:storage()))
         host:zero()
         assert.same({ { 1, 3 }, { 2, 4 } }, x:totable())
         assert.same({ { 1, 3 }, { 2, 4 } }, x:cuda():double():totable())
         assert.equal(x, x:typeAs(x))
      end
   end)

   it('is made, indexed, visited and printed as on the CPU', function()
      local x = torch.CudaTensor { { 1, 2 }, { 3, 4 } }
      x[1][2], x[{ 2, 1 }] = 5, x[2][2]
      x:apply(function(v) return v + 1 end):map(x:t(), math.max)
      assert.equal(' 2  6\n 6  5\n[torch.CudaTensor of size 2x2]\n', tostring(x))
      assert.equal(' 1\n 2\n[torch.CudaStorage of size 2]\n', tostring(torch.CudaStorage { 1, 2 }))
      assert.same({ 1, 0, 0 }, { x:getDevice(), x.new():getDevice(), x:float():getDevice() })
   end)

   it('takes an index or a mask from the CPU, or in floats', function()
      local x = torch.CudaTensor { 10, 20, 30 }
      for _, index in ipairs { torch.LongTensor { 3, 1 }, torch.CudaTensor { 3, 1 } } do
         assert.same({ 30, 10 }, x:index(1, index):totable())
         assert.same({ 0, 20, 0 }, x:clone():scatter(1, index, 0):totable())
      end
      for _, mask in ipairs { torch.ByteTensor { 0, 1, 0 }, torch.CudaTensor { 0, 1, 0 } } do
         assert.same({ 20 }, x[mask]:totable())
         assert.same({ 10, 7, 30 }, x:clone():maskedFill(mask, 7):totable())
      end
      assert.same({ 3 }, select(2, torch.max(x.new(), x.new(), x, 1)):totable())
   end)

   it('takes a mask from the CPU in nn.functional and in attention', function()
      local F, x, attention = nn.functional, torch.randn(3, 3):cuda(), nn.MultiheadAttention(3, 1)
      attention:cuda()
      for _, use in ipairs {
         function(mask) return F.maskedFill(x, mask, 7) end,
         function(mask) return F.where(mask, 7, x) end,
         function(mask) return F.scaledDotProductAttention(x, x, x, { attnMask = mask }) end,
         function(mask) return attention(x, x, x, mask[1], false, mask) end,
      } do
         local mask = torch.ones(3, 3):triu(1):byte()
         assert.same(use(mask:cudaByte()):totable(), use(mask):totable())
      end
   end)

   it('takes an index of any type but bytes, and a mask of its own type', function()
      local x, picks = torch.CudaTensor { 10, 20, 30 }, torch.Tensor { 3, 1 }
      for _, index in ipairs { picks:cudaInt(), picks:cudaShort(), picks:cudaDouble() } do
         assert.same({ 30, 10 }, x:gather(1, index):totable())
         assert.same({ 0, 20, 0 }, x:clone():indexFill(1, index, 0):totable())
      end
      local mask = torch.Tensor({ 0, 1, 0 }):cudaInt()
      assert.same({ 20 }, x:cudaInt()[mask]:totable())
      assert.raises(function() return x[mask] end, 'a mask must be')
      assert.raises(function() x:index(1, picks:cudaByte()) end, 'an index must be')
   end)

   it('prints its own class in bfloat16', function()
      local x = torch.CudaBFloat16Tensor { 1, 2 }
      assert.equal(' 1\n 2\n[torch.CudaBFloat16Tensor of size 2]\n', tostring(x))
      assert.equal(' 1\n 2\n[torch.CudaBFloat16Storage of size 2]\n', tostring(x:storage()))
   end)

   it('is a picture, whose results stay on its device', function()
      local host, path = torch.FloatTensor(3, 4, 6):uniform(), os.tmpname()
      finally(function() os.remove(path) end)
      local x = host:cuda()
      for _, process in ipairs {
         image.rgb2yuv,
         function(y) return image.scale(y, 3, 2) end,
         function(y) return image.warp(y, y:narrow(1, 1, 2)) end,
         function(y) return image.minmax { tensor = y:clone(), inplace = true } end,
      } do
         assert.close(process(host), device.fetch(process(x)), 1e-6)
      end
      image.savePNG(path, x)
      assert.close(image.decompress(image.compressPNG(host)), image.load(path), 0)
      assert.close(image.compressJPG(host), image.compressJPG(x), 0)
   end)

   it('does not mix with one on the CPU, and says which is which', function()
      local x, host = torch.CudaTensor(2, 2):zero(), torch.FloatTensor(2, 2):zero()
      for _, mix in ipairs {
         function() return x + host end,
         function() return host:add(x) end,
         function() return torch.mm(host, x, x) end,
         function() return host:set(x) end,
         function() return nn.Linear(2, 2):cuda():forward(host) end,
      } do
         assert.raises(mix, 'CudaTensor', 'FloatTensor')
      end
      assert.raises(function() host:bernoulli(x) end, 'mix', 'device 1')
      assert.raises(function() x:bernoulli(host) end, 'mix', 'device 1')
   end)

   it('is refused or fetched wherever the host would read its memory', function()
      local sizes, bytes = torch.CudaLongStorage { 2, 2 }, torch.CudaByteStorage(8)
      assert.raises(function() torch.Tensor(sizes) end, 'CudaLongStorage')
      assert.raises(function() torch.ByteStorage.string(bytes) end, 'CPU')
      assert.raises(function() torch.CudaStorage('file') end, 'CPU')
      assert.has_error(function() torch.MemoryFile(bytes) end)
      local encoded = image.compressJPG(torch.rand(3, 4, 4))
      assert.close(image.decompress(encoded), image.decompress(encoded:cudaByte()))
   end)

   it('can be the default', function()
      torch.setdefaulttensortype('torch.CudaTensor')
      local net = nn.Sequential():add(nn.Linear(2, 3)):add(nn.LogSoftMax())
      assert.close(4, device.fetch(net:forward(torch.randn(4, 2))):exp():sum(), 1e-5)
      assert.same({ 1, 2, 3 }, device.fetch(torch.randperm(3):sort()):totable())
   end)

   it('passes gradients back to the CPU', function()
      local x = torch.Tensor({ 1, 2 }):requireGrad()
      x:cuda():pow(2):sum():backward()
      assert.close(torch.Tensor { 2, 4 }, x.grad)
   end)

   it('is saved with its type and its sharing, and loads on the CPU without cutorch', function()
      local folder, x = shell.folder(), torch.CudaTensor { { 1, 2 }, { 3, 4 } }
      finally(function() paths.rmall(folder, 'yes') end)
      for _, format in ipairs { 'binary', 'ascii' } do
         torch.save(folder .. '/x', { x, x[2], x:cudaHalf() }, format)
         local loaded = torch.load(folder .. '/x', format)
         assert.close({ x, x[2], x }, { loaded[1], loaded[2], loaded[3]:cuda() })
         assert.equal(loaded[1]:storage(), loaded[2]:storage())
         local code = 't = torch.load(%q, %q); io.write(t[3]:type(), t[3]:sum(), t[2]:sum())'
         assert.equal(
            'torch.FloatTensor107',
            shell.th({ '-e', code:format(folder .. '/x', format) }).out
         )
      end
      torch.safetensors.save(folder .. '/s', { x = x:t() })
      assert.close(x:t():float(), torch.safetensors.load(folder .. '/s').x)
   end)

   it('crosses to a thread and back', function()
      local pool, x, total = require('threads').Threads(1), torch.CudaTensor { 1, 2 }, nil
      pool:addjob(function() return x * 2 end, function(y) total = y end)
      pool:terminate()
      assert.close(torch.CudaTensor { 2, 4 }, total)
   end)

   withTwoDevices('takes new memory from the current device, and is used where it lies', function()
      local x, blank = torch.CudaTensor { 1, 2 }, torch.CudaTensor()
      cutorch.setDevice(2)
      blank:resizeAs(x):copy(x)
      for _, y in ipairs { x:clone(), x:float():cuda(), blank, x.new { 1, 2 } } do
         assert.same({ 2, { 1, 2 } }, { y:getDevice(), y:totable() })
         assert.raises(function() return x + y end, 'device 1', 'device 2')
      end
      assert.equal(1, (x * 2):getDevice())
      assert.equal(1, x.new():add(x, x):getDevice())
   end)
end)

describe('cutorch #cuda', function()
   it('describes the devices, and refuses any other', function()
      local free, total = cutorch.getMemoryUsage(1)
      local properties = cutorch.getDeviceProperties(1)
      assert.is_true(free > 0 and free <= total and #properties.name > 0 and properties.major > 0)
      for _, name in ipairs { 'setDevice', 'getMemoryUsage', 'getDeviceProperties', 'seed' } do
         assert.raises(function() cutorch[name](0) end, 'no device 0')
         assert.raises(function() cutorch[name](99) end, 'no device 99')
      end
   end)

   withTwoDevices('returns from another device, even after an error', function()
      assert.equal(2, cutorch.withDevice(2, cutorch.getDevice))
      assert.raises(function() cutorch.withDevice(2, error, 'stop') end, 'stop')
      assert.equal(1, cutorch.getDevice())
   end)

   it('repeats random numbers from a seed or a state', function()
      local function draw() return torch.CudaTensor(50):uniform() end
      cutorch.manualSeed(5)
      local first, state, second = draw(), cutorch.getRNGState(), draw()
      assert.is_false(first:equal(second))
      cutorch.setRNGState(state)
      assert.close(second, draw())
      cutorch.manualSeedAll(5)
      assert.close({ first, 5 }, { draw(), cutorch.initialSeed() })
      assert.has_error(function() cutorch.setRNGState(torch.ByteTensor(3)) end)
   end)

   it("replays a device's random numbers for a checkpoint", function()
      local x = torch.CudaTensor(50):fill(1):requireGrad()
      local y = torch.autograd.checkpoint(nn.functional.dropout, x)
      y:sum():backward()
      assert.close(y:detach(), x.grad)
   end)

   it('copies from page-locked memory on a stream, and orders streams', function()
      cutorch.reserveStreams(2, true)
      assert.raises(function() cutorch.reserveStreams(2 ^ 53) end, 'up to 1024')
      local host, x = cutorch.createCudaHostTensor(2, 3):fill(2), torch.CudaTensor(2, 3)
      local start = cutorch.Event { enableTiming = true }
      cutorch.setStream(1)
      x:copyAsync(host)
      cutorch.streamWaitFor(2, { 1 })
      cutorch.setStream(2)
      host:copyAsync(x:mul(2))
      cutorch.streamBarrier { 0, 1, 2 }
      local finish = cutorch.Event { enableTiming = true }
      assert.is_true(start:elapsedTime(finish) >= 0 and finish:query())
      cutorch.streamSynchronize(2)
      assert.same({ 24, 2, 2 }, { host:sum(), cutorch.getStream(), cutorch.getNumStreams() })
      assert.raises(function() cutorch.setStream(3) end, 'no stream 3')
   end)

   it('raises when memory runs out, and goes on', function()
      assert.raises(function() torch.CudaTensor(2 ^ 44) end, 'memory')
      assert.equal(3, torch.CudaTensor(3):fill(1):sum())
   end)

   it('gives its cache back', function()
      torch.CudaByteTensor(300 * 2 ^ 20)
      collectgarbage()
      local before = cutorch.memoryStats().cachedBytes
      cutorch.emptyCache()
      assert.is_true(cutorch.memoryStats().cachedBytes < before)
   end)

   it('keeps its switches in the back end', function()
      for package, key in pairs { [cutorch] = 'allowTF32', [cudnn] = 'benchmark' } do
         assert.is_false(package[key])
         package[key] = true
         assert.same({ true }, { package[key], rawget(package, key) })
         package[key] = false
         assert.raises(function() package[key] = 'false' end, key)
      end
   end)
end)

device.describeEmulated('a steady training step #cuda', function()
   it('neither waits nor allocates, and updates all parameters in one launch', function()
      local net = nn.Sequential():add(nn.SpatialConvolution(2, 4, 3, 3))
      net:add(nn.SpatialBatchNormalization(4)):add(nn.ReLU(true)):add(nn.SpatialMaxPooling(2, 2))
      net:add(nn.View(16)):add(nn.Dropout()):add(nn.Linear(16, 3)):cuda():requireGrad()
      local x, labels = torch.randn(2, 2, 6, 6):cuda(), torch.CudaLongTensor { 1, 3 }
      local optimizer = optim.Adam(net)
      local function step()
         optimizer:zeroGrad()
         nn.functional.crossEntropy(net:forward(x), labels):backward()
         nn.utils.clipGradNorm(net, 1)
         optimizer:step()
         collectgarbage()
      end
      step()
      step()
      local made = device.counted(step)
      assert.same({ 0, 0 }, { made.waits, made.allocations })
      assert.equal(1, device.counted(function() optimizer:step() end).launches)
   end)
end)

device.describeEmulated('a device that is full #cuda', function()
   it('takes back what only a compiled trace was holding', function()
      local bytes = math.floor(0.6 * select(2, cutorch.getMemoryUsage()))
      local function loop()
         local large, count = torch.CudaByteTensor(bytes), 0
         local function held() return large end
         for _ = 1, 1000 do
            count = count + (held() and 1 or 0)
         end
      end
      loop()
      assert.equal(bytes, torch.CudaByteTensor(bytes):nElement())
      collectgarbage()
      cutorch.emptyCache()
   end)
end)

describe("a rock's functions for floats #cuda", function()
   it('take CUDA tensors, in arguments and in the fields of a module', function()
      finally(function() torch.FloatTensor.nn = nil end)
      torch.FloatTensor.nn = {
         Spec_run = function(module, x, total)
            assert.equal('torch.FloatTensor', x:type())
            total:add(x)
            return module.output:resizeAs(x):mul(x, module.factor)
         end,
      }
      local module, total = { output = torch.CudaTensor(), factor = 2 }, torch.zeros(1, 2):cuda()
      local x = torch.CudaTensor({ { 1, 2 }, { 3, 4 } }):t()
      assert.equal(module.output, x.nn.Spec_run(module, x, total:expand(2, 2)))
      assert.same(
         { { { 2, 6 }, { 4, 8 } }, { { 3, 7 } } },
         { module.output:totable(), total:totable() }
      )
      assert.is_nil(x.nn.Spec_other)
   end)
end)
