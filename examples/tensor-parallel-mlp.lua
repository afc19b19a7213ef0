---Trains a network whose hidden layer is shared out: th --nproc 2 examples/tensor-parallel-mlp.lua
---
---Each rank has some of the hidden units: their rows of the first weight and their columns of the
---second. So a forward pass needs one exchange, which sums the ranks' shares of the scores.
require 'nn'
require 'optim'

local cmd = torch.CmdLine()
cmd:option('--hidden', 256, 'hidden units, on all ranks together')
cmd:option('--steps', 300, 'batches to train on')
cmd:option('--out', '', 'a file for the trained weights')
local options = cmd:parse(arg)

local F, broadcast, split = nn.functional, torch.sbp.broadcast, torch.sbp.split
local isFirst = torch.distributed.rank() == 0

local BATCH, CLASSES = 128, 3

torch.manualSeed(1)

---Points on interleaved spirals, and which spiral each is on.
local function spirals()
   local labels, radius = torch.LongTensor(BATCH):random(CLASSES), torch.rand(BATCH)
   local angle = labels:double() * (2 * math.pi / CLASSES) + radius * 5 + torch.randn(BATCH) * 0.2
   local points = F.stack({ F.mul(torch.cos(angle), radius), F.mul(torch.sin(angle), radius) })
   return points:t():toGlobal { sbp = broadcast }, labels:toGlobal { sbp = broadcast }
end

-- Cutting up one whole tensor makes the model the same on any number of ranks. For one that is too
-- large for that, each rank would make its piece and call piece:toGlobal{sbp = split(dim)}.
local function parameter(whole, sbp)
   return whole:toGlobal({ sbp = broadcast }):toGlobal({ sbp = sbp }):requireGrad()
end

local w1 = parameter(torch.randn(options.hidden, 2), split(1))
local b1 = parameter(torch.randn(options.hidden) * 0.5, split(1))
local w2 = parameter(torch.randn(CLASSES, options.hidden) / math.sqrt(options.hidden), split(2))
local b2 = parameter(torch.zeros(CLASSES), broadcast)
local parameters = { w1, b1, w2, b2 }
local optimizer = optim.Adam(parameters, { lr = 0.02 })

for step = 1, options.steps do
   local points, labels = spirals()
   local hidden = F.relu(F.linear(points, w1, { bias = b1 })) -- split(2)
   local scores = F.linear(hidden, w2, { bias = b2 }) -- partialSum
   local loss = F.crossEntropy(scores, labels) -- broadcast
   optimizer:zeroGrad()
   loss:backward()
   nn.utils.clipGradNorm(parameters, 1)
   optimizer:step()
   if isFirst and (step % 50 == 0 or step == options.steps) then
      print(('step %d | loss %.4f'):format(step, loss:toLocal():item()))
   end
end

if options.out ~= '' then
   -- Every rank takes part in the gathering, and one saves.
   local whole = {}
   for i, x in ipairs(parameters) do
      whole[i] = x:detach():toGlobal({ sbp = broadcast }):toLocal()
   end
   if isFirst then torch.save(options.out, whole) end
end
