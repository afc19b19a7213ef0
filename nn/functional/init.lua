---Layers as plain functions of tensors, with PyTorch's meanings. They always return new tensors.
---@class nn.functional
---@field [string] function
nn.functional = {}

require 'nn.functional.tensors'
require 'nn.functional.layers'
require 'nn.functional.normalization'
require 'nn.functional.attention'

return nn.functional
