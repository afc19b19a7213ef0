---Batches of a dataset, and the orders in which to visit it.
require 'torch.data.DataLoader'
require 'torch.data.samplers'
