local open = require 'test.support.terminal'
local shell = require 'test.support.shell'

describe('the prompt', function()
   local folder, th
   before_each(function()
      folder = shell.folder { ['models/spin.lua'] = 'while true do n = 1 end' }
      th = open(folder)
   end)
   after_each(function()
      if th then assert.are.equal(0, th:close()) end
      paths.rmall(folder, 'yes')
   end)

   -- Starts code, and presses Ctrl-C once it has had the time to be compiled.
   local function stop(code)
      th:type('function tick() k = k + 1 if k == 500 then print("RUN" .. "NING") end end k = 0\r')
      th:type(code .. '\r', 'RUNNING')
      return th:type('\3')
   end

   it('shows values, keeps the last, and lists variables', function()
      assert.are.equal('3\té\n', th:run('1 + 2, "é"'))
      assert.are.equal('', th:run('_ * 2;'))
      assert.are.equal('6\n', th:run('x = torch.zeros(2, 3); _'))
      assert.matches('^x +DoubleTensor %- size: 2x3\n$', th:run('who()'))
      assert.are.equal('hi\n', th:run('$ echo hi'))
   end)

   it('abridges huge tensors', function()
      assert.are.equal(
         '    1\n    2\n    3\n  ...\n 1998\n 1999\n 2000\n[torch.DoubleTensor of size 2000]\n\n',
         th:run('torch.range(1, 2000)')
      )
      assert.is_true(#th:run('torch.rand(9, 9, 99, 99)') < 2000)
   end)

   it('reads on until an entry is whole, and takes a paste as one', function()
      th:type('for i = 1, 2 do\r', '..> ')
      assert.are.equal('1\n2\n', th:run('print(i) end'))
      local paste = '\27[200~local a = 40\rif a then\r\ta = a + 1\rend\ra + 1\27[201~\r'
      assert.matches('\n42\nth> $', th:type(paste))
   end)

   it('completes globals, fields, methods and files', function()
      th:run('tensor = torch.ones(4)')
      assert.are.equal('4\n', th:run('tenso\t:nEl\t()'))
      assert.are.equal('true\n', th:run('paths.filep("mod\ts\t")'))
      assert.matches('cumprod +cumsum', th:type('torch.cum\t\3'))
   end)

   it('recalls the entries of an earlier run', function()
      th:run('6 * 7')
      th:close()
      th = open(folder)
      assert.are.equal('42\n', th:run('\16'))
   end)

   it('shows help for names, methods and values', function()
      assert.matches('torch.sum%(.*Example:', th:run('x = torch.ones(1)') .. th:run('?torch.sum'))
      assert.matches('narrow(', th:run('?x:narrow'), 1, true)
      assert.matches('Defined at entry', th:run('help(function(a) end)'))
   end)

   it('suggests names, and the package to require, which it does not list', function()
      assert.matches('Try:\n  nn.functional.conv2d\n', th:run('?F.conv2d'))
      assert.matches("value%)\nnote: require 'optim' first\n$", th:run('optim.SGD()'))
      assert.are.equal('', th:run('require "optim"'))
   end)

   it("shows an error with the user's frames only", function()
      th:run('function f() torch.ones(2):select(5, 1) end')
      assert.matches(
         "traceback:\n\tentry 1:1: in function 'f'\n\tentry 2:1: in main chunk\n$",
         th:run('f()')
      )
   end)

   it(
      'blames the entry for a bad call in an expression',
      function() assert.matches('^entry 1:1: select', th:run('torch.ones(2):select(5, 1)')) end
   )

   it('stops loops of any kind on Ctrl-C, and keeps the state', function()
      for _, loop in ipairs {
         'while true do tick() end',
         'function f() tick() return f() end f()',
         'while true do pcall(function() while true do tick() end end) end',
         'k = 499 tick() dofile("models/spin.lua")',
         'k = 499 tick() sys.sleep(100)',
         'k = 500 while true do os.execute("printf %s%s RUN NING; exec sleep 100") end',
      } do
         assert.matches('interrupted', stop(loop))
         assert.are.equal('true\n', th:run('k >= 500'))
      end
   end)

   it('still ends well after Ctrl-C has cut a write short', function()
      for _ = 1, 10 do
         th:type('while true do print("RUN" .. "NING") end\r', 'RUNNING')
         assert.matches('interrupted', th:type('\3'))
      end
   end)

   it('leaves autograd and nn usable after Ctrl-C', function()
      th:run('require "nn" net, x = nn.Sequential():add(nn.Linear(2, 2)), torch.ones(2)')
      th:run('y, loss = net:forward(x):clone(), nn.MSECriterion()')
      th:run('data = { { x, y }, size = function() return 1 end }')
      th:run('sgd = nn.StochasticGradient(net, loss) sgd.maxIteration, sgd.verbose = 0, false')
      for _, loop in ipairs {
         'while true do tick() net:forward(x) net:backward(x, x) end',
         'torch.noGrad(function() while true do tick() net:forward(x) end end)',
         'k = 499 tick() sgd:train(data)',
      } do
         assert.matches('interrupted', stop(loop))
         assert.are.equal('0\n', th:run('net:forward(x):dist(y)'))
         assert.are.equal(
            '2\n',
            th:run('w = x:clone():requireGrad(); w:sum():backward(); w.grad:sum()')
         )
      end
   end)

   it("ends a loader's workers on Ctrl-C, in the loop or in a wait for a batch", function()
      th:run('function count() return file.read("/proc/self/status"):match("Threads:%s*(%d+)") end')
      th:run('lock = require("threads").Mutex() data = { size = function() return 1e5 end }')
      th:run('function data:get(i) if i > good then lock:lock() end return i end lock:lock()')
      th:run('function batches() return torch.DataLoader(data, { numWorkers = 2 }):iter() end')
      local before = th:run('torch.setnumthreads(1) return count()')
      for _, loop in ipairs {
         'good = 1e5 for _ in batches() do while true do tick() end end',
         'good = 500 for _ in batches() do tick() end',
      } do
         assert.matches('interrupted', stop(loop))
         assert.are.equal(before, th:run('sys.sleep(0.1) return count()'))
      end
   end)

   it('offers a second Ctrl-C as the way out of what cannot be stopped', function()
      th:run(
         'fast(true) ffi = require "ffi" C = ffi.C ffi.cdef "long write(int, const char *, long);"'
      )
      -- The text comes from inside the compiled loop, which a branch to print it would leave.
      th:type(
         'for i = -999, 1e18 do C.write(1, "\\82UNNING", 7 * math.max(1 - i * i, 0)) end\r',
         'RUNNING'
      )
      th:type('\3', 'Ctrl-C again quits th')
      assert.are.equal(130, th:close('\3'))
      th = nil
   end)
end)

describe('the options of th', function()
   it('-i goes on after a script, even one that fails', function()
      local run = shell.th { '-i', '-e', 'x = 2 error("bad")', input = 'x +\n1' }
      assert.are.same({ '3\n', 0 }, { run.out, run.status })
      assert.matches('bad', run.err)
   end)

   it('-i outlives a recursion without end, wherever the stack runs out', function()
      local input = {}
      for i = 1, 4 do
         input[i] = ('local a%s function f() f() end f()'):format((', a'):rep(i))
      end
      local run = shell.th { '-i', input = table.concat(input, '\n') }
      assert.are.same({ 0, 4 }, { run.status, select(2, run.err:gsub('stack overflow', '')) })
   end)

   it("-g reports the program's globals, and -gg refuses them", function()
      local run = shell.th { '-g', '-e', 'require "nn" x = y' }
      assert.matches("^[^\n]*'y' is read but not set\n[^\n]*'x' is made\n$", run.err)
      assert.are.same({ 0, 1 }, { run.status, shell.th({ '-gg', '-e', 'x = 1' }).status })
   end)
end)
