local eventsIn = require 'test.support.events'
local ranks = require 'test.support.ranks'
local shell = require 'test.support.shell'

local SCRIPT = paths.concat('examples/train-llama.lua')
local FLAGS = '--steps 4 --report 1 --batch 4 --length 12 --layers 2 --heads 3'

describe('train-llama.lua', function()
   local root, alone

   local function train(count, flags, prelude)
      local line = ('%s/text %s %s'):format(
         root,
         FLAGS,
         flags:gsub('%-%-out ', '%0' .. root .. '/')
      )
      return ranks.th(count, { '-e', prelude or '', SCRIPT, unpack(line:split(' ')) })
   end

   local function lossesOf(result)
      local losses = {}
      for step, loss in result.out:gmatch('step (%d+) | loss (%S+)') do
         losses[tonumber(step)] = tonumber(loss)
      end
      return losses
   end

   setup(function()
      root = shell.folder { text = ('The moon draws the tide, and the tide flows. '):rep(5) }
      alone = lossesOf(train(1, '--out alone'))
   end)
   teardown(function() paths.rmall(root, 'yes') end)

   it('learns', function() assert.is_true(alone[4] < alone[1] - 0.5) end)

   local withMpi = ranks.available and it or pending

   for _, case in ipairs {
      { 2, 'data' },
      { 2, 'tensor' },
      { 4, 'sharded' },
      { 4, 'pipeline' },
      { 4, 'sharded=2,tensor' },
      { 4, 'pipeline=2,data' },
   } do
      local count, layout = unpack(case)
      withMpi(('has the losses of one process as %s on %d ranks'):format(layout, count), function()
         local result = train(count, ('--layout %s --out %s'):format(layout, layout))
         assert.are.equal('', result.err)
         assert.close(alone, lossesOf(result), 1e-4)
      end)
   end

   withMpi('names a killed rank, and goes on from there in the same layout or another', function()
      local KILL = [[
         require 'optim'
         local zeroGrad, left = optim.AdamW.zeroGrad, 1
         function optim.AdamW.zeroGrad(...)
            if left == 0 and torch.distributed.rank() == 1 then os.execute('kill -9 $PPID') end
            left = left - 1
            return zeroGrad(...)
         end
      ]]
      assert.matches('rank 1 .*signal 9', train(2, '--every 1 --out broken', KILL).err)
      assert.matches('^resumed after step 1\n', train(2, '--every 1 --out broken', KILL).out)
      local result = train(3, '--layout tensor --out broken')
      assert.close({ [3] = alone[3], [4] = alone[4] }, lossesOf(result), 1e-4)
      assert.are.same({ 1, 2, 3, 4 }, eventsIn(root .. '/broken').steps.loss)
   end)

   it('names a layout that does not fit', function()
      assert.matches('does not fit 1 ranks', train(1, '--layout tensor=2').err)
      assert.matches('rows is none of', train(1, '--layout rows').err)
   end)
end)
