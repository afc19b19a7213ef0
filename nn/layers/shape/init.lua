require 'nn.layers.shape.View'
