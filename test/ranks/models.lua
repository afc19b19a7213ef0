-- What the cases of laid-out models share: each trains beside a twin that has the whole batch.
local check = require 'test.ranks.check'

local F = nn.functional

local models = {}

function models.mlp()
   return nn.Sequential(
      nn.Linear(5, 7),
      nn.LayerNorm(7),
      nn.Tanh(),
      nn.Linear(7, 6),
      nn.GELU(),
      nn.Linear(6, 3)
   )
end

-- Its first and last layers share a weight.
function models.tied()
   local words, head = nn.LookupTable(7, 4), nn.Linear(4, 7)
   head.weight = words.weight
   return nn.Sequential(words, nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), head)
end

function models.batch(rows) return torch.randn(rows, 5), torch.LongTensor(rows):random(3) end

-- This rank's equal part of a batch.
function models.share(x, mesh)
   local ranks = mesh and mesh:size() or torch.distributed.worldSize()
   return x:chunk(ranks, 1)[(mesh and mesh:getLocalRank() or torch.distributed.rank()) + 1]
end

function models.backward(model, x, labels)
   local loss = F.crossEntropy(model:forward(x), labels)
   loss:backward()
   return loss:item()
end

function models.checkAlike(expected, actual, tolerance)
   local own, ownGradients = actual:parameters()
   local parameters, gradients = expected:parameters()
   for i, x in ipairs(parameters) do
      check.close(x:detach(), own[i]:fullTensor():detach():typeAs(x), tolerance)
      check.close(gradients[i], ownGradients[i]:fullTensor():typeAs(x), tolerance)
   end
end

-- Takes three clipped steps of Adam on both, where `backward` gives the gradients of the second.
function models.train(twin, model, batch, backward)
   local optimizers = { optim.AdamW(twin, { lr = 0.05 }), optim.AdamW(model, { lr = 0.05 }) }
   for _ = 1, 3 do
      local x, labels = batch()
      optimizers[1]:zeroGrad()
      optimizers[2]:zeroGrad()
      models.backward(twin, x, labels)
      backward(x, labels)
      check.close(nn.utils.clipGradNorm(twin, 0.1):item(), nn.utils.clipGradNorm(model, 0.1):item())
      optimizers[1]:step()
      optimizers[2]:step()
      models.checkAlike(twin, model, 1e-8)
   end
   return optimizers[2]
end

-- How often each op runs in `f(...)`.
function models.countRuns(f, ...)
   local counts = {}
   for _, row in ipairs(torch.profile(f, ...).ops) do
      counts[row.name] = row.calls
   end
   return counts
end

return models
