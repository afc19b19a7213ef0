---The `transformers` package: pretrained models of text and pictures, as Hugging Face stores them.
require 'nn'

local transformers = require 'transformers.internal.package'

return transformers
