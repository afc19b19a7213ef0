require 'nn'
require 'optim'
local difference = require 'test.onnx.difference'
local lfs = require 'lfs'
local models = require 'test.onnx.models'
local shell = require 'test.support.shell'
local tablex = require 'pl.tablex'
local utils = require 'pl.utils'

local graph, node = models.graph, models.node

local folder
before_each(function() folder = shell.folder() end)
after_each(function() paths.rmall(folder, 'yes') end)

local function floats(list) return torch.FloatTensor(list) end

local function wave(...)
   local x = torch.FloatTensor(...)
   return x:copy(torch.range(1, x:nElement()):sin())
end

-- A layer, a normalisation, and a reshape by sizes that it works out as it runs.
local function network()
   return models.load(
      folder,
      graph('x:float:n,3 shift:float:n,4 -> y flat', {
         node('h = Gemm x fc.weight output', { transB = 1 }),
         'normal = BatchNormalization h scale output mean variance',
         'sum = Add normal shift',
         'y = Mul sum half',
         'shape = Shape y',
         node('wide = Cast shape', { to = 1 }),
         'scaled = Mul wide factors',
         node('sizes = Cast scaled', { to = 7 }),
         'flat = Reshape y sizes',
      }, {
         ['fc.weight'] = wave(4, 3),
         output = wave(4),
         scale = wave(4) + 2,
         mean = wave(4) * 3,
         variance = wave(4) + 1.5,
         half = torch.ops.view(floats { 0.5 }, {}),
         factors = floats { 2, 0.5 },
      })
   )
end

local function sortedKeys(t)
   local keys = tablex.keys(t)
   table.sort(keys)
   return keys
end

describe('a loaded model', function()
   it('trains its weights, and neither statistics, scalars nor what gives a size', function()
      local model = network()
      assert.are.same({ 'fc.weight', 'output_', 'scale' }, sortedKeys(model:namedParameters()))
      assert.are.same(
         { 'fc.weight', 'mean', 'output_', 'scale', 'variance' },
         sortedKeys(model:stateDict())
      )
      local x, shift = wave(6, 3), wave(6, 4)
      local function loss() return (model(x, shift) ^ 2):mean() end
      local optimizer = optim.SGD(model:requireGrad(), { lr = 0.5 })
      local before, step = loss():item(), nn.Graph(loss, { optimizer = optimizer })
      for _ = 1, 30 do
         step()
      end
      assert.is_true(loss():item() < before / 4)
   end)

   it('has the gradients of its results, on the tape and by backward', function()
      local model, x, shift = network():double(), wave(2, 3):double(), wave(2, 4):double()
      local gradInput = model:clone()
      gradInput:forward { x, shift }
      gradInput = gradInput:backward({ x, shift }, torch.ones(2, 4))
      assert.is_true(
         torch.autograd.gradcheck(
            function(a, b) return (model(a, b)) end,
            { x:requireGrad(), shift:requireGrad() }
         )
      )
      model(x, shift):sum():backward()
      assert.is_nil(difference(gradInput[1], x.grad))
   end)

   it('compiles once for all sizes', function()
      local model = network()
      local compiled = nn.Graph(model, { dynamic = { { 1 }, { 1 } } })
      for _, n in ipairs { 3, 1, 20 } do
         local _, flat = compiled(wave(n, 3), wave(n, 4))
         assert.is_nil(difference(flat, select(2, model(wave(n, 3), wave(n, 4)))))
         assert.are.same({ 2 * n, 2 }, flat:size():totable())
      end
      assert.are.equal(1, compiled:stats().captures)
   end)

   it('trains a scalar that is named as a weight', function()
      local one = torch.ops.view(floats { 2 }, {})
      local nodes = { 'h = Mul x logit_scale', 'y = Mul h val_3' }
      local model = models.load(folder, graph('x -> y', nodes, { logit_scale = one, val_3 = one }))
      assert.are.same({ 'logit_scale' }, sortedKeys(model:namedParameters()))
   end)

   it('is not compiled for all sizes if it branches on one', function()
      local how = { then_branch = graph('-> a', { 'a = Neg x' }), else_branch = graph('-> x', {}) }
      local nodes = { 'n = Size x', 'c = Equal n odd', node('y = If c', how) }
      local model = models.load(folder, graph('x -> y', nodes, { odd = torch.LongTensor { 196 } }))
      assert.are.equal(-1, model(torch.ones(196))[1])
      assert.error_matches(
         function() nn.Graph(model, { dynamic = { { 1 } } })(torch.ones(5)) end,
         'depend on a dynamic size'
      )
   end)

   it('keeps a mask finite in 16 bits', function()
      local nodes = { 'h = Where keep x least', 'y = Softmax h' }
      local least = torch.ops.view(floats { -3.4028234e38 }, {})
      for _, type in ipairs { 'half', 'bfloat16' } do
         local model = models.load(folder, graph('keep x -> y', nodes, { least = least }))
         local y =
            model[type](model)(torch.ByteTensor { 0, 0 }, torch.FloatTensor[type](floats { 1, 2 }))
         assert.are.same({ 0.5, 0.5 }, y:totable())
      end
   end)

   it('keeps its sizes exact in another type', function()
      local x, shift = wave(301, 3), wave(301, 4)
      local _, flat = network():bfloat16()(x:bfloat16(), shift:bfloat16())
      assert.is_nil(difference(flat, select(2, network()(x, shift)):bfloat16()))
   end)

   it('runs on a device #cuda #protobuf', function()
      local _, flat = network():cuda()(wave(2, 3):cuda(), wave(2, 4):cuda())
      assert.are.equal('torch.CudaTensor', flat:type())
      assert.is_nil(difference(flat:float(), select(2, network()(wave(2, 3), wave(2, 4)))))
   end)

   it('takes its arguments in order, in a list or by name, and checks them', function()
      local model, x, shift = network(), wave(2, 3), wave(2, 4)
      assert.is_true(model(x, shift):equal((model { shift = shift, x = x })))
      local function refusal(...) return select(2, pcall(model, ...)) end
      local wanted = 'the input "x" must be a torch.FloatTensor of size {n, 3}, not '
      assert.matches(wanted, refusal(x:double(), shift), 1, true)
      assert.matches(wanted .. 'a torch.FloatTensor of size {2, 4}', refusal(shift, shift), 1, true)
      assert.matches('the input "shift" must be .* not nil', refusal(x))
      assert.matches('takes 2 inputs, not 3', refusal(x, shift, x))
      assert.matches('there is no input z', refusal { x = x, z = x })
      assert.matches('Add: .*2x4.*3x4', refusal(x, wave(3, 4)))
   end)

   it('is saved, and read from a file of version 1', function()
      local model, x, shift = network(), wave(2, 3), wave(2, 4)
      torch.save(folder .. '/model.t7', model)
      for _, path in ipairs { folder .. '/model.t7', 'test/onnx/model-1.t7' } do
         assert.is_nil(difference(torch.load(path)(x, shift), (model(x, shift))))
      end
   end)
end)

describe('loading', function()
   local function refusal(...)
      local ok, problem = pcall(models.load, folder, ...)
      assert.is_false(ok)
      assert.matches(folder .. '/model.onnx: ', problem, 1, true)
      return problem
   end

   it('names every operator that is not supported, even in a branch', function()
      local branch = graph('-> b', { 'b = Det x' })
      local nodes = {
         'a = com.example.Fancy x',
         node('y = If a', { then_branch = branch, else_branch = branch }),
      }
      assert.matches(
         'the operators Det, com.example.Fancy are not supported',
         refusal(graph('x -> y', nodes))
      )
   end)

   it('names an attribute, a value, a type or an opset that is not', function()
      local function one(line, attributes, fields)
         return refusal(graph('x -> y', { node(line, attributes) }), fields)
      end
      assert.matches(
         'Add: its attribute "broadcast" is not supported',
         one('y = Add x x', { broadcast = 1 })
      )
      assert.matches(
         '"mode" must be one of constant, .*, not odd',
         one('y = Pad x x', { mode = 'odd' })
      )
      assert.matches('"axis" must be a whole number', one('y = Concat x', { axis = 'last' }))
      assert.matches('Concat: it lacks the attribute "axis"', one 'y = Concat x')
      assert.matches('"to" must be .*, not string', one('y = Cast x', { to = 8 }))
      assert.matches(
         'from opset 10 on',
         one('y = Resize x', {}, { opset_import = { { version = 9 } } })
      )
      assert.matches('it reads "z", which nothing before it gives', one 'y = Neg z')
      assert.matches('"x" has the type uint32', refusal(graph('x:uint32 -> x', {})))
   end)

   it('reads elements from each of the fields that can hold them', function()
      local model = models.load(
         folder,
         graph('-> a b c d e', { node('e = Constant', { value_int = -1024 }) }, {
            a = { dims = { 2 }, data_type = 1, float_data = { 1.5, -2 } },
            b = { dims = { 2 }, data_type = 10, int32_data = { 0x3e00, 0xc000 } },
            c = { dims = { 2 }, data_type = 9, raw_data = '\0\7' },
            d = { dims = { 1, 1 }, data_type = 3, int32_data = { -3 } },
         })
      )
      local a, b, c, d, e = model()
      assert.are.same(
         { { 1.5, -2 }, { 1.5, -2 }, { 0, 1 }, { { -3 } }, -1024 },
         { a:totable(), b:totable(), c:totable(), d:totable(), e:item() }
      )
   end)

   it('checks a size before it takes the memory', function()
      local function claiming(fields)
         return refusal(graph('-> w', {}, { w = tablex.union({ data_type = 1 }, fields) }))
      end
      assert.matches(
         '"w" needs 4398046511104 bytes, but has 1',
         claiming { dims = { 2 ^ 40 }, raw_data = 'x' }
      )
      assert.matches('needs 1099511627776 elements, but has 0', claiming { dims = { 2 ^ 40 } })
      assert.matches('cannot have the size %-1', claiming { dims = { -1 } })
   end)

   it('says what a file that is no model is', function()
      utils.writefile(folder .. '/text', 'version https://git-lfs.github.com/spec/v1\n')
      utils.writefile(folder .. '/empty', '')
      utils.writefile(
         folder .. '/model',
         models.bytes(graph('x -> x', {}), { ir_version = 9 }),
         true
      )
      assert.error_matches(function() torch.load(folder .. '/model') end, 'torch.onnx.load reads')
      assert.error_matches(function() torch.onnx.load(folder .. '/text') end, 'Git LFS pointer')
      assert.error_matches(function() torch.onnx.load(folder .. '/empty') end, 'it is empty')
      assert.error_matches(function() torch.onnx.load(folder .. '/none') end, 'No such file')
   end)

   describe('external data', function()
      local DATA = 'skip' .. models.tensor('', floats { 1, 2 }).raw_data

      local function outside(location, offset, count)
         local entries =
            { { key = 'location', value = location }, { key = 'offset', value = offset or '4' } }
         local w =
            { dims = { count or 2 }, data_type = 1, data_location = 1, external_data = entries }
         return graph('-> w', {}, { w = w })
      end

      it('is read from under the folder, and through the links of a cache', function()
         for _, name in ipairs { 'sub', 'blobs', 'snapshot' } do
            lfs.mkdir(folder .. '/' .. name)
         end
         utils.writefile(folder .. '/sub/w', DATA, true)
         assert.are.same({ 1, 2 }, models.load(folder, outside 'sub/w')():totable())
         utils.writefile(folder .. '/blobs/1', models.bytes(outside 'w'), true)
         utils.writefile(folder .. '/blobs/2', DATA, true)
         lfs.link('../blobs/1', folder .. '/snapshot/model.onnx', true)
         lfs.link('../blobs/2', folder .. '/snapshot/w', true)
         assert.are.same({ 1, 2 }, torch.onnx.load(folder .. '/snapshot/model.onnx')():totable())
      end)

      it('is refused anywhere else', function()
         local other = shell.folder { w = DATA }
         lfs.link(other, folder .. '/link', true)
         local beside = '../' .. paths.basename(other)
         for _, location in ipairs { other .. '/w', beside .. '/w', 'link/w' } do
            assert.matches("not under the model's folder", refusal(outside(location)), 1, true)
         end
         paths.rmall(other, 'yes')
      end)

      it('must be a file that is long enough', function()
         utils.writefile(folder .. '/w', DATA, true)
         lfs.mkdir(folder .. '/sub')
         assert.matches('"gone", which is missing', refusal(outside 'gone'))
         assert.matches('which is not a file', refusal(outside 'sub'))
         assert.matches('w is cut short', refusal(outside('w', '4', 2 ^ 40)))
         assert.matches('offset .* cannot be "%-4"', refusal(outside('w', '-4')))
      end)
   end)
end)
