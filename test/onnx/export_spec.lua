-- What is exported is loaded again. The operators that run it are held to ONNX Runtime's results
-- by their own spec, and `make test-onnx` gives that the exported files too.
require 'nn'
local difference = require 'test.onnx.difference'
local shell = require 'test.support.shell'
local tablex = require 'pl.tablex'
local tiny = require 'test.support.transformers'

local F = nn.functional

local folder, path
before_each(function()
   folder = shell.folder()
   path = folder .. '/model.onnx'
   torch.manualSeed(1)
end)
after_each(function() paths.rmall(folder, 'yes') end)

local function floats(...) return torch.randn(...):float() end
local function tensorsIn(...) return (require('nn.graph.packing').flatten(...)) end

local function names(ports)
   return tablex.imap(function(port) return port.name end, ports)
end

-- Exports with one list of arguments, and compares at another, or the same.
local function assertAgrees(f, example, options, arguments, tolerance)
   torch.onnx.export(f, example, path, options)
   arguments = arguments or example
   local model = torch.onnx.load(path)
   local found, wanted =
      { model(unpack(tensorsIn(unpack(arguments)))) }, tensorsIn(f(unpack(arguments)))
   assert.are.equal(#wanted, #found)
   for i, y in ipairs(found) do
      assert.is_nil((difference(y, wanted[i], tolerance)))
   end
   return model
end

local function opsOf(model)
   local counts = {}
   for _, node in ipairs(model.program.graph.nodes) do
      counts[node.op] = (counts[node.op] or 0) + 1
   end
   return counts
end

describe('an exported model', function()
   it('has every pointwise op', function()
      local def = require('pl.utils').readfile('TH/include/TH/pointwise.def')
      local checked = 0
      for name, signature, types in def:gmatch('\nTH_ROW%((%w+), ([%u_]+), (%u+)') do
         local tensors, numbers = signature:match('^(%u+)_?(%u*)$')
         local inputs = {}
         for letter in tensors:gmatch('.') do
            local x = types == 'INTEGER' and torch.IntTensor(9):random(0, 20) or floats(9) * 2
            if name == 'binaryEntropy' then x:sigmoid() end
            table.insert(inputs, letter == 'M' and x:gt(0) or x)
         end
         local a, b = types == 'INTEGER' and 6 or 0.75, 1.5
         local function f(...)
            local list = table.move({ a, b }, 1, #numbers, #inputs + 1, { ... })
            return torch.ops[name](unpack(list))
         end
         torch.onnx.export(f, inputs, path)
         local problem = difference(torch.onnx.load(path)(unpack(inputs)), f(unpack(inputs)))
         assert.is_nil(problem and name .. ' ' .. problem)
         checked = checked + 1
      end
      assert.is_true(checked > 120)
   end)

   it('is a convolutional network in its own operators, for any size of image', function()
      local net = nn.Sequential(
         nn.Conv2d(3, 4, 3, { padding = 1, stride = 2 }),
         nn.BatchNorm2d(4),
         nn.ReLU(),
         nn.MaxPool2d(3, { stride = 2, ceilMode = true }),
         nn.ConvTranspose2d(4, 4, 3, { stride = 2, outputPadding = 1 }),
         nn.GroupNorm(2, 4),
         nn.AdaptiveAvgPool2d(3),
         nn.Flatten(),
         nn.Linear(36, 5)
      ):float()
      net(floats(4, 3, 16, 16))
      net:evaluate()
      local model = assertAgrees(
         net,
         { floats(1, 3, 16, 16) },
         { dynamic = { { 1, 3, 4 } } },
         { floats(3, 3, 23, 30) }
      )
      assert.are.same({ 'input_1', 3, 'input_3', 'input_4' }, model.inputs[1].sizes)
      local ops = opsOf(model)
      assert.are.same({ 1, 1, 1, 1 }, { ops.Conv, ops.BatchNormalization, ops.MaxPool, ops.Gemm })
      assert.is_true(model:stateDict()['0.weight']:equal(net.modules[1].weight))
   end)

   it('is a recurrent network for any length', function()
      for _, class in ipairs { 'LSTM', 'GRU' } do
         local layer = nn[class](3, 4, { numLayers = 2, bidirectional = true }):float()
         local model = assertAgrees(
            layer,
            { floats(5, 2, 3) },
            { dynamic = { { 1, 2 } } },
            { floats(9, 1, 3) }
         )
         assert.are.equal(4, opsOf(model)[class])
      end
   end)

   it('is a transformer, whose tensors keep their names and whose ids count from 1', function()
      local function text(batch, length)
         local mask = torch.ByteTensor(batch, length):fill(1)
         mask[batch][length] = 0
         return { torch.LongTensor(batch, length):random(1, 80), { attentionMask = mask } }
      end
      for family, result in pairs { bert = 'lastHiddenState', llama = 'logits' } do
         local model = assertAgrees(
            tiny.model(family),
            text(2, 5),
            { dynamic = { { 1, 2 }, { 1, 2 } } },
            text(3, 8)
         )
         assert.are.same(
            { 'attentionMask', result },
            { model.inputs[2].name, model.outputs[#model.outputs].name }
         )
         local mask = torch.ByteTensor { { 1, 1 } }
         assert.error_matches(function() model(torch.LongTensor { { 0, 1 } }, mask) end, 'range')
      end
   end)

   it('follows formulas of sizes, views and writes in place', function()
      local function f(x)
         local n, y = x:size(1), x:clone()
         y:narrow(1, 1, math.floor(n / 2)):mul(2)
         return y / math.sqrt(n), torch.ones(n, n):tril() * x, x:unfold(1, 3, 2):sum(3), x:sort(1)
      end
      assertAgrees(f, { torch.randn(6, 2) }, { dynamic = { { 1 } } }, { torch.randn(11, 2) })
   end)

   it('follows a crop that some sizes do not need, and padding to a multiple', function()
      local down = nn.Conv2d(1, 1, 3, { stride = 2, padding = 1 }):float()
      local function f(x)
         local up = F.interpolate(down(x), { scaleFactor = 2 })
         return torch.cat(x, up:narrow(3, 1, x:size(3)), 2), F.pad(x, { 0, 0, 0, -x:size(3) % 32 })
      end
      for _, height in ipairs { 64, 65 } do
         assertAgrees(
            f,
            { floats(1, 1, height, 4) },
            { dynamic = { { 3 } } },
            { floats(1, 1, 33, 4) }
         )
      end
   end)

   it(
      'leaves out what a module only keeps',
      function()
         assertAgrees(nn.Sequential(nn.Linear(3, 2), nn.L1Penalty(0.1)), { torch.randn(2, 3) })
      end
   )

   it('lowers what ONNX lacks, and has the gradients that the function takes', function()
      local weight = floats(2, 1, 3, 3)
      local function f(x, labels)
         x = x:clone():requireGrad()
         local y = F.layerNorm(F.avgPool2d(F.conv2d(x, weight), 2), { 2, 2 })
         local loss = F.crossEntropy(F.flatten(y, { startDim = 2 }), labels)
         return loss:detach(), torch.autograd.grad(loss, x)[1]
      end
      assertAgrees(f, { floats(3, 1, 6, 6), torch.LongTensor { 1, 8, 3 } })
   end)

   it('rounds and wraps as its types do', function()
      local function f(x, b) return (x:bfloat16() * 3 + 0.1):float(), (b * 3 + 200):gt(99) end
      assertAgrees(f, { floats(50), torch.ByteTensor(50):random(0, 255) }, nil, nil, 0)
   end)

   it('has quantised weights as the floats that they stand for', function()
      local model = tiny.model('gpt2', { weights = 'int8' })
      assertAgrees(model, { tiny.input('gpt2') }, nil, nil, 0.05)
   end)

   it('draws with the same distributions', function()
      local function f(x)
         return F.dropout(x, { p = 0.25 }), torch.randn(4000) * 2, torch.randperm(5)
      end
      torch.onnx.export(f, { torch.ones(4000) }, path)
      local dropped, normal, order = torch.onnx.load(path)(torch.ones(4000))
      assert.near(0.25, dropped:eq(0):double():mean(), 0.03)
      assert.near(1, dropped:mean(), 0.04)
      assert.near(2, normal:std(), 0.1)
      assert.are.same({ 1, 2, 3, 4, 5 }, order:sort():totable())
   end)
end)

describe('exporting', function()
   it('evaluates a module, and leaves each part in its mode', function()
      local net = nn.Sequential(nn.Dropout(0.5), nn.BatchNormalization(3), nn.Dropout(0.5))
      net.modules[3]:evaluate()
      local x = torch.randn(4, 3)
      torch.onnx.export(net, { x }, path)
      assert.are.same(
         { true, true, false },
         tablex.imap(function(m) return m.train end, net.modules)
      )
      net:evaluate()
      assert.is_nil(difference(torch.onnx.load(path)(x), net:forward(x)))
   end)

   it('gives each input and output a name of its own', function()
      local function f(x, more) return x, x, { x = more.x + 1 } end
      local arguments = { floats(2), { x = floats(2) } }
      local model = assertAgrees(f, arguments)
      assert.are.same(
         { { 'input1', 'x' }, { 'output1', 'output2', 'x_' } },
         { names(model.inputs), names(model.outputs) }
      )
      model = assertAgrees(
         f,
         arguments,
         { inputNames = { 'a', 'Add' }, outputNames = { 'b', 'c', 'Constant' } }
      )
      assert.are.same({ 'b', 'c', 'Constant' }, names(model.outputs))
      assert.error_matches(
         function() torch.onnx.export(f, arguments, path, { inputNames = { 'a', 'a' } }) end,
         '"a" cannot be the name of an input'
      )
   end)

   it('puts weights in a second file if asked', function()
      assertAgrees(nn.Linear(40, 30), { torch.randn(2, 40) }, { externalData = true })
      assert.is_true(
         require('lfs').attributes(path, 'size') < 1000 and paths.filep(path .. '.data')
      )
   end)

   it('names what it cannot write, and leaves the old file', function()
      local function refusal(f, ...)
         require('pl.utils').writefile(path, 'old')
         local ok, problem = pcall(torch.onnx.export, f, { torch.eye(2) }, path, ...)
         assert.are.same({ false, 'old' }, { ok, require('pl.utils').readfile(path) })
         return problem
      end
      local norm = nn.BatchNormalization(2)
      local handwritten = nn.Identity()
      function handwritten.updateOutput(_, x) return x * x:max() end
      assert.matches(
         'inverse at .*export_spec.lua:%d+ has no counterpart in ONNX',
         refusal(function(x) return (torch.inverse(x)) end)
      )
      assert.matches('training mode', refusal(function(x) return norm(x) end))
      assert.matches('call of a Lua function', refusal(handwritten))
      assert.matches('results must be tensors', refusal(function() return 1 end))
      assert.matches('unknown option "opset"', refusal(nn.Tanh(), { opset = 13 }))
      assert.matches('has no dimension 3', refusal(nn.Tanh(), { dynamic = { { 3 } } }))
   end)
end)
