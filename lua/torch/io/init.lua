---Files, and Torch7's format for the objects in them.
require 'torch.io.file'
require 'torch.io.tensors'
require 'torch.io.serialize'
