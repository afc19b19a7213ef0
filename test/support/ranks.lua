-- Jobs of several ranks. Starting one takes longer than most checks, so a program of test/ranks has
-- many: each is a case, which every rank runs in turn and which becomes a spec of its own.
local busted = require 'busted'
local shell = require 'test.support.shell'

local ranks = {}

local ROOT = paths.concat('.')

-- Whether this build can start a job.
ranks.available = require('torch.distributed.internal.job').library() ~= nil

-- Where the system allows it, a job gets a network of its own, so all sockets in it are the job's.
local PRIVATE = [[unshare -rn sh -c 'ip link set lo up && exec "$@"' sh]]
local network = shell.succeeds(PRIVATE .. ' true 2>/dev/null') and PRIVATE or ''

ranks.haveOwnNetwork = network ~= ''

-- As shell.th, on `count` ranks. A job that hangs is ended, with the status 124.
function ranks.th(count, run)
   local env = ('-u OMP_NUM_THREADS LUA_PATH="%s/?.lua;;" %s timeout 100 %s'):format(
      ROOT,
      run.env or '',
      network
   )
   return shell.th { env = env, files = run.files, '--nproc', tostring(count), unpack(run) }
end

-- Declares the specs of test/ranks/NAME.lua, on each of these numbers of ranks. A `setting` has a
-- `name`, and an `env` as for shell.th.
function ranks.describe(name, counts, setting)
   setting = setting or { name = name }
   for _, count in ipairs(counts) do
      local result
      busted.describe(('%s, on %d ranks,'):format(setting.name, count), function()
         for _, case in ipairs(require('test.ranks.' .. name)) do
            local declare = (ranks.available or count == 1) and busted.it or busted.pending
            declare(case[1], function()
               result = result
                  or ranks.th(count, { ROOT .. '/test/ranks/run.lua', name, env = setting.env })
               busted.assert(result.out:find('passed: ' .. case[1] .. '\n', 1, true), result.err)
            end)
         end
      end)
   end
end

return ranks
