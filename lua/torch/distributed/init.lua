---Jobs of several processes: collectives, a sampler, and tensors that span the ranks.
require 'torch.distributed.collectives'
require 'torch.distributed.DistributedSampler'
require 'torch.distributed.GlobalTensor'
