local ranks = require 'test.support.ranks'

ranks.describe('training', { 1, 2, 3 })
ranks.describe('global', { 1, 3 })
ranks.describe('cuda', { 2 }, { name = 'CUDA without NCCL', env = 'MOONFLOW_CUDA_ON_CPU=2' })

local NCCL = paths.concat('build/test/ranks/libTHD-nccl-emulated.so')
if paths.filep(NCCL) then
   local THC = paths.concat('build/test/cuda/libTHC-emulated.so')
   local env = ('MOONFLOW_THC="%s" MOONFLOW_NCCL_EMULATION="%s"'):format(THC, NCCL)
   ranks.describe('cuda', { 3 }, { name = 'emulated CUDA and NCCL', env = env })
else
   pending('the NCCL transport, which needs a build with MOONFLOW_CUDA_HOST and NCCL')
end
