require 'nn.layers.reduction.MM'
require 'nn.layers.reduction.Max'
require 'nn.layers.reduction.Sum'
