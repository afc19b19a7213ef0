---Layers that rescale their input by its own statistics.
require 'nn.layers.normalization.BatchNormalization'
require 'nn.layers.normalization.SyncBatchNorm'
require 'nn.layers.normalization.Normalize'
require 'nn.layers.normalization.LayerNormalization'
require 'nn.layers.normalization.SpatialCrossMapLRN'
require 'nn.layers.normalization.contrast'
