require 'nn.layers.convolution.SpatialConvolution'
