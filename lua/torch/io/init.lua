---Files, and Torch7's format for the objects in them.
require 'torch.io.file'
require 'torch.io.tensors'
require 'torch.io.serialize'

-- Loaded on first use, as it needs a JSON parser.
require('torch.internal.package').safetensors = {
   load = function(path) return require('torch.safetensors').load(path) end,
   save = function(...) return require('torch.safetensors').save(...) end,
}
