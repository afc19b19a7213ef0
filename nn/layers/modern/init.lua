---Layers that came after Torch7, with PyTorch's options, parameter names and initial values.
require 'nn.layers.modern.activations'
require 'nn.layers.modern.norms'
require 'nn.layers.modern.MultiheadAttention'
require 'nn.layers.modern.TransformerEncoderLayer'
require 'nn.layers.modern.recurrent'
