-- Runs once before the specs tagged #cuda, which `busted --run=cuda` runs on whatever device
-- `require 'cutorch'` finds.
dofile('test/support/setup.lua')
require 'cudnn'

cudnn.allowTF32 = false

require('busted').subscribe({ 'test', 'start' }, function()
   -- A fault that an earlier spec left behind is not this one's.
   pcall(cutorch.synchronizeAll)
   cutorch.setDevice(1)
   cutorch.setDefaultStream()
   cutorch.manualSeedAll(1)
   return nil, true
end)
