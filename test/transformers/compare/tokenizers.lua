-- Compares tokenizers with Hugging Face's on random text, and fails if they differ or are too slow:
--    th test/transformers/compare/tokenizers.lua --python PATH
-- That Python needs the package `transformers`. The models' tokenizers are downloaded.
local cjson = require 'cjson'
local dir = require 'pl.dir'
local tablex = require 'pl.tablex'
local transformers = require 'transformers'
local utils = require 'pl.utils'

local MODELS = [[
   google-bert/bert-base-uncased google-bert/bert-base-cased
   google-bert/bert-base-multilingual-cased dslim/bert-base-NER
   sentence-transformers/all-MiniLM-L6-v2 sentence-transformers/all-mpnet-base-v2
   openai-community/gpt2 FacebookAI/roberta-base HuggingFaceTB/SmolLM2-135M-Instruct
   FacebookAI/xlm-roberta-base google-t5/t5-small
   made/llama2 made/mistral made/llama3 made/falcon made/marked made/albert made/splits
]]

local LEAST_SPEED, MOST_SHOWN = 0.5, 3

local cmd = torch.CmdLine()
cmd:option('--python', 'python3', 'the interpreter that has Hugging Face')
cmd:option('--models', MODELS, 'names or folders, with spaces between them')
cmd:option('--seed', 1, 'of the random text')
cmd:option('--texts', 1000, 'how many for each tokenizer')
cmd:option('--sweep', false, 'try every character, instead of random text')
local options = cmd:parse(arg)

local function plusOne(value)
   if type(value) == 'table' then return tablex.map(plusOne, value) end
   return value ~= cjson.null and value + 1 or nil
end

local function streamed(tokenizer, ids)
   local stream = tokenizer:decodeStream()
   local pieces = tablex.imap(function(id) return stream:step(id) end, ids)
   return table.concat(pieces) .. stream:flush()
end

local function compareCase(tokenizer, case, expect)
   local text, pair, ids, noise = case.text, case.pair, plusOne(case.ids), plusOne(case.noise)
   expect('encode', text, ids, tokenizer:encode(text))
   expect('bare', text, plusOne(case.bare), tokenizer:encode(text, { addSpecialTokens = false }))
   expect('pair', { text, pair }, plusOne(case.paired), tokenizer:encode(text, { textPair = pair }))
   expect('decode', ids, case.decoded, tokenizer:decode(ids))
   expect('skip', ids, case.skipped, tokenizer:decode(ids, { skipSpecialTokens = true }))
   expect('decode', noise, case.decodedNoise, tokenizer:decode(noise))
   expect('stream', noise, case.decodedNoise, streamed(tokenizer, noise))
   local how =
      { textPair = { pair, pair }, truncation = true, maxLength = case.maxLength, padding = true }
   local batch, theirs, input = tokenizer({ text, pair }, how), case.batch, { text, how }
   expect('inputIds', input, plusOne(theirs.input_ids), batch.inputIds:totable())
   expect('attentionMask', input, theirs.attention_mask, batch.attentionMask:totable())
   expect('tokenTypeIds', input, plusOne(theirs.token_type_ids), batch.tokenTypeIds:totable())
   expect('wordIds', input, plusOne(theirs.word_ids), batch.wordIds:totable())
end

-- The text near the first difference, and a few ids of both lists from there on.
local function aroundDifference(tokenizer, theirs, ours)
   local at = 1
   while theirs[at] and theirs[at] == ours[at] do
      at = at + 1
   end
   local near = tokenizer:decode(tablex.sub(theirs, math.max(at - 6, 1), at + 6))
   return near, tablex.sub(theirs, at, at + 6), tablex.sub(ours, at, at + 6)
end

local function countDifferences(tokenizer, reference)
   local count = 0
   local function expect(what, input, theirs, ours)
      if tablex.deepcompare(theirs, ours) then return end
      count = count + 1
      if count > MOST_SHOWN then return end
      local shown = tablex.imap(cjson.encode, { input, theirs or false, ours or false })
      print(('%s of %s\n  Hugging Face: %s\n  Moonflow:     %s'):format(what, unpack(shown)))
   end
   expect(
      'size',
      '',
      { reference.size, reference.vocabSize },
      { tokenizer:size(), tokenizer.vocabSize }
   )
   for role, id in pairs(reference.roles) do
      expect('the id', role, plusOne(id), tokenizer[role .. 'TokenId'])
   end
   for _, case in ipairs(reference.cases) do
      compareCase(tokenizer, case, expect)
   end
   for _, case in ipairs(reference.sweep) do
      expect('encode', aroundDifference(tokenizer, plusOne(case.ids), tokenizer:encode(case.text)))
   end
   return count
end

-- The least processor time in which a method is called on all the inputs, and its results.
local function time(tokenizer, method, inputs)
   local least, results = math.huge, {}
   for _ = 1, 3 do
      local start = os.clock()
      for i, input in ipairs(inputs) do
         results[i] = tokenizer[method](tokenizer, input)
      end
      least = math.min(least, os.clock() - start)
   end
   return least, results
end

-- How many times as fast as Hugging Face it encodes, and then decodes, each corpus.
local function speeds(tokenizer, timings)
   local ratios = {}
   for i, timing in ipairs(timings) do
      local encoding, rows = time(tokenizer, 'encode', timing.texts)
      ratios[i], ratios[#timings + i] =
         timing.encode / encoding, timing.decode / time(tokenizer, 'decode', rows)
   end
   return ratios
end

local models, folder = utils.split(options.models:match('%S.*')), paths.tmpname()
assert(paths.mkdir(folder))
local command = { options.python, paths.thisfile('tokenizing.py'), folder }
tablex.insertvalues(
   command,
   { tostring(options.seed), tostring(options.sweep and 0 or options.texts) }
)
local isWell = utils.execute(utils.quote_arg(tablex.insertvalues(command, models)))

print("Differences, and the speed over Hugging Face's of encoding and decoding prose and Unicode")
for i, name in ipairs(isWell and models or {}) do
   local reference = cjson.decode(assert(utils.readfile(('%s/%d.json'):format(folder, i))))
   local tokenizer, timings = transformers.Tokenizer(reference.model), reference.timings
   local differences = countDifferences(tokenizer, reference)
   reference = nil -- luacheck: ignore 311 (or the collector's work on it would be timed)
   collectgarbage()
   local ratios = speeds(tokenizer, timings)
   print(
      ('%-42s %5d   encode %5.1f %5.1f   decode %5.1f %5.1f'):format(
         name,
         differences,
         unpack(ratios)
      )
   )
   isWell = isWell and differences == 0 and math.min(unpack(ratios)) >= LEAST_SPEED
end
dir.rmtree(folder)
os.exit(isWell and 0 or 1)
