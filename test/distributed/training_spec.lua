local ranks = require 'test.support.ranks'

ranks.describe('training', { 1, 2, 3 })
ranks.describe('global', { 1, 3 })
ranks.describe('cuda', { 2 }, { name = 'CUDA without NCCL', env = 'MOONFLOW_CUDA_ON_CPU=2' })
