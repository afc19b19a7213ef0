---The `optim` package.
require 'torch'

optim = {}

return optim
