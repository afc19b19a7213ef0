require 'nn.layers.resample.padding'
require 'nn.layers.resample.upsampling'
