require 'nn.layers.reduction.Sum'
