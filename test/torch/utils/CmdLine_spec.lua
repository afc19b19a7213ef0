local shell = require 'test.support.shell'

local DECLARE = [[
   local cmd = torch.CmdLine()
   cmd:text('Trains')
   cmd:option('-rate', 0.1, 'step size')
   cmd:option('--name', 'run')
   cmd:option('-shuffle', true, 'each epoch')
   cmd:argument('epochs', 'how long', 'number')
]]

local function declare() return assert(loadstring(DECLARE .. 'return cmd'))() end

local function run(code, ...)
   return shell.th { files = { ['a.lua'] = DECLARE .. code }, 'a.lua', ... }
end

describe('torch.CmdLine', function()
   it('gives values the types of their defaults', function()
      assert.are.same(
         { rate = -1e-3, name = '12', shuffle = false, epochs = 5 },
         declare():parse { '-rate', '-1e-3', '5', '--name', '12', '-shuffle' }
      )
      assert.are.same({ rate = 0.1, name = 'run', shuffle = true }, declare():default())
   end)

   it('names a run by what differs from the defaults', function()
      local cmd = declare()
      local params = cmd:parse { '5', '-shuffle', '--name', 'x' }
      assert.are.equal('a,epochs=5,name=x,shuffle=f', cmd:string('a', params, {}))
      local ignore = { name = true, rate = false }
      assert.are.equal('a,epochs=5,rate=0.1,shuffle=f', cmd:string('a', params, ignore))
   end)

   it('shows its help and ends the program', function()
      local help = 'Usage: a.lua [options] <epochs>\nTrains\n  -rate    step size [0.1]\n'
         .. '  --name   [run]\n  -shuffle each epoch [true]\n  <epochs> how long\n'
      assert.are.same({ out = help, err = '', status = 0 }, run('cmd:parse(arg) print(1)', '-h'))
   end)

   it('ends the program on a wrong command line, and names the fault', function()
      for problem, words in pairs {
         ['-rate: "fast" is not a number'] = { '1', '-rate', 'fast' },
         ['missing argument for option -rate'] = { '1', '-rate' },
         ['invalid argument: -bogus'] = { '1', '-bogus' },
         ['<epochs> is missing'] = {},
      } do
         local result = run('cmd:parse(arg)', unpack(words))
         assert.are.equal(1, result.status)
         assert.matches(problem, result.err, 1, true)
      end
   end)

   it('refuses an option without a default', function()
      assert.raises(function() declare():option('-seed') end, '-seed', 'no default')
   end)

   it('copies what is printed to a log', function()
      local result = run [[
         cmd:log('log', { b = 2, a = 1 })
         cmd:addTime('100%d', 'then')
         cmd:silent()
         print('loss', nil)
         io.stderr:write(io.open('log'):read('*a'))
      ]]
      assert.matches('arguments%]\na\t1\nb\t2\n%[%-+%]\n$', result.out)
      assert.matches('arguments%]\na 1\nb 2\n%[%-+%]\nthen%[100%%d%]: loss nil\n$', result.err)
   end)
end)
