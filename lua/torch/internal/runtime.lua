---The settings of LuaJIT and of OpenMP, whose defaults suit other programs than a network.
local miscompiled = require 'torch.internal.miscompiled'
local system = require 'paths.internal.system'

-- An idle OpenMP thread spins for milliseconds before it sleeps. When other programs want the
-- cores, it then holds up the very thread that it waits for, and a short op takes that long too.
-- The runtime reads this as it is loaded, with the native module; child processes do not inherit
-- it. A worker has the module already, and must not change the environment under other threads.
local chosen = package.loaded['torch.native']
   or os.getenv('GOMP_SPINCOUNT')
   or os.getenv('OMP_WAIT_POLICY')
if not chosen then system.setVariable('GOMP_SPINCOUNT', 20000) end
require 'torch.native'
if not chosen then system.setVariable('GOMP_SPINCOUNT', false) end

-- Past its limits the compiler throws all its traces away, and it counts each tail call on an op's
-- path as a loop to unroll.
jit.opt.start('maxtrace=8000', 'maxmcode=16384', 'sizemcode=512', 'loopunroll=50')
miscompiled.watch()
