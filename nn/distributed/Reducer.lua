---Averages a module's gradients over the ranks, a bucket at a time, while a backward pass goes on.
---
---Buckets leave in a fixed order, so that the ranks' calls match whichever gradients each computes.
---Those that are still waiting when the pass ends, as for an unused parameter, leave then.
local TH = require 'torch.internal.TH'
local buckets = require 'nn.distributed.buckets'
local callbacks = require 'torch.autograd.callbacks'
local engine = require 'torch.autograd.engine'
local exchange = require 'torch.distributed.internal.exchange'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local replicas = require 'nn.distributed.replicas'

local NAME = 'nn.DistributedDataParallel'

---The averaging that goes with one backward pass.
---@class nn.distributed.Round
---@field awaited table<nn.distributed.Bucket, integer> how many gradients each bucket still lacks
---@field sent table<nn.distributed.Bucket, true>
---@field next integer the bucket that is to leave next
---@field works torch.distributed.Work[]

---@class nn.distributed.Reducer
---@field module nn.Module
---@field options { bucketCapMb: number, broadcastBuffers: boolean }
---@field serial integer
---@field paused? boolean
---@field watched? table<torch.Tensor, true>
---@field layout? nn.distributed.Layout
---@field round? nn.distributed.Round
local Reducer = {}
Reducer.__index = Reducer

local made = 0

---@param module nn.Module
---@param options table
---@return nn.distributed.Reducer
function Reducer.new(module, options)
   made = made + 1
   return setmetatable({ module = module, options = options, serial = made }, Reducer)
end

---The gradients to lay out, and those that the pass is to fill, once for each time that it will.
local function gradientsOf(module, byAutograd)
   local parameters, fields = module:parameters()
   local all, awaited, seen = {}, {}, {}
   for i, x in ipairs(parameters or {}) do
      local accumulator = byAutograd and gradients.accumulator(x)
      local gradient = x:nElement() > 0 and (accumulator or fields and fields[i])
      if gradient and gradient:nElement() == 0 then gradient:resizeAs(x):zero() end
      if gradient and not seen[gradient] then table.insert(all, gradient) end
      if gradient and (not byAutograd or accumulator and not seen[x]) then
         table.insert(awaited, gradient)
      end
      seen[x], seen[gradient or x] = true, true
   end
   return all, awaited
end

---Lays the gradients out, unless they are. Programs move them at any time, as by `getParameters`.
---@param byAutograd boolean
---@return torch.Tensor[] expected the gradients that a pass would fill
function Reducer:layOut(byAutograd)
   local all, expected = gradientsOf(self.module, byAutograd)
   if not (self.layout and buckets.fits(self.layout, all)) then
      self.layout = nil
      self.layout = buckets.lay(all, self.options.bucketCapMb * 2 ^ 20)
   end
   return expected
end

---Begins a round.
---@param byAutograd boolean
function Reducer:begin(byAutograd)
   local awaited = {}
   for _, gradient in ipairs(self:layOut(byAutograd)) do
      local bucket = self.layout.bucketOf[gradient]
      awaited[bucket] = (awaited[bucket] or 0) + 1
   end
   self.round = { awaited = awaited, sent = {}, next = 1, works = {} }
end

---Sends the buckets whose turn has come. One that holds only frozen parameters stays.
local function send(layout, round, regardless)
   for b = round.next, #layout.buckets do
      local bucket = layout.buckets[b]
      local awaited = round.awaited[bucket]
      if awaited and awaited > 0 and not regardless then return end
      round.next, round.sent[bucket] = b + 1, true
      round.works[#round.works + 1] = awaited
         and exchange.start {
            kind = 'ALL_REDUCE',
            description = bucket.description,
            reduction = 'MEAN',
            output = bucket.vector,
         }
   end
end

---Notes that the pass has done with a gradient.
---@param gradient torch.Tensor
function Reducer:arrive(gradient)
   local bucket, round = self.layout.bucketOf[gradient], assert(self.round)
   if not bucket then return end
   if round.sent[bucket] or not round.awaited[bucket] then
      TH.raise(
         '%s: a gradient came again after it was sent, as from a backward inside another',
         NAME
      )
   end
   round.awaited[bucket] = round.awaited[bucket] - 1
   send(self.layout, round, false)
end

---Ends the round.
---@param succeeded boolean whether the pass did. If not, no more is sent
function Reducer:finish(succeeded)
   local round = assert(self.round)
   self.round = nil
   if not succeeded then return exchange.settle(round.works) end
   send(self.layout, round, true)
   exchange.waitAll(round.works)
   if self.options.broadcastBuffers then replicas.alignBuffers(self.module) end
end

-- Autograd

local function onGradient(self, x)
   if self.paused then return end
   if engine.isRecording() then
      TH.raise('%s: backward cannot take createGraph; use torch.autograd.grad for that pass', NAME)
   end
   if not self.round then
      self:begin(true)
      engine.atEnd(function(succeeded) self:finish(succeeded) end)
   end
   self:arrive(assert(gradients.accumulator(x)))
end

---For each parameter: its hook, the node of the tape that has it, and whose it is.
local watches = setmetatable({}, { __mode = 'k' })

---Gives a leaf a hook, unless it has one. That of another reducer is removed.
---@param x torch.Tensor
function Reducer:noteTracked(x)
   local watch, node = watches[x], handles.header(x).trace.node
   local isCurrent = watch and watch.serial == self.serial and watch.node == node
   if isCurrent and callbacks.inUse(watch.hook.id) then return end
   if watch then watch.hook:remove() end
   local hook = x:registerPostAccumulateGradHook(function() onGradient(self, x) end)
   watches[x] = { hook = hook, node = node, serial = self.serial }
end

---Follows the parameters from now on, whenever they are tracked and whatever their type. Those that
---have joined the model since the last call start from the values of rank 0.
function Reducer:watch()
   local isFirst, joined = not self.watched, {}
   self.watched = self.watched or setmetatable({}, { __mode = 'k' })
   for _, x in ipairs(self.module:parameters() or {}) do
      if not (isFirst or self.watched[x]) then table.insert(joined, x:detach()) end
      self.watched[x], gradients.observers[x] = true, self
      gradients.hold(x)
      if TH.C.TH_isLeaf(x) then self:noteTracked(x) end
   end
   if joined[1] then exchange.waitAll(exchange.broadcastAll(joined, 0, 'the new parameters')) end
end

return Reducer
