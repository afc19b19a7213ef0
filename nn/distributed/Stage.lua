---This rank's part in one batch's way through a pipeline.
local TH = require 'torch.internal.TH'
local engine = require 'torch.autograd.engine'
local exchange = require 'torch.distributed.internal.exchange'
local layouts = require 'torch.distributed.internal.layouts'
local messages = require 'nn.distributed.messages'
local tree = require 'torch.internal.tree'

---@class nn.distributed.Stage
---@field module nn.Module
---@field group torch.internal.Group
---@field rows integer of the batch
---@field count integer of micro-batches
---@field inputs? any[] those, on the first stage
---@field isLast boolean
---@field package sources torch.Tensor[] the input's tracked tensors
---@field package leaves torch.Tensor[] which stand for those until all micro-batches are back
---@field private works torch.distributed.Work[]
---@field private open table<integer, { leaves: torch.Tensor[], roots: torch.Tensor[] }>
local Stage = {}
Stage.__index = Stage

local function rowsOf(value, role)
   local tensors = tree.find(value, torch.isTensor)
   local rows = tensors[1] and tensors[1]:dim() > 0 and tensors[1]:size(1)
   for _, x in ipairs(tensors) do
      rows = x:dim() > 0 and x:size(1) == rows and rows
   end
   return rows
      or TH.raise(
         'nn.Pipeline: the %s must be tensors of one first size, not %s',
         role,
         tree.describe(value)
      )
end

local function rowsAt(x, range) return x:narrow(1, range.start + 1, range.length) end

---A value's tensors for each micro-batch.
---@param value any
---@param role string
---@return any[] parts
---@return integer[] rows of each
function Stage:cut(value, role)
   local rows, list, lengths = rowsOf(value, role), {}, {}
   if rows ~= self.rows then
      TH.raise('nn.Pipeline: the input has %d rows, but the %s %d', self.rows, role, rows)
   end
   for i = 1, self.count do
      local length, start = layouts.dealt(rows, self.count, i - 1)
      list[i], lengths[i] = tree.map(value, rowsAt, { start = start, length = length }), length
   end
   return list, lengths
end

---One stage's number, on all.
---@param value? number
---@param owner integer a place in the group
---@return number
function Stage:share(value, owner)
   local x = torch.DoubleTensor { value or 0 }
   exchange.run {
      kind = 'BROADCAST',
      description = 'a step of an nn.Pipeline',
      peer = owner,
      output = x,
      group = self.group,
   }
   return x[1]
end

---@param module nn.Module
---@param group torch.internal.Group
---@param input any which only the first stage reads
---@param most integer micro-batches
---@return nn.distributed.Stage
function Stage.new(module, group, input, most)
   local self = setmetatable({ module = module, group = group, works = {}, open = {} }, Stage)
   self.isLast = group.place == group.size - 1
   self.rows = self:share(group.place == 0 and rowsOf(input, 'input') or nil, 0)
   self.count, self.sources, self.leaves = math.min(most, self.rows), {}, {}
   if group.place > 0 then return self end
   local function asLeaf(x)
      if not x:requiresGrad() then return x end
      table.insert(self.sources, x)
      table.insert(self.leaves, x:detach():requireGrad())
      return self.leaves[#self.leaves]
   end
   self.inputs = self:cut(tree.map(input, asLeaf), 'input')
   return self
end

---The rank that is so many stages further on.
function Stage:peer(offset) return self.group.ranks[self.group.place + 1 + offset] end

---Sends that are over need their tensors no more.
function Stage:send(value, peer)
   while self.works[1] and self.works[1]:isCompleted() do
      table.remove(self.works, 1):wait()
   end
   return messages.send(value, peer, self.works)
end

---For the last stage, the first one's value if that has one. Ranks that draw their batches apart
---would otherwise pair an input with another's target.
---@param value any
---@return any
function Stage:fromFirst(value)
   local ranks = self.group.ranks
   if self.inputs and not self.isLast then self:send({ value }, ranks[#ranks]) end
   return self.isLast and not self.inputs and messages.receive(ranks[1])[1] or value
end

---@param i integer
---@return any output which has gone on, unless this stage is the last
function Stage:forward(i)
   local input, leaves = self.inputs and self.inputs[i], {}
   if not self.inputs then
      input, leaves = messages.receive(self:peer(-1))
   end
   -- A module may work in place, which a leaf does not allow.
   local output = self.module(leaves[1] and tree.map(input, torch.Tensor.clone) or input)
   self.open[i] =
      { leaves = leaves, roots = not self.isLast and self:send(output, self:peer(1)) or {} }
   return output
end

---@param i integer
---@param roots? torch.Tensor[] what the last stage is to start from
---@param seeds? (torch.Tensor|false)[] and their gradients. One without is a loss
function Stage:backward(i, roots, seeds)
   local open, outputs, gradients = self.open[i], {}, {}
   self.open[i] = nil
   if open.roots[1] then
      roots, seeds = open.roots, messages.receive(self:peer(1))
   end
   for k, x in ipairs(roots or {}) do
      if x:requiresGrad() and (not seeds or seeds[k]) then
         outputs[#outputs + 1], gradients[#outputs + 1] = x, seeds and seeds[k]
      end
   end
   if outputs[1] then engine.run(outputs, gradients, nil, {}) end
   local found = {}
   for k, leaf in ipairs(open.leaves) do
      found[k] = leaf.grad or false
   end
   if #found > 0 then self:send(found, self:peer(-1)) end
   if i == self.count then self:reachSources() end
end

---@private
function Stage:reachSources()
   local outputs, gradients = {}, {}
   for k, leaf in ipairs(self.leaves) do
      outputs[#outputs + 1], gradients[#outputs + 1] = leaf.grad and self.sources[k], leaf.grad
   end
   if outputs[1] then engine.run(outputs, gradients, nil, {}) end
end

---The last stage's value, on all.
---@param value any
---@return any
function Stage:publish(value)
   if not self.isLast then return (messages.receive(self.group.ranks[self.group.size])) end
   for place = 1, self.group.size - 1 do
      self:send(value, self.group.ranks[place])
   end
   return value
end

function Stage:finish()
   exchange.waitAll(self.works)
   self.works = {}
end

return Stage
