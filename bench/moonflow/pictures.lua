---Models of pictures and volumes, other than the residual networks.
require 'vision'

local place = require('bench.moonflow.device').place
local training = require 'bench.moonflow.training'

local F = nn.functional

local cases = {}

local function classifierStep(model, images)
   local labels = torch.LongTensor(images:size(1)):random(10)
   local optimizer = optim.AdamW(place(model):requireGrad(), { lr = 1e-4 })
   local function loss(x, y) return F.crossEntropy(model(x), y) end
   return training.step(optimizer, loss, place(images), place(labels))
end

function cases.swin(batch)
   return classifierStep(vision.models.swinTiny(), torch.randn(batch, 3, 224, 224))
end

local Vit, Block = torch.class('nn.BenchVit', 'nn.Block')

function Vit:__init(layers, width)
   Block.__init(self)
   local options = { dropout = 0, activation = 'gelu', batchFirst = true, normFirst = true }
   options.dimFeedforward = 4 * width
   self.patches, self.body = nn.SpatialConvolution(3, width, 16, 16, 16, 16), nn.Sequential()
   self:addParameter('places', torch.zeros(196, width))
   for _ = 1, layers do
      self.body:add(nn.TransformerEncoderLayer(width, width / 64, options))
   end
   self.body:add(nn.LayerNorm(width))
   self.head = nn.Linear(width, 1000)
end

function Vit:compute(images)
   local tokens = F.flatten(self.patches(images), { startDim = 3 }):transpose(2, 3)
   return self.head(F.mean(self.body(F.add(tokens, self.places)), { dim = 2 }))
end

function cases.vit(layers, width, batch)
   return classifierStep(nn.BenchVit(layers, width), torch.randn(batch, 3, 224, 224))
end

---Normalises each pixel of a batch of images.
local PixelNorm = torch.class('nn.BenchPixelNorm', 'nn.Block')

function PixelNorm:__init(width)
   Block.__init(self)
   self.norm = nn.LayerNorm(width)
end

function PixelNorm:compute(x) return self.norm(x:permute(1, 3, 4, 2)):permute(1, 4, 2, 3) end

local ConvNext = torch.class('nn.BenchConvNext', 'nn.Block')

function ConvNext:__init(width)
   Block.__init(self)
   self.spatial = nn.SpatialConvolution(1, width, 7, 7, 1, 1, 3, 3)
   self.spatial.groups = width
   self.mlp = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU())
   self.mlp:add(nn.Linear(4 * width, width))
   self:addParameter('scale', torch.Tensor(width, 1, 1):fill(1e-6))
end

function ConvNext:compute(x)
   local change = self.mlp(self.spatial(x):permute(1, 3, 4, 2)):permute(1, 4, 2, 3)
   return F.add(F.mul(self.scale, change), x)
end

---ConvNeXt at half the tiny one's width.
function cases.convnext(batch)
   local net = nn.Sequential(nn.SpatialConvolution(3, 48, 4, 4, 4, 4), nn.BenchPixelNorm(48))
   for stage, depth in ipairs { 2, 2, 6, 2 } do
      local width = 24 * 2 ^ stage
      for _ = 1, depth do
         net:add(nn.BenchConvNext(width))
      end
      if stage < 4 then
         net:add(nn.BenchPixelNorm(width)):add(nn.SpatialConvolution(width, 2 * width, 2, 2, 2, 2))
      end
   end
   net:add(nn.SpatialAdaptiveAveragePooling(1, 1)):add(nn.BenchPixelNorm(384))
   net:add(nn.View(batch, 384)):add(nn.Linear(384, 1000))
   return classifierStep(net, torch.randn(batch, 3, 224, 224))
end

function cases.volumes(batch, side)
   local net, planes = nn.Sequential(), 1
   for _, outputs in ipairs { 16, 32, 64 } do
      net:add(nn.VolumetricConvolution(planes, outputs, 3, 3, 3, 1, 1, 1, 1, 1, 1))
      net:add(nn.VolumetricBatchNormalization(outputs)):add(nn.ReLU(true))
      net:add(nn.VolumetricMaxPooling(2, 2, 2))
      planes = outputs
   end
   net:add(nn.View(batch, -1)):add(nn.Linear(planes * (side / 8) ^ 3, 10))
   return classifierStep(net, torch.randn(batch, 1, side, side, side))
end

local function generator(planes)
   local net, inputs = nn.Sequential(), 100
   for _, outputs in ipairs { 8 * planes, 4 * planes, 2 * planes, planes } do
      local window = inputs == 100 and { 4, 4 } or { 4, 4, 2, 2, 1, 1 }
      net:add(nn.SpatialFullConvolution(inputs, outputs, unpack(window)))
      net:add(nn.SpatialBatchNormalization(outputs)):add(nn.ReLU(true))
      inputs = outputs
   end
   net:add(nn.SpatialFullConvolution(planes, 3, 4, 4, 2, 2, 1, 1)):add(nn.Tanh())
   return place(net):requireGrad()
end

local function critic(planes, normalised)
   local net, inputs = nn.Sequential(), 3
   for _, outputs in ipairs { planes, 2 * planes, 4 * planes, 8 * planes } do
      net:add(nn.SpatialConvolution(inputs, outputs, 4, 4, 2, 2, 1, 1))
      if normalised and inputs > 3 then net:add(nn.SpatialBatchNormalization(outputs)) end
      net:add(nn.LeakyReLU(0.2))
      inputs = outputs
   end
   return place(net:add(nn.SpatialConvolution(inputs, 1, 4, 4))):requireGrad()
end

---A step of each of DCGAN's two networks.
function cases.dcgan(batch, planes)
   local make, judge = generator(planes), critic(planes, true)
   local makers, judges = optim.Adam(make, { lr = 2e-4 }), optim.Adam(judge, { lr = 2e-4 })
   local real, noise = place(torch.randn(batch, 3, 64, 64)), place(torch.randn(batch, 100, 1, 1))
   local ones, zeros = place(torch.ones(batch, 1, 1, 1)), place(torch.zeros(batch, 1, 1, 1))
   local loss = F.binaryCrossEntropyWithLogits
   return function()
      local fake = make(noise)
      judges:zeroGrad()
      F.add(loss(judge(real), ones), loss(judge(fake:detach()), zeros)):backward()
      judges:step()
      makers:zeroGrad()
      loss(judge(fake), ones):backward()
      makers:step()
   end
end

---A critic's step with a gradient penalty, which takes second derivatives.
function cases.penalty(batch, planes)
   local judge = critic(planes, false)
   local function loss(images)
      local x = images:detach():requireGrad()
      local score = judge(x):sum()
      local slope = torch.autograd.grad(score, x, { createGraph = true })[1]
      return score / batch + ((slope:view(batch, -1):norm(2, 2) - 1) ^ 2):mean()
   end
   local images = place(torch.randn(batch, 3, 64, 64))
   return training.step(optim.Adam(judge, { lr = 1e-4 }), loss, images)
end

return cases
