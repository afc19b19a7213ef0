require 'nn.layers.normalization.BatchNormalization'
