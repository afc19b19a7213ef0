---Learns to continue a text, one character at a time: th examples/char-lstm.lua FILE
require 'nngraph'
require 'optim'
require 'xlua'

local cmd = torch.CmdLine()
cmd:argument('file', 'the text to learn from')
cmd:option('--steps', 2000, 'training steps')
cmd:option('--batch', 50, 'passages in a step')
cmd:option('--length', 50, 'characters in a passage')
cmd:option('--units', 128, 'size of the LSTM')
cmd:option('--sample', 500, 'characters to write at the end')
cmd:option('--temperature', 0.7, 'lower for a more cautious sample')
cmd:option('--logs', 'runs/char-lstm', 'folder for the log that TensorBoard shows')
local options = cmd:parse(arg)
local units, length = options.units, options.length

torch.setdefaulttensortype('torch.FloatTensor')
torch.manualSeed(1)

-- The text, as numbers. A character is a byte and the UTF-8 continuation bytes that follow it.

local alphabet, codeOf, codes = {}, {}, {}
for character in assert(require('pl.utils').readfile(options.file)):gmatch('.[\128-\191]*') do
   if not codeOf[character] then
      table.insert(alphabet, character)
      codeOf[character] = #alphabet
   end
   table.insert(codes, codeOf[character])
end
assert(#codes > length, ('%s: needs more than %d characters'):format(options.file, length))
local passages = torch.LongTensor(codes):unfold(1, length + 1, 1)

-- The model

---One time step, from {character, cell, hidden} to {scores of the next character, cell, hidden}.
local function lstm()
   local x, c, h = nn.Identity()(), nn.Identity()(), nn.Identity()()
   local sums =
      nn.CAddTable() { nn.LookupTable(#alphabet, 4 * units)(x), nn.Linear(units, 4 * units)(h) }
   local input, forget, output, candidate = nn.SplitTable(2)(nn.View(-1, 4, units)(sums)):split(4)
   local kept = nn.CMulTable() { nn.Sigmoid()(forget), c }
   local written = nn.CMulTable() { nn.Sigmoid()(input), nn.Tanh()(candidate) }
   local nextC = nn.CAddTable() { kept, written }
   local nextH = nn.CMulTable() { nn.Sigmoid()(output), nn.Tanh()(nextC) }
   return nn.gModule({ x, c, h }, { nn.Linear(units, #alphabet)(nextH), nextC, nextH })
end

local net, criterion = lstm(), nn.CrossEntropyCriterion()
local parameters, gradients = net:getParameters()

-- Training. Autograd remembers each time step, so one network serves for them all.

local function lossAndGradients()
   local starts = torch.LongTensor(options.batch):random(passages:size(1))
   local text = passages:index(1, starts):t()
   local c, h, loss = torch.zeros(options.batch, units), torch.zeros(options.batch, units), 0
   for t = 1, length do
      local scores
      scores, c, h = unpack(net:forward { text[t], c, h })
      loss = loss + criterion:forward(scores, text[t + 1]) / length
   end
   gradients:zero()
   loss:backward()
   return loss:item(), gradients:clamp(-5, 5)
end

local log = paths.dofile('training.lua').log(options.logs)
local adam = { learningRate = 0.005 }
net:requireGrad()
for step = 1, options.steps do
   local _, loss = optim.adam(lossAndGradients, parameters, adam)
   log:addScalar('training/loss', loss[1], step)
   xlua.progress(step, options.steps, ('loss %.3f'):format(loss[1]))
end
net:requireGrad(false)

-- Sampling

local x, c, h = torch.LongTensor { codes[1] }, torch.zeros(1, units), torch.zeros(1, units)
local sample = {}
for i = 1, options.sample do
   sample[i] = alphabet[x[1]]
   io.write(sample[i])
   local output = net:forward { x, c, h }
   c, h = output[2]:clone(), output[3]:clone()
   x = torch.multinomial(nn.SoftMax():forward(output[1] / options.temperature), 1):view(1)
end
io.write('\n')
log:addText('sample', table.concat(sample), options.steps, { markdown = false })
