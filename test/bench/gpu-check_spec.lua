local quote = require('pl.utils').quote_arg
local readfile = require('pl.utils').readfile
local shell = require 'test.support.shell'

local function script(text) return '#!/bin/sh\n' .. text .. '\n' end

-- A checkout that seems built, in which each program does what the variable of its name says.
local CHECKOUT = {
   ['tools/gpu-check'] = assert(readfile('tools/gpu-check')),
   ['bin/cmake'] = script '',
   ['bin/python3'] = script 'exit 1',
   ['bin/compute-sanitizer'] = script 'eval "$SANITIZER"',
   ['build/gpu/CMakeCache.txt'] = 'NCCL_LIBRARY:FILEPATH=/lib/libnccl.so.2\n',
   ['build/gpu/bin/th'] = script 'if [ "$1" = -e ]; then eval "$DEVICE"; else eval "$SPEED"; fi',
   ['build/gpu/test/cuda/cuda-cases'] = script 'eval "$CASES"',
   ['build/gpu/test/ranks/nccl-alone'] = script 'eval "$NCCL"',
}

-- The summary, and the status. `run` has the steps, and the variables by name.
local function check(run, files)
   local root = shell.folder(require('pl.tablex').union(CHECKOUT, files or {}))
   local words = { 'cd', quote(root), '&& chmod -R +x . && PATH=$PWD/bin:$PATH' }
   for name, value in pairs(run) do
      if type(name) == 'string' then table.insert(words, name .. '=' .. quote(value)) end
   end
   table.insert(words, [[sh -c 'PID=$$ exec tools/gpu-check "$@"' -]])
   local output = sys.execute(table.concat(words, ' ') .. ' ' .. quote(run) .. ' 2>&1; echo $?')
   paths.rmall(root, 'yes')
   return assert(output:match('== summary\n(.*)'), output), tonumber(output:match('%d+$'))
end

describe('gpu-check', function()
   it('passes with a missed figure, which it repeats', function()
      local summary, status = check { 'speed', SPEED = 'echo "step 0.90 1.2  missed"; exit 3' }
      assert.matches('speed[^\n]*passed, with figures missed\n +step 0.90 1.2 missed', summary)
      assert.are.equal(0, status)
   end)

   it('fails when the benchmark ends with an error', function()
      local summary, status = check { 'speed', SPEED = 'exit 1' }
      assert.matches('speed[^\n]*FAILED', summary)
      assert.are.equal(1, status)
   end)

   it('repeats the first failures of a step, and goes on', function()
      local cases = 'echo "raises an error  ok"; echo "sort  FAILED: differs"; exit 1'
      local summary, status = check { 'cases', 'speed', CASES = cases }
      assert.matches('cases[^\n]*FAILED\n +sort FAILED: differs\nspeed[^\n]*passed', summary)
      assert.are.equal(1, status)
   end)

   it('goes on after a device that is slow, but not after one that fails', function()
      assert.matches('out of time\ncases[^\n]*passed', (check { 'cases', DEVICE = 'exit 124' }))
      local summary = check { 'cases', DEVICE = 'echo no driver; exit 1' }
      assert.matches('device[^\n]*FAILED\n +no driver\n%d+ s in all', summary)
   end)

   it('ends at its deadline', function()
      local summary = check { 'cases', 'speed', CASES = 'sleep 60', GPU_CHECK_SECONDS = '3' }
      assert.matches('cases[^\n]*out of time\nspeed[^\n]*out of time\n%d s in all', summary)
   end)

   it('gives its summary at once on a signal', function()
      local summary, status = check { 'cases', CASES = 'sleep 0.2; kill $PID; sleep 60' }
      assert.matches('device[^\n]*passed\nFAILED: interrupted\n%d s in all', summary)
      assert.are.equal(1, status)
   end)

   it('checks NCCL without MPI, but not without NCCL', function()
      local run = { 'nccl', NCCL = 'exit 1' }
      assert.matches('nccl%-alone[^\n]*FAILED\nnccl%-ranks +skipped', (check(run)))
      local cache = { ['build/gpu/CMakeCache.txt'] = 'NCCL_LIBRARY:FILEPATH=NCCL_LIBRARY-NOTFOUND' }
      assert.matches('nccl +skipped', (check(run, cache)))
   end)

   it('skips a sanitizer that refuses the device, but not one that finds a fault', function()
      local refusal = 'echo "Error: Device not supported"; exit 1'
      assert.matches('sanitizer +skipped', (check { 'sanitizer', SANITIZER = refusal }))
      assert.matches('memcheck[^\n]*FAILED', (check { 'sanitizer', SANITIZER = 'exit 1' }))
   end)
end)
