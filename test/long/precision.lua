-- th test/long/precision.lua [PATTERN]
-- Trains each model in float, and from the same weights and batches under autocast, eagerly and as
-- a graph. Fails if a loss ends far from float's, or if activations take too much of its memory.
package.path = './?.lua;' .. package.path
require 'nn'
require 'optim'
require 'vision'
local process = require 'test.support.process'
local readfile = require('pl.utils').readfile

local F = nn.functional
local TOLERANCE, SHARE = 0.05, 0.6

torch.setdefaulttensortype('torch.FloatTensor')

-- A causal transformer that predicts the next byte of the manual.
local function transformer()
   local WIDTH, TOKENS, BATCH = 128, 64, 16
   local pages = require('pl.dir').getfiles('docs', '*.md')
   table.sort(pages)
   local text = table.concat(require('pl.tablex').imap(readfile, pages))
   local bytes = torch.ByteTensor(torch.ByteStorage():string(text)):long():add(1)
   local windows = bytes:unfold(1, TOKENS + 1, 1)

   local words, places = nn.LookupTable(256, WIDTH), nn.LookupTable(TOKENS, WIDTH)
   local layers, head = nn.ModuleList(), nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 256))
   local options =
      { dimFeedforward = 4 * WIDTH, activation = 'gelu', batchFirst = true, normFirst = true }
   for _ = 1, 4 do
      layers:add(nn.TransformerEncoderLayer(WIDTH, 4, options))
   end
   local positions = torch.range(1, TOKENS):long()
   local function logits(tokens)
      local x = F.add(words(tokens), places(positions))
      for _, layer in ipairs(layers.modules) do
         x = layer { x, isCausal = true }
      end
      return head(x:view(-1, WIDTH))
   end
   local function batch()
      local chosen = windows:index(1, torch.LongTensor(BATCH):random(windows:size(1)))
      return chosen:narrow(2, 1, TOKENS):clone(),
         chosen:narrow(2, 2, TOKENS):reshape(BATCH * TOKENS)
   end
   return nn.ModuleList { words, places, layers, head }, logits, batch, 400
end

local function resnet18()
   local BATCH = 64
   local clothes = vision.datasets.FashionMNIST('/usr/share/datasets/fashion-mnist')
   local model = vision.models.resnet18 { numClasses = 10 }
   local function batch()
      local chosen = torch.LongTensor(BATCH):random(clothes:size())
      local images = clothes.data:index(1, chosen):float():div(255):view(BATCH, 1, 28, 28)
      return images:repeatTensor(1, 3, 1, 1), clothes.targets:index(1, chosen)
   end
   return model, model, batch, 250
end

-- The mean loss of the last fifth of a run, and the bytes of a step's activations: those that an
-- eager forward pass keeps besides the copies of weights, or all that a graph plans.
local function train(make, precision, compiled)
   torch.manualSeed(1)
   local model, logits, batch, steps = make()
   local optimizer = optim.AdamW(model:requireGrad(), { lr = 2e-3 })
   local schedule = optim.lrScheduler.CosineAnnealingLR(optimizer, steps)
   local scaler = optim.GradScaler { enabled = precision == 'half' }
   local function loss(x, y) return F.crossEntropy(torch.autocast(precision, logits, x), y) end
   local step = compiled and nn.Graph(loss, { optimizer = optimizer, scaler = scaler })
      or function(x, y)
         optimizer:zeroGrad()
         local value = loss(x, y)
         scaler:scale(value):backward()
         scaler:step(optimizer)
         scaler:update()
         return value
      end
   local losses = torch.Tensor(steps)
   for i = 1, steps do
      losses[i] = step(batch()):item()
      schedule:step()
   end

   -- What doubling the batch adds is all activations.
   local function bytes(x, y)
      if compiled then return step(x, y) and step:stats().memory.planned end
      local before, held = process.heldBytes(), loss(x, y)
      return held and process.heldBytes() - before
   end
   local x, y = batch()
   x, y = x:repeatTensor(8, unpack(torch.ones(x:dim() - 1):totable())), y:repeatTensor(8)
   local activations = bytes(torch.cat(x, x, 1), torch.cat(y, y, 1)) - bytes(x, y)
   return losses:sub(-steps / 5, -1):mean(), activations
end

local passed = true
io.stdout:setvbuf('line')
for name, make in pairs { transformer = transformer, resnet18 = resnet18 } do
   for _, mode in ipairs { 'eager', 'graph' } do
      if (name .. '/' .. mode):find(arg[1] or '') then
         local exact, whole = train(make, false, mode == 'graph')
         for _, precision in ipairs { 'bfloat16', 'half' } do
            local loss, bytes = train(make, precision, mode == 'graph')
            local report = '%s, %s, %s: loss %.4f against %.4f, activations %.0f%%'
            print(report:format(name, mode, precision, loss, exact, 100 * bytes / whole))
            passed = passed and math.abs(loss / exact - 1) < TOLERANCE and bytes < SHARE * whole
         end
      end
   end
end
assert(passed, 'a run ended too far from the loss of float, or took too much memory')
