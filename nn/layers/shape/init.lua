require 'nn.layers.shape.Narrow'
require 'nn.layers.shape.Replicate'
require 'nn.layers.shape.Reshape'
require 'nn.layers.shape.View'
