require 'nn.layers.noise.Dropout'
require 'nn.layers.noise.GradientReversal'
require 'nn.layers.noise.PrintSize'
require 'nn.layers.noise.WhiteNoise'
