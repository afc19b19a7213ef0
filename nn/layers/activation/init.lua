require 'nn.layers.activation.Threshold'
