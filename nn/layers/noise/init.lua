require 'nn.layers.noise.Dropout'
