---The models of `transformers`: a pretrained Llama, and one of BERT-base's shapes.
local transformers = require 'transformers'

local cases = {}

---Writes some tokens from a start of one, as llama-bench does, but also chooses each.
function cases.decode(name, weights, tokens)
   local model = transformers.load(name, { weights = weights })
   local options = { maxNewTokens = tokens, minNewTokens = tokens }
   return function() return model:generate({ 2 }, options) end
end

function cases.prompt(name, weights, tokens)
   local model = transformers.load(name, { weights = weights })
   local prompt = torch.LongTensor(tokens):random(model.config.vocab_size)
   return function() return model:generate(prompt, { maxNewTokens = 1 }) end
end

function cases.bert(batch, length)
   local model = transformers.fromConfig({ model_type = 'bert' }, { weights = 'int8' })
   local ids = torch.LongTensor(batch, length):random(30000)
   model:evaluate()
   return function() return model(ids).lastHiddenState end
end

return cases
