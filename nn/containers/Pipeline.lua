local Stage = require 'nn.distributed.Stage'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local calls = require 'torch.autograd.calls'
local engine = require 'torch.autograd.engine'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local layouts = require 'torch.distributed.internal.layouts'
local lending = require 'nn.distributed.lending'
local meshes = require 'torch.distributed.internal.meshes'
local optionKinds = require 'torch.internal.options'
local sharding = require 'nn.distributed.sharding'
local tracking = require 'nn.protocol.tracking'
local tree = require 'torch.internal.tree'

local raise, NAME, TO_STAGES = TH.raise, 'nn.Pipeline', TH.C.TH_LENT_TO_STAGES

---A chain of modules of which each rank runs one stretch, its stage. A batch goes through in
---micro-batches, so that the stages work at the same time.
---
---Every rank gives it the whole chain. The parameters and buffers become global tensors that only
---their stage holds, with the first rank's values, so optimizers, clipping and checkpoints see one
---model. A weight that several stages share is on all, and gets the sum of their gradients.
---```lua
---local net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3)):requireGrad()
---local pipeline = nn.Pipeline(net, { microBatches = 2, loss = nn.functional.crossEntropy })
---local loss = pipeline:step(torch.randn(6, 4), torch.LongTensor { 1, 2, 3, 1, 2, 3 })
---optim.SGD(pipeline, { lr = 0.1 }):step()
---print(loss > 0) --> true
---```
---@class nn.Pipeline: nn.Container
---@field stage nn.Sequential the modules that this rank runs
---@field package options nn.PipelineOptions
---@field package mesh torch.distributed.DeviceMesh
---@field package group torch.internal.Group
---@field package owners integer[] the stage of each module, from 0
local Pipeline, parent = torch.class('nn.Pipeline', 'nn.Container', nn.modern)

Pipeline.isModern, Pipeline.takesTables = true, 'chain'

---@class nn.PipelineOptions
---@field microBatches? integer into how many a batch is cut, by default four for each stage
---@field loss? function|nn.Criterion for `step`: the mean loss of an output and its target
---@field weigh? fun(target: any): number what a micro-batch's mean is over. By default that is its
---labels other than -100 for a LongTensor, and otherwise its rows
---@field scaler? optim.GradScaler which then scales the loss of `step`
---@field lengths? integer[] how many modules each stage has. By default they have about equally
---many parameters
---@field mesh? torch.distributed.DeviceMesh one of one dimension, with a rank for each stage

local OPTIONS = {
   microBatches = optionKinds.period,
   loss = optionKinds.union(optionKinds.callback, optionKinds.table),
   weigh = optionKinds.callback,
   scaler = optionKinds.table,
   lengths = optionKinds.listOf(optionKinds.period),
   mesh = optionKinds.table,
}

---A module goes to the stage in whose share of the parameters its middle lies, if none is left
---empty.
local function balance(modules, stages)
   local sizes, total, lengths, before, stage = {}, 0, {}, 0, 0
   for i, module in ipairs(modules) do
      sizes[i] = lending.sizeOf(module) + 1
      total = total + sizes[i]
   end
   for i, size in ipairs(sizes) do
      local due = math.ceil((before + size / 2) / total * stages)
      stage = math.max(math.min(due, stage + 1), stages - (#sizes - i), stage)
      lengths[stage], before = (lengths[stage] or 0) + 1, before + size
   end
   return lengths
end

---The stage of each module, from 0.
local function assign(modules, stages, lengths)
   if #modules < stages then
      raise('%s: %d modules cannot fill %d stages', NAME, #modules, stages)
   end
   local owners = {}
   for stage, length in ipairs(lengths or balance(modules, stages)) do
      for _ = 1, math.min(length, #modules + 1) do
         owners[#owners + 1] = stage - 1
      end
   end
   if lengths and (#lengths ~= stages or #owners ~= #modules) then
      raise('%s: lengths must share %d modules among %d stages', NAME, #modules, stages)
   end
   return owners
end

---Gives the stages the parameters and buffers that they do not have yet.
local function layOut(self)
   local members, byRegion = sharding.membersOf(self)
   local layoutOf = {}
   for i, module in ipairs(self.modules) do
      for region in pairs(select(2, sharding.membersOf(module))) do
         local member, held = byRegion[region], layouts.held(self.owners[i])
         layoutOf[member] = (layoutOf[member] or held) == held and held or layouts.BROADCAST
      end
   end
   local function ofNew(member)
      return lending.axesOf(member.tensor, TO_STAGES) == 0 and layoutOf[member] or nil
   end
   lending.lend(self, self.mesh, TO_STAGES, ofNew, members, NAME)
end

---Takes in the modules that have been replaced, and the parameters that have been added.
local function follow(self)
   if #self.modules ~= #self.owners then
      raise('%s: its chain had %d modules, and now has %d', NAME, #self.owners, #self.modules)
   end
   local own = {}
   for i, module in ipairs(self.modules) do
      tracking.admit(self, module)
      own[#own + 1] = self.owners[i] == self.group.place and module or nil
   end
   self.stage.modules = own
   if not lending.hasGrown(self) then return end
   layOut(self)
   lending.joinReplicas(self, NAME)
end

---Every rank makes it together.
---@param chain nn.Sequential|nn.Module[]
---@param options? nn.PipelineOptions
function Pipeline:__init(chain, options)
   parent.__init(self)
   local modules = torch.isTypeOf(chain, 'nn.Sequential') and chain.modules or chain
   if torch.type(modules) ~= 'table' then
      raise(
         '%s: expected an nn.Sequential or a list of modules, got %s',
         NAME,
         arguments.describe(chain)
      )
   end
   self.options, self.stage = optionKinds.resolve(NAME, OPTIONS, options), nn.Sequential()
   self.mesh, self.group = meshes.readLine(self.options.mesh, NAME)
   for _, module in ipairs(modules) do
      parent.add(self, module)
   end
   self.modules, self.options.mesh = modules, nil -- the very list, so that changes to it are seen
   self.owners = assign(modules, self.group.size, self.options.lengths)
   layOut(self)
   follow(self)
end

function Pipeline.add() raise('%s: its modules are fixed when it is made', NAME) end

---A gradient is there on all ranks or on none, though only one stage has reached it.
local function begin(self, input)
   follow(self)
   for _, x in ipairs(engine.isRecording() and self:parameters() or {}) do
      if x:requiresGrad() and not x.grad then
         gradients.set(x, handles.apply(TH.C.TH_zerosPlacedLike, x, handles.header(x).dtype, true))
      end
   end
   local count = self.options.microBatches or (4 * self.group.size)
   return Stage.new(self.stage, self.group, input, count)
end

local IGNORED = -100

local function countLabels(labels) return labels:ne(IGNORED):sum() end

---Each micro-batch's target, and its share of the loss.
local function weighTargets(self, stage, target)
   local targets, weights = stage:cut(target, 'target')
   local areLabels = torch.isTensor(target) and handles.header(target).dtype == TH.C.TH_LONG
   local weigh, total = self.options.weigh or areLabels and countLabels, 0
   for i, each in ipairs(targets) do
      if weigh then
         weights[i] = optionKinds.read(NAME, 'what weigh gives', optionKinds.amount, weigh(each))
      end
      total = total + weights[i]
   end
   for i = 1, stage.count do
      weights[i] = total > 0 and weights[i] / total or 0
   end
   return targets, weights
end

local function lossOf(loss, output, target)
   local value = type(loss) == 'table' and loss:forward(output, target) or loss(output, target)
   if not torch.isTensor(value) or not value:requiresGrad() then
      raise('%s: the loss has no gradient; call requireGrad on the model', NAME)
   end
   return value
end

---Adds the gradient of a batch's loss to the parameters'. Once the pipeline is full, each stage
---takes a forward and a backward pass in turn, so it keeps at most one micro-batch for each stage
---after it, and its own.
---@param input any tensors whose first dimension is the batch. Only the first stage reads them
---@param target any likewise. If the first stage has none, the last one's counts
---@return number loss on every rank
function Pipeline:step(input, target)
   if not self.options.loss then raise('step: the pipeline needs the option loss') end
   local stage, total = begin(self, input), 0
   local targets, weights, scaler = {}, {}, self.options.scaler
   target = stage:fromFirst(target)
   if stage.isLast then
      targets, weights = weighTargets(self, stage, target)
   end
   if scaler then scaler:scale {} end -- so that every stage's expects a step
   local ahead = self.group.size - 1 - self.group.place
   for i = 1, stage.count + ahead do
      local output = i <= stage.count and stage:forward(i)
      if (weights[i] or 0) > 0 then
         local loss = lossOf(self.options.loss, output, targets[i]) * weights[i]
         stage:backward(i, { scaler and scaler:scale(loss) or loss })
         total = total + loss:item()
      elseif i > ahead then
         stage:backward(i - ahead)
      end
   end
   stage:finish()
   return stage:share(total, self.group.size - 1)
end

---The micro-batches' outputs as one, off the tape.
local function joined(outputs)
   local tensors, places = tree.find(outputs[1], torch.isTensor)
   for k in ipairs(tensors) do
      local list = {}
      for i, output in ipairs(outputs) do
         list[i] = tree.pick(output, places)[k]:detach()
      end
      tensors[k] = nn.functional.cat(list, { dim = 1 })
   end
   return tree.place(outputs[1], places, tensors)
end

local function isFloating(x) return torch.isTensor(x) and handles.isFloating(x) end

---Has the result's backward pass, which every rank takes, go back through all the stages.
local function withBackward(stage, outputs, result)
   local tensors, places = tree.find(result, isFloating)
   local anchor = torch.zeros(1):requireGrad()
   local tracked = calls.record(NAME, { anchor }, tensors, function(request)
      local start, given = 0, {}
      for k in ipairs(tensors) do
         given[k] = request:gradient(k) or false
      end
      given = stage:fromFirst(given)
      for i = 1, stage.count do
         local roots, seeds = stage.isLast and tree.pick(outputs[i], places) or nil, {}
         for k, x in ipairs(roots or {}) do
            seeds[k] = given[k] and given[k]:narrow(1, start + 1, x:size(1))
         end
         stage:backward(i, roots, seeds)
         start = start + (roots and roots[1]:size(1) or 0)
      end
      stage:finish()
      return {}
   end)
   return tree.place(result, places, tracked)
end

jit.off(withBackward, true) -- Compiled code would hold on to the closure, and so to the batch.

---The output for a whole batch, on every rank. If the model is tracked, all ranks may go on to a
---loss and its `backward`, but then each stage keeps every micro-batch until that, as `step` does
---not.
---@param input any
---@return any
function Pipeline:forward(input)
   local stage, outputs, isTracked = begin(self, input), {}, false
   for i = 1, stage.count do
      local output = stage:forward(i)
      outputs[i] = stage.isLast and output or nil
   end
   local result = stage:publish(stage.isLast and joined(outputs))
   stage:finish()
   for _, x in ipairs(self:parameters() or {}) do
      isTracked = isTracked or calls.isTracked(x)
   end
   return isTracked and withBackward(stage, outputs, result) or result
end

Pipeline.updateOutput = Pipeline.forward

function Pipeline.backward()
   raise("%s: it has no backward pass of Torch7's; call requireGrad, and then step", NAME)
end

Pipeline.updateGradInput, Pipeline.accGradParameters = Pipeline.backward, Pipeline.backward
