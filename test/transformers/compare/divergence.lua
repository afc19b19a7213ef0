-- How far a quantised model's predictions are from the float model's, measured as llama-perplexity
-- does with --kl-divergence: on the second half of each piece of 512 tokens.
local transformers = require 'transformers'

local F = nn.functional

local options = require 'pl.lapp' [[
Prints the mean Kullback-Leibler divergence of each precision from float.
  --model (default HuggingFaceTB/SmolLM2-135M-Instruct)
  <text> (file-in)  a text in UTF-8
]]

local PIECE = 512

local ids = torch.LongTensor(transformers.Tokenizer(options.model):encode(options.text:read('*a')))
local pieces = ids:unfold(1, PIECE, PIECE)

local function predictions(model, piece)
   local logits = model(piece, { logitsToKeep = PIECE / 2 }).logits[1]
   return F.logSoftmax(logits:narrow(1, 1, PIECE / 2 - 1):float(), { dim = 2 })
end

local exact = transformers.load(options.model, { weights = 'float' })
for _, weights in ipairs { 'bfloat16', 'int8', 'int4' } do
   local model, sum = transformers.load(options.model, { weights = weights }), 0
   for i = 1, pieces:size(1) do
      local p, q = predictions(exact, pieces[i]), predictions(model, pieces[i])
      sum = sum + torch.exp(p):cmul(p - q):sum() / p:size(1)
   end
   print(('%-9s %.5f'):format(weights, sum / pieces:size(1)))
end
