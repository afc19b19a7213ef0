require 'nn.layers.linear.Linear'
require 'nn.layers.linear.elementwise'
require 'nn.layers.linear.LookupTable'
