---ResNet-50's training step on each rank of a job.
require 'optim'
require 'vision'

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

return cases
