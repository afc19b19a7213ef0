---Continues a text with GPT-2: th examples/generate.lua 'Once upon a time'
local hub = require 'torch.hub'
local GPT2, Tokenizer = paths.dofile('gpt2.lua'), paths.dofile('bpe.lua')

local cmd = torch.CmdLine()
cmd:argument('prompt', 'the start of the text')
cmd:option('--model', 'distilbert/distilgpt2', 'a name on the hub, or a folder')
cmd:option('--tokens', 50, 'the most tokens to add')
cmd:option('--temperature', 0, 'above 0 to draw each token, rather than take the likeliest')
local options = cmd:parse(arg)

local config = hub.json(options.model, 'config.json')
local model = GPT2.new(config, (hub.weights(options.model)))
local tokenizer =
   Tokenizer.new(hub.json(options.model, 'vocab.json'), hub.text(options.model, 'merges.txt'))
local END_OF_TEXT = config.eos_token_id + 1

local function choose(logits)
   if options.temperature <= 0 then return select(2, logits:max(1))[1] end
   return torch.multinomial(nn.functional.softmax(logits / options.temperature, { dim = 1 }), 1)[1]
end

local unread = options.prompt == '' and { END_OF_TEXT } or tokenizer:encode(options.prompt)
io.write(options.prompt)
for _ = 1, options.tokens do
   local id = choose(model:read(unread))
   if id == END_OF_TEXT then break end
   io.write(tokenizer:decode(id))
   io.flush()
   if model.length == config.n_positions then break end
   unread = { id }
end
io.write('\n')
