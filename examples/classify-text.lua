---Labels each line of a file: th examples/classify-text.lua MODEL FILE
---
---For each line that is not blank it prints the label, its probability and the line, with tabs
---between them. The model is what train-classifier.lua saved, or any other classifier of texts.
local transformers = require 'transformers'
local text = paths.dofile('text.lua')

local cmd = torch.CmdLine()
cmd:argument('model', 'a folder, or a name on the hub')
cmd:argument('file', 'has a text on each line; - is the standard input')
cmd:option('--weights', 'float', 'float, bfloat16, int8 or int4')
local options = cmd:parse(arg)

local decoded, problem = text.read(options.file == '-' and '/dev/stdin' or options.file)
text.insist(decoded, '%s', problem)
local model = transformers.load(options.model, { weights = options.weights })
local isClassifier = model.head == 'sequence' and #model.labels > 1
text.insist(isClassifier, '%s is not a classifier of texts', options.model)
local tokenizer = transformers.Tokenizer(options.model)
local length = math.min(tokenizer.modelMaxLength or math.huge, model.maxLength)

for number, line in text.lines(decoded) do
   if #tokenizer:encode(line) > length then
      text.warn('%s:%d: only the first %d tokens are read', options.file, number, length)
   end
   local logits = model(tokenizer(line, { truncation = true, maxLength = length })).logits[1]
   local probability, class = nn.functional.softmax(logits:float(), { dim = 1 }):max(1)
   text.write(('%s\t%.3f\t%s\n'):format(model.labels[class[1]], probability[1], line))
end
