-- th test/starve/release.lua
-- Uses a model in each way while LuaJIT compiles all that it can, and then lets go of it. No trace
-- may keep its tensors alive.
package.path = './?.lua;' .. package.path
require 'nn'
require 'optim'
local TH = require 'torch.internal.TH'
local process = require 'test.support.process'

local WIDTH, DEPTH = 30, 10

local Stack = torch.class('ReleasedStack', 'nn.Block')

function Stack:__init()
   nn.Block.__init(self)
   self.layers = {}
   for i = 1, DEPTH do
      self.layers[i] = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.BatchNormalization(WIDTH))
   end
end

function Stack:compute(x)
   for _, layer in ipairs(self.layers) do
      x = layer(x)
   end
   return x
end

local function passes(net, x) net:backward(x, net:forward(x)) end

local USES = {}

function USES.checkpoint(net, x)
   local y = torch.autograd.checkpoint(net:requireGrad(), x)
   y:sum():backward()
end

function USES.clipping(net, x)
   passes(net, x)
   nn.utils.clipGradNorm(net, 1)
end

function USES.copies(net) net:clone():float():loadStateDict(net:stateDict()) end

function USES.flatParameters(net) net:getParameters() end

function USES.graphStep(net, x)
   local optimizer = optim.SGD(net:requireGrad())
   nn.Graph(function(input) return net(input):sum() end, { optimizer = optimizer })(x)
end

function USES.graphUnderTape(net, x) nn.Graph(net:requireGrad())(x):sum():backward() end

function USES.step(net, x)
   passes(net, x)
   optim.SGD(net):step()
end

function USES.usedTwice(net, x) passes(nn.Sequential(net, net), x) end

local function use(task) task(nn.Sequential(_G.ReleasedStack()), torch.randn(4, WIDTH)) end

local function liveBytes()
   for _ = 1, 4 do
      TH.collect()
   end
   return process.liveBytes()
end

jit.off(use)
jit.opt.start('hotloop=1', 'hotexit=2')
local freed, count = 0, 0
for name, task in require('pl.tablex').sort(USES) do
   jit.off(task, true)
   local before = liveBytes()
   use(task)
   local kept = liveBytes() - before
   -- Less than one weight is the framework's own: constants and generators' states.
   if kept < 4 * WIDTH ^ 2 then
      freed = freed + 1
   else
      print(('%s keeps %d bytes'):format(name, kept))
   end
   count = count + 1
end
print(('%d of %d freed'):format(freed, count))
