-- LD_PRELOAD=allocations.so th test/starve/run.lua FOLDER [STEP]
-- Runs some tasks again and again, with memory running out at each of their requests, or at every
-- STEPth. A task must give its usual result or say what is lacking, and work again afterwards.
package.path = './?.lua;' .. package.path
require 'nn'
require 'optim'
require 'image'
require 'vision'
local C = require('torch.internal.TH').C
local ffi = require 'ffi'
local nets = require 'test.support.nets'
local process = require 'test.support.process'

ffi.cdef 'long starve(long count, long most);'

local F, FOLDER, STEP = nn.functional, arg[1], tonumber(arg[2]) or 1

local function convnet()
   return nets.chain(
      nn.SpatialConvolution(2, 4, 3, 3, 1, 1, 1, 1),
      nn.SpatialBatchNormalization(4),
      nn.ReLU(),
      nn.SpatialMaxPooling(2, 2),
      nn.View(-1, 36),
      nn.Linear(36, 3)
   )
end

local function images() return torch.randn(2, 2, 6, 6) end

-- Each gives a number that depends on all that it has done. None has dropout: the second try of
-- an op draws another mask.
local TASKS = {}

function TASKS.tensors()
   local x = torch.randn(20, 20)
   x:resize(30, 30):narrow(1, 11, 20):fill(1):t():cmul(x:sub(1, 20))
   local values, indices = (x * x:t()):sort()
   return torch.cat(values, indices:double()):cumsum():sum() + select(2, torch.svd(x)):sum()
end

function TASKS.autograd()
   local x = torch.randn(9, 9):requireGrad()
   local y = torch.tanh(x * x) + 1
   y[2]:mul(3)
   y:registerHook(function(gradient) return gradient * 2 end)
   local gradient = torch.autograd.grad({ y:sum() }, { x }, { createGraph = true })[1]
   torch.pow(F.softmax(gradient), 2):sum():backward()
   return x.grad:norm()
end

function TASKS.modules()
   local net, x = convnet(), images()
   local parameters, gradients = net:getParameters()
   gradients:zero()
   net:backward(x, net:forward(x))
   optim.adam(function() return 0, gradients end, parameters, {})
   return net:clone():forward(x):norm()
end

function TASKS.attention()
   local net = nn.TransformerEncoderLayer(8, 2, { dropout = 0 }):requireGrad()
   local x = torch.randn(2, 3, 8):requireGrad()
   torch.pow(net:forward(x), 3):sum():backward()
   return x.grad:norm()
end

function TASKS.compiledStep()
   local net, labels = convnet():requireGrad(), torch.LongTensor { 1, 3 }
   local function loss(x) return F.crossEntropy(net:forward(x), labels) end
   local step = nn.Graph(loss, { optimizer = optim.SGD(net) })
   step(images())
   return step(images()):item()
end

function TASKS.graphFile()
   local net, x, path = convnet(), images(), FOLDER .. '/net.graph'
   net:evaluate()
   local graph = nn.Graph(net)
   graph(x)
   graph:save(path)
   local loaded = nn.Graph.load(path)
   return loaded:ir() and loaded(x):norm()
end

function TASKS.files()
   local path = FOLDER .. '/file'
   torch.save(path, torch.deserialize(torch.serialize { x = torch.randn(99) }))
   torch.safetensors.save(path, torch.load(path))
   return torch.safetensors.load(path).x:norm()
end

function TASKS.pictures()
   local x = image.rotate(image.scale(torch.rand(3, 20, 20), 30, 25), 1)
   x = image.decompress(image.compressJPG(image.decompress(image.compressPNG(x))), 3, 'byte')
   return vision.transforms.swinTrain(16)(x):norm()
end

function TASKS.loader()
   local dataset, total = { x = torch.randn(4, 50) }, 0
   function dataset.size() return 4 end
   function dataset:get(i) return self.x[i] * 2 end
   for batch in torch.DataLoader(dataset, { batchSize = 2, numWorkers = 1 }):iter() do
      total = total + batch:norm()
   end
   return total
end

local function tidy()
   for _ = 1, 3 do
      require('torch.internal.TH').collect()
   end
   C.TH_emptyCache()
end

local sound = true

-- Returns whether the task came as far as the request after `count`.
local function try(name, count, most, expected)
   C.TH_emptyCache()
   torch.manualSeed(1)
   ffi.C.starve(count, most)
   local ok, result = pcall(TASKS[name])
   local refused = ffi.C.starve(-1, 0)
   if ok and result ~= expected or not ok and not tostring(result):find('memory') then
      local report = '%s, refused %d times after %d requests: expected %s, got %s'
      print(report:format(name, refused, count, expected, result))
      sound = false
   end
   return refused > 0
end

local failures = 0
for name, task in require('pl.tablex').sort(TASKS) do
   torch.manualSeed(1)
   local expected, count = task(), 0
   tidy()
   local live = process.liveBytes()
   -- One refusal leads to a second try, and two lead to an error that the next request survives.
   while try(name, count, 2 ^ 30, expected) do
      try(name, count, 1, expected)
      try(name, count, 2, expected)
      count, failures = count + STEP, failures + 3
   end
   tidy()
   if process.liveBytes() > live then sound = print(name .. ' has leaked') end
end
print(failures .. ' failures')
os.exit(sound and 0 or 1)
