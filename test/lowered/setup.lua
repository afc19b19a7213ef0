-- Runs once before the specs of `busted --run=lowered`, which have a CPU without the kernels of the
-- normalisations, softmax, cross entropy and attention.
dofile('test/support/setup.lua')
require('ffi').load('build/test/lowered/liblowered-backend.so')

local x = torch.ones(2, 3)
local ran = tostring(torch.profile(function() nn.functional.softmax(x, { dim = 2 }) end))
assert(ran:find('exp') and not ran:find('softmax'), 'the back end still has its kernels')
