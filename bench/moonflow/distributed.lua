---Training steps on each rank of a job.
require 'optim'
require 'vision'
require 'bench.moonflow.Decoder'

local F = nn.functional

local cases = {}

local function trainingStep(batch, exchanges)
   local images, labels = torch.randn(batch, 3, 224, 224), torch.LongTensor(batch):random(1000)
   local model = vision.models.resnet50():requireGrad()
   if exchanges then model = nn.DistributedDataParallel(model) end
   local optimizer = optim.SGD(model, { lr = 0.001, momentum = 0.9 })
   local function loss(x, y) return F.crossEntropy(model:forward(x), y) end
   local step = nn.Graph(loss, { optimizer = optimizer })
   return function() step(images, labels) end
end

function cases.resnet50(batch) return trainingStep(batch, true) end

---The same with each rank training by itself.
function cases.resnet50Apart(batch) return trainingStep(batch, false) end

---A stack of a GPT's layers under AdamW, each rank with its own batch and a share of the state.
function cases.shardedGpt(layers, width, batch, length)
   local net, x = nn.Sequential(), torch.randn(batch, length, width)
   for _ = 1, layers do
      net:add(nn.BenchDecoder(width))
   end
   local model = nn.FullyShardedDataParallel(net:requireGrad())
   local optimizer = optim.AdamW(model, { lr = 1e-4 })
   return function()
      optimizer:zeroGrad()
      F.mean(model:forward(x) ^ 2):backward()
      optimizer:step()
   end
end

return cases
