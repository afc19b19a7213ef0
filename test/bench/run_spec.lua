local quote = require('pl.utils').quote_arg
local shell = require 'test.support.shell'

-- Stands in for Python: each round takes ROUND seconds, and the losses are the words of LOSSES.
local PEER = [[
#!/bin/sh
set -- $LOSSES
while read -r request _; do
   case $request in
      time) echo "ok $ROUND" ;;
      loss) echo "ok $1" && shift ;;
      prepare) echo "${PREPARED:-ok}" ;;
      *) echo ok ;;
   esac
done
]]

local ROWS = [[
return { { name = 'sequences', rows = {
   { name = 'small', case = 'lstm', arguments = { 1, 4, 2, 3 }, wantedOnGpu = 1 },
} } }
]]

-- What the benchmark prints, and its status.
local function bench(settings, device)
   local folder = shell.folder { python = PEER, ['bench/rows.lua'] = ROWS }
   finally(function() paths.rmall(folder, 'yes') end)
   assert(shell.succeeds('chmod +x ' .. quote(folder .. '/python')))
   local command = quote {
      'MOONFLOW_CUDA_ON_CPU=1',
      'LUA_PATH=' .. folder .. '/?.lua;;',
      shell.TH,
      'bench/run.lua',
      '--python=' .. folder .. '/python',
      '--out=' .. folder .. '/out',
      '--device=' .. (device or 'cuda'),
      '--seconds=0',
   }
   local output = sys.execute(('env %s %s 2>&1; echo $?'):format(settings, command))
   return output, tonumber(output:match('%d+$'))
end

describe('the benchmark', function()
   it('succeeds when each figure is met', function()
      local output, status = bench('ROUND=1000 LOSSES="2 1"')
      assert.matches('1 met, 0 missed, 0 failed', output)
      assert.are.equal(0, status)
   end)

   it('has a status for a missed figure that no error gives', function()
      local output, status = bench('ROUND=1e-9 LOSSES="2 1"')
      assert.matches('0 met, 1 missed, 0 failed', output)
      assert.are.equal(3, status)
   end)

   for what, case in pairs {
      ['cannot run'] = { 'PREPARED="error no memory"', 'failed: no memory' },
      ['has a loss that is not finite'] = { 'LOSSES="2 nan"', "PyTorch's loss is nan" },
      ['has a loss that does not fall'] = { 'LOSSES="2 2"', 'did not fall: 2, and then 2' },
   } do
      it('fails, and gives no figure, when a row ' .. what, function()
         local output, status = bench('ROUND=1000 ' .. case[1])
         assert.matches(case[2], output)
         assert.matches('0 met, 0 missed, 1 failed', output)
         assert.are.equal(1, status)
      end)
   end

   it(
      'leaves a row for a GPU out on the CPU',
      function() assert.matches('no row matches', (bench('ROUND=1000', 'cpu'))) end
   )
end)
