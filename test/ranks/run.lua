-- Runs the cases of one program of this folder, as a rank of a job: th --nproc N run.lua NAME
require 'nn'
require 'optim'

for _, case in ipairs(require('test.ranks.' .. arg[1])) do
   torch.manualSeed(1)
   case[2](torch.distributed.rank(), torch.distributed.worldSize())
   torch.distributed.barrier()
   if torch.distributed.rank() == 0 then print('passed: ' .. case[1]) end
end
