---A chat in the terminal: th examples/chat.lua
---
---Each line of the input is a message, and the end of the input (Ctrl-D) ends the chat.
local ffi = require 'ffi'
local transformers = require 'transformers'
local text = paths.dofile('text.lua')

local cmd = torch.CmdLine()
cmd:option('--model', 'HuggingFaceTB/SmolLM2-135M-Instruct', 'a name on the hub, or a folder')
cmd:option('--weights', '', 'float, bfloat16, int8 or int4; by default as they are stored')
cmd:option('--system', '', 'what the model is told before the chat; by default its own text')
cmd:option('--temperature', 0, 'above 0 to draw each token, rather than take the likeliest')
cmd:option('--tokens', 256, 'the most tokens in an answer')
cmd:option('--seed', 1, 'of the draws')
local options = cmd:parse(arg)
text.insistOnCounts(options, 'tokens')
text.insist(options.temperature >= 0, '--temperature must not be below 0')
text.insist(text.decode(options.system), '--system is not UTF-8')
torch.manualSeed(options.seed)

local tokenizer = transformers.Tokenizer(options.model)
local model =
   transformers.load(options.model, { weights = options.weights ~= '' and options.weights or nil })

-- With this, each turn reads only the tokens that the model has not yet seen.
local cache = transformers.Cache(model.maxLength)

-- How long a prompt may be, so that the answer has room too.
local room = model.maxLength - math.min(options.tokens, math.floor(model.maxLength / 2))

---@alias examples.Turn { question: string, answer: string }

---@param turns examples.Turn[]
---@param question string
---@return integer[]
local function promptOf(turns, question)
   local messages =
      { options.system ~= '' and { role = 'system', content = options.system } or nil }
   for _, turn in ipairs(turns) do
      table.insert(messages, { role = 'user', content = turn.question })
      table.insert(messages, { role = 'assistant', content = turn.answer })
   end
   table.insert(messages, { role = 'user', content = question })
   return tokenizer:applyChatTemplate(messages, { addGenerationPrompt = true }) --[[@as integer[] ]]
end

---After a turn is dropped all the others must be read again, so this frees half the room at once.
---@param turns examples.Turn[]
---@param question string
---@return integer[] prompt
local function forgetOldest(turns, question)
   local before, target = #turns, (#promptOf({}, question) + room) / 2
   local prompt
   repeat
      table.remove(turns, 1)
      prompt = promptOf(turns, question)
   until #prompt <= target
   text.warn('[the chat is too long: forgot the oldest %d of %d turns]', before - #turns, before)
   return prompt
end

---@param turns examples.Turn[] gains this one
---@param question string
local function answer(turns, question)
   local alone = #promptOf({}, question)
   if alone > room then
      return text.warn('[the message is too long: it needs %d tokens, and %d fit]', alone, room)
   end
   local prompt = promptOf(turns, question)
   if #prompt > room then prompt = forgetOldest(turns, question) end
   local PLAIN = { skipSpecialTokens = true }
   local stream = tokenizer:decodeStream(PLAIN)
   local ids = model:generate(prompt, {
      maxNewTokens = options.tokens,
      temperature = options.temperature,
      pastKeyValues = cache,
      onToken = function(id) text.write(stream:step(id)) end,
   })
   text.write(stream:flush() .. '\n')
   table.insert(turns, { question = question, answer = tokenizer:decode(ids, PLAIN) })
end

ffi.cdef 'int isatty(int descriptor);'
local isTyped = (ffi.C --[[@as any]]).isatty(0) == 1

---@return string? bytes nil at the end of the input
local function listen()
   if isTyped then io.stderr:write('> ') end
   local bytes = {}
   for byte in io.stdin:lines(1) do -- Reading a whole line would lose what follows a zero byte.
      table.insert(bytes, byte)
      if byte == '\n' then break end
   end
   local line = table.concat(bytes)
   -- A file in UTF-16 can be cut into lines only after it is decoded.
   if text.isUtf16(line) then return line .. io.read('*a') end
   return line ~= '' and line or nil
end

text.insist(#promptOf({}, '') < room, 'the system prompt leaves no room for a message')
local turns = {}
for bytes in listen do
   local decoded, problem = text.decode(bytes)
   if problem then text.warn('[the message is left out: %s]', problem) end
   for _, question in text.lines(decoded or '') do
      answer(turns, question)
   end
end
if isTyped then io.stderr:write('\n') end
