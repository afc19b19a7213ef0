require 'nn'
local difference = require 'test.onnx.difference'
local models = require 'test.onnx.models'
local shell = require 'test.support.shell'
local tablex = require 'pl.tablex'

local graph, node = models.graph, models.node

local folder
before_each(function() folder = shell.folder() end)
after_each(function() paths.rmall(folder, 'yes') end)

local function floats(list) return torch.FloatTensor(list) end
local function scalar(x) return torch.ops.view(x, {}) end

describe('the operators of a loaded model', function()
   local function eachCase(check)
      local files, problems = models.fixtures(), {}
      local cases = shell.folder(files)
      for name in tablex.sort(files) do
         if name:find('%.onnx$') then
            local model = torch.onnx.load(cases .. '/' .. name)
            local arrays = torch.numpy.load(cases .. '/' .. name:gsub('onnx$', 'npz'))
            local inputs = tablex.imap(function(port) return arrays[port.name] end, model.inputs)
            for i, y in ipairs { check(model, inputs) } do
               problems[name] = problems[name] or difference(y, arrays['y' .. i - 1])
            end
         end
      end
      paths.rmall(cases, 'yes')
      return problems
   end

   it('give the results of ONNX Runtime', function()
      assert.are.same({}, eachCase(function(model, inputs) return model(unpack(inputs)) end))
   end)

   it('give them in a graph too, unless a size depends on the values of an input', function()
      local compiled = 0
      local problems = eachCase(function(model, inputs)
         local results = { pcall(nn.Graph(model), unpack(inputs)) }
         if not results[1] then return assert.matches('graph', results[2]) and nil end
         compiled = compiled + 1
         return unpack(results, 2)
      end)
      assert.are.same({}, problems)
      assert.is_true(compiled > 380)
   end)

   it('are all listed in the manual', function()
      local page, missing = require('pl.utils').readfile('docs/onnx.md'), {}
      for name in tablex.sort(require('nn.onnx.operators').named) do
         if not page:find('%f[%w]' .. name .. '%f[%W]') then table.insert(missing, name) end
      end
      assert.are.same({}, missing)
   end)

   it('align corners by a fraction as the standard does, unless PyTorch wrote them', function()
      local how = { mode = 'linear', coordinate_transformation_mode = 'align_corners' }
      local nodes = { node('y = Resize x _ scales', how) }
      local model = models.load(folder, graph('x -> y', nodes, { scales = floats { 0.625 } }))
      assert.is_nil(difference(model(floats { 0, 1, 2, 3 }), floats { 0, 2 }))
      local scales = { scales = floats { 0.625 } }
      model = models.load(folder, graph('x -> y', nodes, scales), { producer_name = 'pytorch' })
      assert.is_nil(difference(model(floats { 0, 1, 2, 3 }), floats { 0, 3 }))
   end)

   it('take the nearest by a scale that floats do not hold, as runtimes do', function()
      local nodes = { 'y = Resize x scales' }
      local old = { opset_import = { { version = 10 } } }
      local model = models.load(folder, graph('x -> y', nodes, { scales = floats { 0.6 } }), old)
      assert.are.same({ 0, 1, 3, 5, 6 }, model(torch.range(0, 8):float()):totable())
   end)

   it('refuse an index that is out of range, in any component', function()
      local model = models.load(folder, graph('x at -> y', { 'y = GatherND x at' }))
      local x = torch.range(1, 6):view(2, 3)
      assert.are.same({ 6 }, model(x, torch.LongTensor { { -1, 2 } }):totable())
      assert.error_matches(
         function() model(x, torch.LongTensor { { 0, 3 } }) end,
         'GatherND.*range'
      )
   end)

   it('draw from the generator, with the distribution that they name', function()
      local model = models.load(
         folder,
         graph('x p on -> u n b y mask', {
            node('u = RandomUniformLike x', { low = 2.5, high = 3.5 }),
            node('n = RandomNormal', { shape = { 4000 }, mean = 0.5, scale = 2.5 }),
            'b = Bernoulli x',
            'y mask = Dropout x p on',
         })
      )
      local function run()
         torch.manualSeed(3)
         local x = torch.FloatTensor(4000):fill(0.25)
         return model(x, scalar(floats { 0.75 }), scalar(torch.ByteTensor { 1 }))
      end
      local u, n, b, y, mask = run()
      assert.is_true(u:equal((run())) and u:min() >= 2.5 and u:max() < 3.5)
      assert.near(2.5, n:std(), 0.1)
      assert.near(0.25, b:mean(), 0.03)
      assert.near(0.25, mask:float():mean(), 0.03)
      assert.is_true(y:equal(mask:float()))
   end)
end)

describe('control flow in a loaded model', function()
   it('takes one branch, which sees the values around it', function()
      local branches = {
         then_branch = graph('-> a', { 'a = Add twice w' }),
         else_branch = graph('-> b', { 'b = Neg twice' }),
      }
      local nodes = { 'twice = Add x x', node('y = If c', branches) }
      local model = models.load(folder, graph('c x -> y', nodes, { w = floats { 10, 20 } }))
      assert.are.same({ 12, 24 }, model(torch.ByteTensor { 1 }, floats { 1, 2 }):totable())
      assert.are.same({ -2, -4 }, model(torch.ByteTensor { 0 }, floats { 1, 2 }):totable())
   end)

   it('loops until its count or its condition ends it, and stacks what each trip gives', function()
      local body = graph('i c v -> on next next2:float:1', {
         'next = Add v v',
         'next2 = Identity next',
         'on = Less next limit',
      })
      local nodes = { node('last all = Loop n c x', { body = body }) }
      local model = models.load(folder, graph('n c x limit -> last all', nodes))
      local function run(trips, limit)
         local last, all = model(
            torch.LongTensor { trips },
            torch.ByteTensor { 1 },
            floats { 1 },
            floats { limit }
         )
         return { last[1], all:size():totable() }
      end
      assert.are.same(
         { { 8, { 3, 1 } }, { 16, { 4, 1 } }, { 1, { 0, 1 } } },
         { run(3, 99), run(9, 9), run(0, 9) }
      )
   end)

   it('scans along any axis, in either direction', function()
      local body = graph('sum item -> next each', { 'next = Add sum item', 'each = Identity next' })
      local how =
         { body = body, num_scan_inputs = 1, scan_input_axes = { 1 }, scan_output_axes = { 1 } }
      how.scan_input_directions, how.scan_output_directions = { 1 }, { 1 }
      local model =
         models.load(folder, graph('s x -> total sums', { node('total sums = Scan s x', how) }))
      local total, sums = model(floats { 0, 0 }, floats { { 1, 2, 3 }, { 4, 5, 6 } })
      assert.are.same(
         { { 6, 15 }, { { 6, 5, 3 }, { 15, 11, 6 } } },
         { total:totable(), sums:totable() }
      )
   end)

   it('has sequences and optionals', function()
      local model = models.load(
         folder,
         graph('x at -> y n has', {
            node('rows = SplitToSequence x', { keepdims = 0 }),
            'row = SequenceAt rows at',
            'more = SequenceInsert rows row',
            'fewer = SequenceErase more at',
            node('negated = SequenceMap fewer', { body = graph('a -> b', { 'b = Neg a' }) }),
            node('y = ConcatFromSequence negated', { axis = 0 }),
            'n = SequenceLength more',
            'has = OptionalHasElement',
         })
      )
      local y, n, has = model(floats { { 1, 2 }, { 3, 4 } }, scalar(torch.LongTensor { 0 }))
      assert.are.same({ { -3, -4, -1, -2 }, 3, 0 }, { y:totable(), n:item(), has:item() })
   end)

   it('calls the functions of the file, with their attributes', function()
      local slope = { type = 1, ref_attr_name = 'slope' }
      local leak = { name = 'Leak', domain = 'own', input = { 'a' }, output = { 'b' } }
      leak.node = { node('b = LeakyRelu a', { alpha = slope }) }
      leak.attribute_proto = { { name = 'slope', type = 1, f = 0.25 } }
      local nodes = { node('h = own.Leak x', { slope = 0.5 }), 'y = own.Leak h' }
      local model = models.load(folder, graph('x -> y', nodes), { functions = { leak } })
      assert.are.same({ -1, 8 }, model(floats { -8, 8 }):totable())
      leak.node = { node 'b = own.Leak a' }
      assert.error_matches(
         function() models.load(folder, graph('x -> y', nodes), { functions = { leak } }) end,
         'nest over 32 deep'
      )
   end)
end)
