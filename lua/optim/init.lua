---The `optim` package: Torch7's methods, which are functions of an objective; the optimizer classes
---and their schedulers, which follow PyTorch; and ways to report on training.
require 'torch'
require 'xlua' -- programs count on `optim` for the globals `xlua` and `sys`

optim = require 'optim.internal.package'

require 'optim.classic.fused'
require 'optim.classic.stochastic'
require 'optim.classic.lbfgs'
require 'optim.classic.linesearch'
require 'optim.classic.cg'
require 'optim.classic.fista'
require 'optim.classic.evolution'
require 'optim.classic.checkgrad'

require 'optim.modern.optimizers'
require 'optim.modern.schedulers'
require 'optim.modern.cycles'
require 'optim.modern.GradScaler'
require 'optim.modern.ZeroRedundancyOptimizer'

require 'optim.report.ConfusionMatrix'
require 'optim.report.Logger'

return optim
