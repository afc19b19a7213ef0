---The `optim` package.
require 'torch'

optim = require 'optim.internal.package'

require 'optim.classic.fused'

return optim
