local ranks = require 'test.support.ranks'

ranks.describe('training', { 1, 2, 3 })
ranks.describe('global', { 1, 3 })
ranks.describe('programs', { 2, 3, 4 })
ranks.describe('functions', { 2 })
ranks.describe('modules', { 1, 2, 4 })
ranks.describe('sharding', { 1, 3, 4 })
ranks.describe('cuda', { 2 }, { name = 'CUDA without NCCL', env = 'MOONFLOW_CUDA_ON_CPU=2' })
