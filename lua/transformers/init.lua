---The `transformers` package: pretrained models of text and pictures, as Hugging Face stores them.
require 'nn'

local transformers = require 'transformers.internal.package'

require('nn.protocol.builtIn')(function()
   require 'transformers.Model'
   require 'transformers.internal.families'
   require 'transformers.internal.LoRA'
   require 'transformers.parallel'
end)

require 'transformers.Cache'
require 'transformers.Embedder'
require 'transformers.Tokenizer'
require 'transformers.adapters'
require 'transformers.conversations'
require 'transformers.generation'
require 'transformers.load'
require 'transformers.save'

return transformers
