local helpers = require 'test.torch.io.helpers'
local lfs = require 'lfs'
local shell = require 'test.support.shell'

describe('writers', function()
   local folder

   before_each(function() folder = helpers.newFolder() end)
   after_each(function() helpers.removeFolder(folder) end)

   local function read(name) return helpers.read(folder .. '/' .. name) end

   -- Runs th where no file can have more than `blocks` of 512 bytes. Gives its output and status.
   local function cramped(blocks, source, after)
      local command = "cd %s; trap '' XFSZ; ulimit -f %d; HOME=. %s -e %s %s; echo status $?"
      local quote = require('pl.utils').quote_arg
      return sys.execute(command:format(folder, blocks, shell.TH, quote(source), after or ''))
   end

   for name, start in pairs {
      Logger = "require 'optim' local l = optim.Logger('log') function add(i) l:add { n = i } end",
      ['CmdLine:log'] = "local c = torch.CmdLine() c:silent() c:log('log') add = print",
      ['xlua.log'] = "print = function() end xlua.log('log') add = print",
      ['xlua.log, for io.write,'] = "io.output('/dev/null') xlua.log('log') "
         .. "function add(i) io.write(i, '\\n') end",
   } do
      it(name .. ' raises for the first line that does not fit, and leaves no part', function()
         local output = cramped(31, start .. [[
            local last
            local _, problem = pcall(function() for i = 1, 9999 do add(i) last = i end end)
            io.stderr:write(last, ' ', problem)
         ]])
         local last = tonumber(output:match('^(%d+) .*log: cannot write: File too large'))
         assert.is_true(last > 500, output)
         assert.are.equal(last, tonumber(read('log'):match('(%S+)\t?\n$')))
      end)

      it(name .. ' keeps every earlier log', function()
         helpers.write(folder .. '/log.1', 'oldest')
         os.execute('chmod 600 ' .. helpers.write(folder .. '/log', 'earlier'))
         cramped(9, start .. ' add(1)')
         assert.are.same({ 'log', 'log.1', 'log.2' }, helpers.list(folder))
         assert.are.same({ 'oldest', 'earlier' }, { read('log.1'), read('log.2') })
         assert.does_not.match('earlier', read('log'))
         assert.are.equal('rw-------', lfs.attributes(folder .. '/log', 'permissions'))
      end)
   end

   it('keep no empty log, and move no standard output', function()
      helpers.write(folder .. '/log', '')
      local source = "require 'optim' optim.Logger('log') print(1) io.flush() "
      cramped(9, source .. "optim.Logger('/dev/stdout'):setNames { 'a' }", '>out')
      assert.are.same({ 'log', 'out' }, helpers.list(folder))
      assert.are.equal('1\na\t\n', read('out'))
   end)

   it(
      'leave the earlier picture of a graph, and the earlier figure, if there is no room',
      function()
         helpers.write(folder .. '/g.dot', 'earlier')
         helpers.write(folder .. '/f.svg', 'earlier')
         local output = cramped(
            1,
            [[
         require 'nngraph'
         local x = nn.Identity()()
         print(pcall(graph.dot, nn.gModule({ x }, { nn.Tanh()(x) }).fg, ('t'):rep(600), 'g'))
         require('gnuplot').svgfigure('f.svg')
         print(pcall(require('gnuplot').plot, torch.ones(2)))
      ]]
         )
         assert.matches('false.*g.dot: cannot write.*false.*f.svg: cannot write', output)
         assert.are.same({ 'earlier', 'earlier' }, { read('g.dot'), read('f.svg') })
         assert.are.same({ 'f.svg', 'g.dot' }, helpers.list(folder))
      end
   )

   -- Root is stopped by a folder's permissions only once it has given up its powers.
   local POWERLESS = sys.execute('id -u') == '0' and 'setpriv --bounding-set=-all' or ''
   local MOUNTED = [[unshare -rm sh -c 'for f in *; do mount --bind $f $f; done; exec "$@"' sh]]

   for place, prefix in pairs {
      ['in a folder that is not writable'] = 'chmod 555 .; ' .. POWERLESS,
      ['that is a mount point'] = MOUNTED,
   } do
      local isPossible = prefix ~= MOUNTED
         or sys.execute(MOUNTED:match('^%S+ %S+') .. ' true') == ''
      local spec = isPossible and it or pending
      spec('continue a log, overwrite text and refuse to save, ' .. place, function()
         for _, name in ipairs { 'log', 'long', 'short', 'kept' } do
            helpers.write(folder .. '/' .. name, name == 'long' and ('x'):rep(999) or 'earlier\n')
         end
         local source = [[
            require('optim').Logger('log'):setNames { 'a' }
            require('torch.io.output').replace('long', '7', 'spec')
            require('torch.io.output').replace('short', ('y'):rep(99), 'spec')
            io.write(tostring((pcall(torch.save, 'kept', torch.ones(9)))))
         ]]
         local command = ('cd %s; %s %s -e "%s"'):format(folder, prefix, shell.TH, source)
         assert.are.equal('false', sys.execute(command .. '; chmod 755 .'))
         assert.are.same({ 'kept', 'log', 'long', 'short' }, helpers.list(folder))
         assert.are.same({ 'earlier\na\t\n', '7' }, { read('log'), read('long') })
         assert.are.equal(('y'):rep(99), read('short'))
         assert.are.equal('earlier\n', read('kept'))
      end)
   end

   it('fail the program if a command that it left open fails', function()
      local output = cramped(1, "torch.PipeFile('cat >/dev/null; exit 4', 'w'):writeInt(1)")
      assert.matches('failed with status 4.*\nstatus 1$', output)
   end)

   it('fail the program if a file that it left open cannot be finished', function()
      local source = "f = torch.DiskFile('open', 'w') f:writeString(('x'):rep(600)) "
      for _, ending in ipairs { '', 'os.exit()', 'f = nil collectgarbage()' } do
         assert.matches('^open: cannot write[^\n]*\nstatus 1$', cramped(1, source .. ending))
         assert.are.equal('status 0', cramped(2, source .. ending))
      end
      assert.matches('status 3$', cramped(1, source .. 'os.exit(3)'))
   end)

   it(
      'fail the program if its standard output is cut short',
      function()
         assert.matches('standard output.*status 1$', cramped(1, "print(('x'):rep(600))", '>out'))
      end
   )

   it("leave the prompt's earlier history if there is no room", function()
      local source, output = "require('th.repl.history').add(('%s'):rep(400))", nil
      for _, letter in ipairs { 'a', 'b' } do
         output = cramped(1, source:format(letter))
      end
      assert.matches('history is not being saved: cannot write', output)
      assert.matches('\n' .. ('a'):rep(400) .. '\n$', read('.moonflow_history'))
      assert.are.equal('rw-------', lfs.attributes(folder .. '/.moonflow_history', 'permissions'))
   end)
end)
