---Jobs of several processes: collectives, a sampler, and tensors that span the ranks.
require 'torch.distributed.collectives'
require 'torch.distributed.DistributedSampler'
require 'torch.distributed.DeviceMesh'
require 'torch.distributed.GlobalTensor'

local onDemand = require 'torch.internal.onDemand'

torch.distributed.checkpoint = onDemand('torch.distributed.checkpoint', 'save load exists')
