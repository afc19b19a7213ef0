---Layers that take or give tables of tensors.
require 'nn.layers.table.Identity'
require 'nn.layers.table.CAddTable'
require 'nn.layers.table.CMulTable'
require 'nn.layers.table.JoinTable'
require 'nn.layers.table.SplitTable'
require 'nn.layers.table.SelectTable'
