local shell = require 'test.support.shell'

describe('torch.Timer', function()
   it('counts only while it runs', function()
      local timer = torch.Timer()
      sys.sleep(0.005)
      local stopped = timer:stop():time()
      assert.is_true(stopped.real >= 0.005)
      sys.sleep(0.005)
      assert.are.same(stopped, timer:stop():time())
      timer:resume()
      sys.sleep(0.005)
      assert.is_true(timer:resume():time().real >= stopped.real + 0.005)
      assert.are.same({ real = 0, user = 0, sys = 0 }, timer:stop():reset():time())
   end)

   it('counts processor time', function()
      local timer, start = torch.Timer(), os.clock()
      repeat
      until os.clock() - start > 0.02
      assert.is_true(timer:time().user + timer:time().sys > 0.01)
   end)
end)

describe('torch', function()
   it('sets the number of threads, within limits', function()
      local before = torch.getnumthreads()
      finally(function() torch.setnumthreads(before) end)
      torch.setnumthreads(3)
      for _, count in ipairs { 0, -1, 1e6, 2 ^ 32 + 1 } do
         assert.raises(function() torch.setnumthreads(count) end, tostring(count))
      end
      assert.are.equal(3, torch.getnumthreads())
   end)

   it('tells terminals from other files', function()
      local code = 'io.write(tostring(torch.isatty(io.stdout)))'
      assert.are.equal('false', shell.th({ '-e', code }).out)
      assert.are.equal('true', shell.th({ '-e', code, terminal = true }).out)
      assert.raises(function() torch.isatty(torch.Tensor()) end, 'isatty', 'DoubleTensor')
   end)

   it('includes files from a package, or from beside the caller', function()
      local files = {
         ['pack/init.lua'] = 'torch.include("pack", "a.lua")',
         ['pack/a.lua'] = 'include("b.lua")',
         ['pack/b.lua'] = 'print(torch.packageLuaPath("pack"))',
      }
      local run = shell.th { '-lpack', files = files, env = 'LUA_PATH="./?/init.lua;;"' }
      assert.are.equal('./pack\n', run.out)
      assert.raises(function() torch.include('nowhere', 'a.lua') end, 'nowhere')
   end)

   it('leaves programs free to declare the C functions that it uses', function()
      local code = [[local ffi = require 'ffi'
         ffi.cdef 'struct timespec { long s, ns; }; int clock_gettime(int, struct timespec *);'
         print(ffi.C.clock_gettime(0, ffi.new 'struct timespec'))]]
      assert.are.equal('0\n', shell.th({ '-e', code }).out)
   end)
end)
