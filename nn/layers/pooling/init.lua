require 'nn.layers.pooling.SpatialMaxPooling'
