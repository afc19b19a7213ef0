local shell = require 'test.support.shell'

describe('xlua.progress', function()
   local LOOP = 'for i = 1, 4 do xlua.progress(i, 4, "loss " .. i) sys.sleep(0.06) end'

   it(
      'writes one plain line for a short loop when piped',
      function()
         assert.matches('^ 4/4  Tot: %w+ | Step: %w+ | loss 4\n$', shell.th({ '-e', LOOP }).out)
      end
   )

   it('draws a bar in place on a terminal, within its width', function()
      local out = shell.th({ '-e', LOOP, terminal = true }).out
      assert.matches('\r %[=+>%.+ 1/4 %.+%]  ETA: 0ms | Step: 0ms | loss 1\27%[K\r', out)
      assert.matches(' 3/4 =+>%.+%]  ETA: [1-9]%w+ | ', out)
      assert.matches('\r %[=+ 4/4 =+>%]  Tot: %w+ | Step: %w+ | loss 4\27%[K\r\n$', out)
      for line in out:gmatch('\r([^\r]*)\27') do
         assert.is_true(#line < 80)
      end
   end)

   it('ends once when a loop overshoots or repeats its goal, and then starts afresh', function()
      local text = shell.capture(function()
         for _, count in ipairs { 1, 4, 2, 12, 10, 5, 10 } do
            xlua.progress(count, 10)
         end
      end)
      assert.matches('^ 12/10 [^\n]*\n 10/10 [^\n]*\n$', text)
   end)
end)

describe('xlua', function()
   it('formats a duration in its two largest units', function()
      local expected = { [0] = '0ms', [1.001] = '1s1ms', [3601.5] = '1h1s', [90061] = '1D1h' }
      for seconds, text in pairs(expected) do
         assert.are.equal(text, xlua.formatTime(seconds))
      end
   end)

   it('unpacks arguments given in order or by name', function()
      local function f(...)
         local size = { arg = 'size', type = 'number', req = true }
         local fast, limit = { arg = 'fast', default = true }, { arg = 'limit', defaulta = 'size' }
         return { select(2, xlua.unpack({ ... }, 'f', 'does it', size, fast, limit)) }
      end
      assert.are.same({ 3, true, 7 }, f(3, nil, 7))
      assert.are.same({ 2, false, 2 }, f { size = 2, fast = false })
      assert.are.equal('torch.Timer', torch.type(f(torch.Timer())[1]))
      assert.raises(function() f { limit = 1 } end, 'missing argument: size', 'does it')
   end)

   it('writes tables as text, cycles included', function()
      local values = { 1, { 'a' }, z = true, ['a b'] = 2 }
      values.self = values
      assert.are.equal('{1,{"a"},["a b"]=2,self={...},z=true}', xlua.table2string(values))
   end)

   it('copies print and io.write to a log, once each', function()
      local code = 'xlua.log("logs/a") print(1, "x") io.write("y\\n") '
         .. 'io.stderr:write(io.open("logs/a"):read("*a"))'
      local expected = { out = '1\tx\ny\n', err = '1\tx\ny\n', status = 0 }
      assert.are.same(expected, shell.th { '-e', code })
   end)

   it("clears the program's globals, but not packages", function()
      local code = 'require "lfs" x = 1 xlua.who() xlua.clearall() print(x, type(lfs))'
      local run = shell.th { '-e', code }
      assert.are.equal('Global variables:\n  x : number\nnil\ttable\n', run.out)
   end)

   it('says why a package did not load', function()
      local run =
         shell.th { '-e', 'print(xrequire "bad")', files = { ['bad.lua'] = 'error "why"' } }
      assert.matches('<bad> could not be loaded: .*why\nfalse\n', run.out)
   end)

   it('adds to string and table', function()
      assert.are.same({ 'a', 'b' }, ('a b'):split(' '))
      assert.are.equal(math.pi, ('math.pi'):tosymbol())
      assert.are.same({ { 1, 4 }, { 2, 3 } }, { _G.table.splice({ 1, 2, 3, 4 }, 2, 2) })
      assert.are.same({ 3, 1, 2 }, _G.table.prune { 3, 1, 3, 2, 1 })
   end)
end)

describe('xlua.OptionParser', function()
   local SCRIPT = [[
      local parser = xlua.OptionParser('%prog [options] files')
      parser:option { '-s', '--batch-size', dest = 'size', help = 'how many', req = true }
      parser:option { '-q', action = 'store_false', dest = 'loud', default = true }
      local options, rest = parser:parse()
      print(options.size, options.loud, rest[1], parser:tostring(true))
   ]]
   local function run(...) return shell.th { files = { ['a.lua'] = SCRIPT }, 'a.lua', ... } end

   it(
      'separates options from other arguments',
      function()
         assert.are.equal('a/b\tfalse\tin\t-s=a|b\n', run('--batch-size=a/b', 'in', '-q').out)
      end
   )

   it('shows its help even though a required option is missing', function()
      local help = run('-h')
      assert.are.equal(0, help.status)
      assert.matches('^Usage: a.lua %[options%] files\n', help.out)
      assert.matches('-s SIZE, --batch-size=SIZE  how many [REQUIRED]', help.out, 1, true)
   end)

   it('fails on a wrong command line', function()
      for problem, result in pairs {
         ['invalid option -x\n'] = run('-x'),
         ['option -s is required\n'] = run(),
         ['option requires an argument -s\n'] = run('-s'),
      } do
         assert.are.same({ 1, problem }, { result.status, result.err })
      end
   end)
end)

describe('xlua.Profiler', function()
   it('times named events', function()
      local profiler = xlua.Profiler()
      profiler:start('nap', 'fps')
      sys.sleep(0.01)
      assert.is_true(profiler:lap('nap', 2) >= 0.005)
      assert.matches('\n%$ real | cpu: [%d.]+ | [%d.]+ <nap> = [%d.]+ fps$', profiler:formatAll())
      assert.raises(function() profiler:real('other') end, 'other was never started')
   end)
end)
