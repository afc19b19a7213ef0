---Continues a text with a language model: th examples/generate.lua 'Once upon a time'
local transformers = require 'transformers'
local text = paths.dofile('text.lua')

local cmd = torch.CmdLine()
cmd:argument('prompt', 'the start of the text')
cmd:option('--model', 'distilbert/distilgpt2', 'a name on the hub, or a folder')
cmd:option('--weights', 'float', 'float, bfloat16, int8 or int4')
cmd:option('--tokens', 50, 'the most tokens to add')
cmd:option('--temperature', 0, 'above 0 to draw each token, rather than take the likeliest')
local options = cmd:parse(arg)

local model = transformers.load(options.model, { weights = options.weights })
local tokenizer = transformers.Tokenizer(options.model)

local prompt = tokenizer:encode(options.prompt)
if #prompt == 0 then prompt = { tokenizer.bosTokenId or tokenizer.eosTokenId } end

-- A stream holds a character back until all its bytes have come. It gets the prompt too, as some
-- tokenizers drop the space before a text's first word, but that part is printed as it was typed.
local PLAIN = { skipSpecialTokens = true }
local stream, toSkip = tokenizer:decodeStream(PLAIN), #tokenizer:decode(prompt, PLAIN)

local function show(piece)
   text.write(piece:sub(toSkip + 1))
   toSkip = math.max(toSkip - #piece, 0)
end

text.write(options.prompt)
for _, id in ipairs(prompt) do
   show(stream:step(id))
end
model:generate(prompt, {
   maxNewTokens = math.max(math.floor(math.min(options.tokens, model.maxLength)), 0),
   temperature = math.max(options.temperature, 0),
   -- The whole distribution as it is, whatever the model's own settings say.
   topK = 0,
   topP = 1,
   repetitionPenalty = 1,
   onToken = function(id) show(stream:step(id)) end,
})
show(stream:flush())
text.write('\n')
