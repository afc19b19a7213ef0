-- What Torch7 happened to accept, and its programs therefore do.
local ffi = require 'ffi'
local shell = require 'test.support.shell'

describe('as in Torch7,', function()
   it('a last argument may name the type of the result', function()
      assert.are.equal('torch.FloatTensor', torch.range(1, 3, 'torch.FloatTensor'):type())
      assert.are.equal('torch.LongTensor', torch.randperm(3, 'torch.LongTensor'):type())
      local deep = torch.ones(1, 1, 1, 1, 1, 1, 1, 1, 2, 'torch.IntTensor')
      assert.are.same({ 'torch.IntTensor', 9, 2 }, { deep:type(), deep:dim(), deep:sum() })
      assert.close({ { 0, 0, 0 } }, torch.zeros(1, '3'))
      assert.raises(function() torch.zeros(2, 'torch.Nothing') end, 'torch.Nothing')
   end)

   it('some methods need no tensor', function()
      assert.are.same(
         { 2, 8 },
         { torch.ShortStorage.elementSize(), torch.LongTensor.elementSize() }
      )
      assert.is_nil(torch.Tensor.type(0.5))
      assert.is_false(torch.Tensor.isTensor {})
   end)

   it(
      'integers have no method norm',
      function()
         assert.are.same(
            { 'nil', 'function' },
            { type(torch.IntTensor().norm), type(torch.Tensor().norm) }
         )
      end
   )

   it('nn.Copy between equal types returns its very input', function()
      local layer, x = nn.Copy(), torch.zeros(2)
      local first = layer:forward(x)
      layer:forward(torch.ones(2))
      assert.close({ 0, 0 }, first)
   end)

   it('a tensor of bytes can be deserialized', function()
      local bytes = torch.CharTensor(torch.serializeToStorage { 42 })
      local padded = torch.cat(torch.CharTensor { 9 }, bytes)
      assert.are.same({ 42 }, torch.deserializeFromStorage(padded:narrow(1, 2, bytes:size(1))))
   end)

   it('an expanded tensor can change in place, each of its elements once', function()
      local base = torch.Tensor { { 1 }, { 2 } }
      base:expand(2, 3):add(1):mul(2):cmul(torch.Tensor({ { 1 }, { 10 } }):expand(2, 3))
      assert.close({ { 4 }, { 60 } }, base)
   end)

   it('adding a number to windows counts those that cover each element', function()
      local x = torch.zeros(5)
      x:unfold(1, 3, 1):add(1)
      assert.close({ 1, 2, 3, 2, 1 }, x)
      assert.raises(function() x:unfold(1, 2, 1):mul(2) end, 'share memory')
   end)

   it('a view ignores one number too many', function()
      assert.close({ 1, 3 }, torch.Tensor({ { 1, 2 }, { 3, 4 } }):select(2, 1, 1))
      assert.raises(function() torch.ones(2, 2):select(2, 1, {}) end, 'invalid arguments')
   end)

   it('a class may wrap its __index, and pass for a tensor by its name', function()
      local class = torch.class('torch.SpecSparseTensor', {})
      local lookup = class.__index
      class.answer = 42
      function class:__index(key) return key == 1 and 'first' or lookup(self, key) end
      local x = class.new()
      assert.are.same({ 'first', 42, true }, { x[1], x.answer, torch.isTensor(x) })
      assert.raises(function() torch.Tensor.retain(x) end, 'expected a tensor or a storage')
   end)

   it("classes are in Lua's registry", function()
      local registry = debug.getregistry()
      assert.are.equal('nn.Linear', registry[getmetatable(nn.Linear)])
      assert.are.equal(getmetatable(torch.IntTensor()), registry['torch.IntTensor'])
   end)

   it('torch.metatype makes a class of an FFI type, which files can hold', function()
      local Box, class = ffi.typeof('struct { int n; }'), { __version = 3 }
      function class.__factory() return Box() end
      function class:__write(file) file:writeInt(self.n) end
      function class:__read(file, version) self.n = file:readInt() + version end
      torch.metatype('spec.Box', class, Box)
      local box = Box(4)
      local copy = torch.deserialize(torch.serialize { box, box })
      assert.are.same({ 'spec.Box', 3, 7 }, { torch.type(box), torch.version(box), copy[1].n })
      assert.is_true(rawequal(copy[1], copy[2]) and torch.isTypeOf(box, 'spec.Box'))
      assert.are.equal('cdata', torch.type(ffi.new('int[1]')))
   end)

   it("a tester's checks pass through _assert_sub, and each run is judged alone", function()
      local tester, seen = torch.Tester(), {}
      function tester:_assert_sub(holds, message)
         table.insert(seen, holds)
         return torch.Tester._assert_sub(self, holds, message)
      end
      tester:add(function() tester:eq(1, 2) end, 'bad')
      tester:add(function() tester:assertlt(1, 2) end, 'good')
      assert.is_false((select(2, shell.capture(function() tester:run('bad') end))))
      assert.is_true((select(2, shell.capture(function() tester:run('good') end))))
      assert.are.same({ false, true }, seen)
   end)

   it('adding nil to a container does nothing, unless it needs a module', function()
      assert.are.equal(1, nn.ConcatTable():add(nil):add(nn.Tanh()):add(nil):size())
      assert.raises(function() nn.Sequential():add(nil) end, 'expected a module')
   end)

   it('a model converts while nn.Module is replaced', function()
      local net, Module = nn.Sequential():add(nn.Linear(2, 2)), nn.Module
      finally(function() nn.Module = Module end)
      nn.Module = {}
      assert.are.equal('torch.FloatTensor', net:float():get(1).weight:type())
   end)

   it("a gModule takes what a subclass's updateGradInput returns", function()
      local Flipped = torch.class('spec.Flipped', 'nn.Linear', {})
      function Flipped.updateGradInput(_, input) return -input end
      local x, node = torch.Tensor { 1, 2 }, nn.Identity()()
      local net = nn.gModule({ node }, { Flipped.new(2, 3)(node) })
      net:forward(x)
      assert.close({ -1, -2 }, net:backward(x, torch.ones(3)))
   end)
end)
