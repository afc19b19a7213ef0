require 'nn.layers.linear.Linear'
