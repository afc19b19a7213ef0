---The ranks of a job, and the calls by which they exchange tensors.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local exchange = require 'torch.distributed.internal.exchange'
local handles = require 'torch.internal.handles'
local job = require 'torch.distributed.internal.job'
local meshes = require 'torch.distributed.internal.meshes'
local options = require 'torch.internal.options'
local parts = require 'torch.distributed.internal.parts'

---@class torch
local torch = require 'torch.internal.package'

local raise, tensor, describe = TH.raise, arguments.tensor, parts.describe

---Communication between the processes of a job, which are called ranks and count from 0. Every rank
---makes the same collective calls in the same order, or all get an error.
---@class torch.distributed
torch.distributed = {}

local SECONDS = options.numbers('a number above 0', function(v) return v > 0 end)

---Joins the job that `th --nproc`, `mpirun` or `srun` started. Without one, the process is a job of
---one rank. Any other function of the package joins too.
---@param given? { timeout?: number } the seconds that a call waits for other ranks, at first 1800
function torch.distributed.init(given)
   local timeout = options.resolve('init', { timeout = { SECONDS } }, given).timeout
   local THD = job.world().THD
   if THD and timeout then THD.THD_setTimeout(timeout) end
end

---The number of this process, from 0.
---@return integer
function torch.distributed.rank() return job.world().rank end

---The number of this process among those on its host, from 0. It serves to choose a GPU, of
---which a rank may see all or only its own: `localRank() % cutorch.getDeviceCount() + 1`.
---@return integer
function torch.distributed.localRank() return job.world().localRank end

---How many ranks there are.
---@return integer
function torch.distributed.worldSize() return job.world().size end

---A call that was made with `asyncOp`. Leave its tensors alone until `wait` has returned.
---@class torch.distributed.Work
---@field [string] any
local Work = exchange.Work

local function checkWork(work, name)
   if getmetatable(work) ~= Work then raise('%s: call it as a method of a work', name) end
   return work
end

---Waits for the call, and raises its error if it failed.
function Work:wait() exchange.wait(checkWork(self, 'wait')) end

---Whether `wait` would return at once.
---@return boolean
function Work:isCompleted()
   return not checkWork(self, 'isCompleted').handle or job.world().THD.THD_isDone(self.handle)
end

---@class torch.distributed.Options
---@field asyncOp? boolean return a `torch.distributed.Work` at once, instead of waiting
---@field group? torch.distributed.DeviceMesh one of one dimension, if only its ranks take part.
---Parts go by the places in it, and a source by its rank in the job

---@class torch.distributed.ReduceOptions: torch.distributed.Options
---@field op? 'sum'|'avg'|'product'|'min'|'max' 'sum' by default

local REDUCTIONS =
   { sum = 'SUM', avg = 'MEAN', product = 'PRODUCT', min = 'MINIMUM', max = 'MAXIMUM' }

local OP = {
   text = '"sum", "avg", "product", "min" or "max"',
   accepts = function(op) return REDUCTIONS[op] ~= nil end,
}

local PLAIN = { asyncOp = true, group = true }
local REDUCING = { asyncOp = true, group = true, op = true }

local function read(name, known, given)
   given = options.known(given, known, name)
   local group = given.group ~= nil and select(2, meshes.readLine(given.group, name))
   return {
      asyncOp = given.asyncOp ~= nil and options.read(name, 'asyncOp', options.flag, given.asyncOp),
      op = given.op == nil and 'sum' or options.read(name, 'op', OP, given.op),
      group = group or job.world().group,
   }
end

local function perform(how, call)
   call.group = how.group
   if how.asyncOp then return exchange.start(call) end
   exchange.run(call)
end

local function readReduction(name, x, given)
   local how, own = read(name, REDUCING, given), handles.header(tensor(x, name))
   if how.op == 'avg' and not handles.types[own.dtype].isFloating then
      raise('%s: %s is not defined for a %s', name, how.op, x:type())
   end
   return how
end

local function checkRank(rank, name)
   local size = job.world().size
   if options.count.accepts(rank) and rank < size then return rank end
   raise('%s: the rank must be from 0 to %d, not %s', name, size - 1, arguments.describe(rank))
end

local function placeOf(rank, group, name)
   for place, each in ipairs(group.ranks) do
      if each == rank then return place - 1 end
   end
   raise(
      '%s: rank %d is not in the group of the ranks %s',
      name,
      rank,
      table.concat(group.ranks, ', ')
   )
end

local function checkType(x, like, name)
   if tensor(x, name):type() ~= like:type() then
      raise('%s: cannot mix a %s with a %s', name, like:type(), x:type())
   end
end

---Checks a list with a part for each rank, or a tensor that is to be cut into equal ones.
---@return integer[] counts of the parts' elements
---@return string text
local function checkParts(whole, like, group, name)
   local ranks, texts, counts = group.size, {}, {}
   if type(whole) == 'table' and #whole ~= ranks then
      raise('%s: expected a tensor for each of %d ranks, got %d', name, ranks, #whole)
   elseif type(whole) ~= 'table' and (parts.shapeOf(tensor(whole, name))[1] or 1) % ranks ~= 0 then
      raise('%s: cannot cut %s into %d equal parts', name, describe(whole), ranks)
   end
   for rank = 1, ranks do
      local x = type(whole) == 'table' and whole[rank] or whole
      checkType(x, like, name)
      counts[rank] = x == whole and x:nElement() / ranks or x:nElement()
      texts[x == whole and 1 or rank] = describe(x)
   end
   return counts, table.concat(texts, ', ')
end

---Checks that x is as this rank's part of `whole`.
local function checkOwnPart(x, whole, counts, group, name)
   local rank = group.place
   local part = type(whole) == 'table' and whole[rank + 1]
   if part and describe(part) ~= describe(x) or counts[rank + 1] ~= x:nElement() then
      local own = part and describe(part) or counts[rank + 1] .. ' elements'
      raise('%s: the part of rank %d is %s, not %s', name, rank, own, describe(x))
   end
end

---Waits until every rank has come here.
---@param given? torch.distributed.Options
---@return torch.distributed.Work?
function torch.distributed.barrier(given)
   local how = read('barrier', PLAIN, given)
   return perform(how, { kind = 'BARRIER', description = 'barrier' })
end

---Gives x, on every rank, the values that it has on the rank `source`.
---@param x torch.Tensor
---@param source integer
---@param given? torch.distributed.Options
---@return torch.distributed.Work?
function torch.distributed.broadcast(x, source, given)
   local name = 'broadcast'
   local text, how = describe(tensor(x, name)), read(name, PLAIN, given)
   return perform(how, {
      kind = 'BROADCAST',
      description = ('broadcast of %s from rank %d'):format(text, checkRank(source, name)),
      peer = placeOf(source, how.group, name),
      output = x,
   })
end

---Replaces x, on every rank, by the sum of all the ranks' tensors, or by another reduction.
---```lua
---local x = torch.Tensor { torch.distributed.rank() + 1 }
---torch.distributed.allReduce(x, { op = 'min' })
---print(x) --> {1}
---```
---@param x torch.Tensor
---@param given? torch.distributed.ReduceOptions
---@return torch.distributed.Work?
function torch.distributed.allReduce(x, given)
   local how = readReduction('allReduce', x, given)
   return perform(how, {
      kind = 'ALL_REDUCE',
      description = ('allReduce (%s) of %s'):format(how.op, describe(x)),
      reduction = REDUCTIONS[how.op],
      output = x,
   })
end

---A list with a tensor for each rank, in any sizes; or one tensor, whose first dimension is cut
---into equal parts.
---@alias torch.distributed.Parts torch.Tensor[]|torch.Tensor

---Puts each rank's x in its part of `output`, on every rank.
---@param output torch.distributed.Parts
---@param x torch.Tensor
---@param given? torch.distributed.Options
---@return torch.distributed.Work?
function torch.distributed.allGather(output, x, given)
   local name = 'allGather'
   local how = read(name, PLAIN, given)
   local counts, text = checkParts(output, tensor(x, name), how.group, name)
   checkOwnPart(x, output, counts, how.group, name)
   return perform(how, {
      kind = 'ALL_GATHER',
      description = 'allGather into ' .. text,
      input = x,
      output = output,
      received = counts,
   })
end

---Sums the ranks' inputs, or reduces them otherwise, and gives each rank its part of the result.
---@param output torch.Tensor
---@param input torch.distributed.Parts
---@param given? torch.distributed.ReduceOptions
---@return torch.distributed.Work?
function torch.distributed.reduceScatter(output, input, given)
   local name = 'reduceScatter'
   local how = readReduction(name, output, given)
   local counts, text = checkParts(input, output, how.group, name)
   checkOwnPart(output, input, counts, how.group, name)
   return perform(how, {
      kind = 'REDUCE_SCATTER',
      description = ('reduceScatter (%s) of %s'):format(how.op, text),
      reduction = REDUCTIONS[how.op],
      input = input,
      output = output,
      sent = counts,
   })
end

---Sends each rank its part of `input`, and puts what each sends here in its part of `output`. The
---two parts must have equally many elements.
---@param output torch.distributed.Parts
---@param input torch.distributed.Parts
---@param given? torch.distributed.Options
---@return torch.distributed.Work?
function torch.distributed.allToAll(output, input, given)
   local name = 'allToAll'
   local how = read(name, PLAIN, given)
   local own = how.group.place + 1
   local like = tensor(type(input) == 'table' and input[1] or input, name)
   local sent, received =
      checkParts(input, like, how.group, name), checkParts(output, like, how.group, name)
   if sent[own] ~= received[own] then
      local message = '%s: rank %d has %d elements for itself, but expects %d'
      raise(message, name, own - 1, sent[own], received[own])
   end
   return perform(how, {
      kind = 'ALL_TO_ALL',
      description = 'allToAll of the type ' .. like:type(),
      input = input,
      output = output,
      sent = sent,
      received = received,
   })
end

local MESSAGE = { asyncOp = true }

local function message(name, kind, x, peer)
   if checkRank(peer, name) == job.world().rank then
      raise('%s: rank %d cannot exchange a message with itself', name, peer)
   end
   local call = { kind = kind, description = describe(tensor(x, name)), peer = peer }
   call[kind == 'SEND' and 'input' or 'output'] = x
   return call
end

---Sends x to another rank, and waits until that receives it.
---@param x torch.Tensor
---@param destination integer
---@param given? torch.distributed.Options
---@return torch.distributed.Work?
function torch.distributed.send(x, destination, given)
   return perform(read('send', MESSAGE, given), message('send', 'SEND', x, destination))
end

---Fills x with the next tensor that another rank sends here, which has its type and size.
---@param x torch.Tensor
---@param source integer
---@param given? torch.distributed.Options
---@return torch.distributed.Work?
function torch.distributed.recv(x, source, given)
   return perform(read('recv', MESSAGE, given), message('recv', 'RECEIVE', x, source))
end
