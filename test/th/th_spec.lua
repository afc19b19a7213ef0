local th = require('test.support.shell').th

local function output(code) return th({ '-e', code }).out end

describe('the th command', function()
   it('passes what follows the script to it, as arg and as ...', function()
      local script = 'print(arg[0], #arg, arg[-1], ...)'
      local run =
         th { '-lsys', 'a.lua', '-e', "it's two", '--help', files = { ['a.lua'] = script } }
      assert.are.same(
         { out = "a.lua\t3\t-lsys\t-e\tit's two\t--help\n", err = '', status = 0 },
         run
      )
   end)

   it("has the parts of Torch7's trepl and dok that programs require", function()
      local program = [[
         require 'trepl'
         require 'dok'
         local _, size = dok.unpack({ {} }, 'f', 'text', { arg = 'size', default = 3 })
         print(require('trepl.colorize').blue('==>'), size, pcall(dok.error, 'bad', 'f'))
      ]]
      assert.are.equal('==>\t3\tfalse\t<f> bad\n', output(program))
      assert.matches('\27[0;34m==>\27[0m', th({ '-e', program, terminal = true }).out, 1, true)
   end)

   it('runs -e and -l in order, before the script', function()
      local files = { ['lib.lua'] = 'x = x .. "l"', ['a.lua'] = 'print(x)' }
      local run = th { '-e', 'x = "e"', '-l', 'lib', '-ex = x .. "e"', 'a.lua', files = files }
      assert.are.equal('ele\n', run.out)
   end)

   it('runs standard input when it has nothing else to run, or is told to', function()
      assert.are.equal('3\n', th({ input = 'print(1 + 2)' }).out)
      assert.are.equal('x\n', th({ '-', 'x', input = 'print(...)' }).out)
      assert.are.equal('data\n', th({ '-e', 'print(io.read())', input = 'data' }).out)
   end)

   it(
      'exits with the status that the script asks for',
      function()
         assert.are.same(
            { out = 'a', err = '', status = 7 },
            th { '-e', 'io.write("a") os.exit(7)' }
         )
      end
   )

   it("reports an error with the script's frames and none of its own", function()
      local script = 'local function inner()\n  torch.Tensor(2):select(5, 1)\nend\ninner()'
      local run = th { 'a.lua', files = { ['a.lua'] = script } }
      assert.are.equal(1, run.status)
      assert.matches('^th: a%.lua:2: ', run.err)
      assert.matches("a%.lua:2: in function 'inner'\n\ta%.lua:4: in main chunk\n$", run.err)
   end)

   it('reports syntax errors, missing scripts and errors that are not strings', function()
      for expected, run in pairs {
         ['unexpected symbol'] = th { '-e', 'x = = 1' },
         ['cannot open none.lua'] = th { 'none.lua' },
         ['th: odd'] = th {
            '-e',
            'error(setmetatable({}, {__tostring = function() return "odd" end}))',
         },
      } do
         assert.are.equal(1, run.status)
         assert.matches(expected, run.err, 1, true)
         assert.does_not.match('th/init.lua', run.err, 1, true)
      end
   end)

   it('refuses a bad command line with status 2', function()
      local unknown, bare = th { '--bogus' }, th { '-e' }
      assert.are.same({ 2, 2 }, { unknown.status, bare.status })
      assert.matches('unknown option --bogus', unknown.err, 1, true)
      assert.matches('-e needs a value', bare.err, 1, true)
   end)

   it('describes itself', function()
      assert.matches('^Usage: th', th({ '--help' }).out)
      assert.matches('^Moonflow %d+%.%d+%.%d+\n$', th({ '--version' }).out)
      local info = th({ '--info', env = 'MOONFLOW_ISA=baseline OMP_NUM_THREADS=3' }).out
      assert.matches('Instruction set: +baseline\nBLAS kernel: +%S+\nThreads: +3\n', info)
      local threading = info:match('\nBLAS threading: +(%a+)\n')
      assert.is_true(threading == 'OpenMP' or threading == 'pthreads' or threading == 'none')
   end)
end)

describe('a script under th', function()
   it("finds Penlight's modules, which load only when they are read", function()
      local code =
         'print(package.loaded["pl.utils"], package.loaded.lfs, path.join("a", "b"), unset)'
      assert.are.equal('nil\tnil\ta/b\tnil\n', output(code))
   end)

   it('may take over the metatable of _G, or require Penlight itself', function()
      local strict = 'setmetatable(_G, { __index = function(_, name) error(name) end })'
      assert.are.equal('{}\n', output(strict .. ' print({}) torch.Tester():eq({}, {})'))
      assert.are.equal('2\n', output('require "pl" print(tablex.size { a = 1, b = 2 })'))
   end)

   it('may require a file by its name, or relative to itself', function()
      local files = {
         ['src/a.lua'] = 'local b, c = require "../lib/b", require "c.lua" print(b, c)',
         ['lib/b.lua'] = 'return "b"',
         ['c.lua'] = 'return "c"',
      }
      assert.are.equal('b\tc\n', th({ 'src/a.lua', files = files }).out)
   end)
end)

describe('print under th', function()
   it(
      'writes simple values as Lua does',
      function()
         assert.are.equal(
            '1\ta\tnil\ttrue\tnil\n\n',
            output('print(1, "a", nil, true, nil) print()')
         )
      end
   )

   it(
      'lays out tables in order, with tensors in brief',
      function()
         assert.are.equal(
            '{\n  1 : "x"\n  2 : DoubleTensor - size: 2x3\n  a : {}\n  b : \n    {\n'
               .. '      1 : FloatTensor - empty\n      2 : LongStorage - size: 4\n    }\n}\n',
            output [[print { 'x', torch.Tensor(2, 3), a = {},
                          b = { torch.FloatTensor(), torch.LongStorage(4) } }]]
         )
      end
   )

   it('cuts off deep and cyclic tables', function()
      local cycle = 'local t = {} t.t = t '
      assert.are.equal(4, select(2, output(cycle .. 'print(t)'):gsub('t : ', '')))
      assert.are.equal('{\n  t : {...}\n}\n', output(cycle .. 'setprintlevel(1) print(t)'))
   end)

   it(
      'lets objects describe themselves',
      function()
         assert.are.equal('torch.Timer [status: stopped]\n', output('print(torch.Timer():stop())'))
      end
   )

   it('uses colour on a terminal, unless NO_COLOR is set', function()
      assert.are.equal('\27[0;36m1\27[0m\r\n', th({ '-e', 'print(1)', terminal = true }).out)
      assert.are.equal('1\r\n', th({ '-e', 'print(1)', terminal = true, env = 'NO_COLOR=1' }).out)
   end)
end)

describe('th and CUDA', function()
   local shell = require 'test.support.shell'
   local NO_DEVICE = 'MOONFLOW_THC=/nowhere/libTHC.so'

   it('says each time why there is no device, and leaves the CPU as it was', function()
      local code = [[
         for _, name in ipairs { 'cutorch', 'cunn', 'cudnn', 'cutorch' } do
            print(select(2, pcall(require, name)))
         end
         print(cutorch, torch.CudaTensor, package.loaded.cunn, torch.ones(2):sum())
      ]]
      local out = shell.th({ '-e', code, env = NO_DEVICE }).out
      assert.equal(4, select(2, out:gsub('/nowhere/libTHC.so[^\n]*th %-%-cuda%-on%-cpu', '')))
      assert.matches('nil\tnil\tnil\t2%s*$', out)
      assert.matches('CUDA: +[^\n]*cannot be loaded', shell.th({ '--info', env = NO_DEVICE }).out)
   end)

   it('has the reference of its packages without a device', function()
      local code = "print(require('th.reference').lookup('cutorch.setDevice').text)"
      assert.matches('current device', shell.th({ '-e', code, env = NO_DEVICE }).out)
   end)

   it('runs a program that insists on CUDA with --cuda-on-cpu, its threads too', function()
      local code = [[
         require 'cudnn'
         cutorch.setDevice(1)
         local y = cudnn.ReLU():cuda():forward(torch.Tensor({ -1, 2 }):cuda())
         local pool = require('threads').Threads(1, function() require 'cutorch' end)
         pool:addjob(function() return y:sum() * cutorch.getDeviceCount() end, io.write)
         pool:terminate()
         io.write(y:type())
      ]]
      local run = shell.th { '--cuda-on-cpu', '-e', code, env = NO_DEVICE }
      assert.same({ out = '2torch.CudaTensor', err = '', status = 0 }, run)
   end)

   it('refuses a number of stand-ins that cannot be', function()
      for _, count in ipairs { '0', '99', 'two' } do
         local run = shell.th { '-lcutorch', '-e', '', env = 'MOONFLOW_CUDA_ON_CPU=' .. count }
         assert.matches('cutorch: [^\n]*devices', run.err)
      end
   end)
end)
