-- Torch7's C interface, through a rock that is built against this build as a user's would be.
local draw = require 'test.support.draw'
local ffi = require 'ffi'
local quote = require('pl.utils').quote_arg
local shell = require 'test.support.shell'

local function collect()
   collectgarbage()
   collectgarbage()
end

describe("a module in C that was written for Torch7's TH and luaT", function()
   local folder, library, compiled

   setup(function()
      folder = shell.folder()
      local commands = [[
         cmake -S test/install/rocks/compiled -B %s -DCMAKE_PREFIX_PATH=%s \
            -DCMAKE_INSTALL_PREFIX=%s &&
         cmake --build %s --target install && echo built]]
      local build, prefix = quote(folder .. '/build'), quote(shell.TH:match('^(.*)/bin/th$'))
      assert.matches('built$', sys.execute(commands:format(build, prefix, quote(folder), build)))
      assert.is_true(paths.filep(folder .. '/lua/compiled/init.lua'))
      library = folder .. '/lib/libcompiled.so'
      compiled = assert(package.loadlib(library, 'luaopen_libcompiled'))()
   end)

   teardown(function() paths.rmall(folder, 'yes') end)

   it("resizes and writes a module's fields, in each type", function()
      for _, name in ipairs { 'byte', 'char', 'short', 'int', 'long', 'float', 'double' } do
         local x = torch.Tensor[name](torch.Tensor { { 1, 2, 3 }, { 4, 5, 6 } })
         local layer = { weight = x.new { { 1, 0, 2 } }, output = x.new() }
         assert.are.equal(layer.output, x.compiled.forward(layer, x))
         assert.close({ { 8 }, { 17 } }, layer.output)
      end
   end)

   it('loops over tensors of any layout', function()
      for _ = 1, 50 do
         local sizes = { draw.integer(1, 4), draw.integer(1, 4), draw.integer(1, 4) }
         local a, dim = draw.layout(draw.tensor(sizes)), draw.integer(1, 3)
         local b = draw.layout(draw.tensor { sizes[3], sizes[1] * sizes[2] })
         assert.close(torch.cmul(a, b), a.compiled.product(a, b))
         assert.close(a:cumsum(dim), a.compiled.scan(a, dim))
         assert.close(b:sum(2):select(2, 1), b.compiled.rowSums(b))
      end
      local none = torch.Tensor()
      assert.are.equal(0, none.compiled.product(none, none):dim())
   end)

   it('raises Lua errors, in a coroutine too, and can go on after them', function()
      local x, C = torch.ones(2, 3), torch.Tensor().compiled
      local layer = { weight = torch.ones(1, 4), output = torch.Tensor() }
      assert.raises(function() C.forward(layer, x:float()) end, 'got torch.FloatTensor')
      assert.raises(function() C.forward(layer, x:bfloat16()) end, 'got torch.BFloat16Tensor')
      assert.raises(function() C.forward({}, x) end, 'field weight')
      assert.raises(function() C.forward(layer, x[1]) end, '#2', 'a matrix has 2 dimensions')
      assert.raises(function() C.forward(layer, x) end, '2x3', '4x1')
      assert.raises(coroutine.wrap(function() C.scan(x, 3) end), 'invalid dimension 3')
      assert.raises(function() C.product(x, x[1]) end, 'inconsistent tensor size')
      assert.close(x, C.product(x, x))
   end)

   it('gets the same tensor back, and may keep one that Lua has dropped', function()
      local x = torch.FloatTensor { 1 }
      compiled.keep(x)
      assert.is_true(rawequal(x, compiled.keep(torch.FloatTensor { 2, 3 })))
      collect()
      assert.close({ 2, 3 }, compiled.keep())
   end)

   it('hands over memory of its own, which is released once', function()
      local text, before = compiled.bytes('abc')
      assert.are.equal('ab', text:resize(100):resize(2):string())
      assert.are.equal(before + 1, select(2, compiled.bytes('d')))
      text = nil -- luacheck: ignore
      collect()
      assert.are.equal(before + 2, select(2, compiled.bytes('e')))
   end)

   it("draws from the thread's generator as torch._gen", function()
      local first, second = torch.uniform(), torch.uniform()
      torch.manualSeed(1)
      assert.are.same({ first, second }, { compiled.draw(torch._gen), torch.uniform(torch._gen) })
   end)

   it('defines classes of its own', function()
      local box = compiled.Box(2.5)
      assert.are.same({ 'compiled.Box', 2.5 }, { torch.type(box), box:open() })
      assert.raises(function() box.open(torch.ones(1)) end, 'compiled.Box expected')
   end)

   it('takes cdata() through the FFI', function()
      ffi.cdef 'void compiled_grow(THDoubleTensor *x);'
      ffi.cdef 'long THDoubleTensor_nElement(THDoubleTensor *x);'
      local x, C = torch.Tensor(), ffi.load(library)
      C.compiled_grow(x:cdata())
      C.compiled_grow(x:cdata())
      assert.close({ 7, 7 }, x)
      assert.are.equal(2, tonumber(ffi.C.THDoubleTensor_nElement(x:cdata())))
   end)
end)
