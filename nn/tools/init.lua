require 'nn.tools.Jacobian'
require 'nn.tools.SparseJacobian'
require 'nn.tools.StochasticGradient'
require 'nn.tools.hessian'
