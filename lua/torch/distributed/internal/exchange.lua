---Starts the calls of TH/dist/THD.h. Where that cannot take a tensor as it is, a copy stands in.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'
local engine = require 'torch.autograd.engine'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local job = require 'torch.distributed.internal.job'
local parts = require 'torch.distributed.internal.parts'

local C, header = TH.C, handles.header

local exchange = {}

---The class of works. `torch.distributed` gives it its methods.
exchange.Work = classes.define('torch.distributed.Work')

---A THDCall, with names for its constants. Where a list of tensors stands for one, the list gives
---the counts.
---@class torch.internal.Call
---@field kind string such as 'ALL_REDUCE'
---@field description string
---@field reduction? string such as 'SUM'
---@field group? torch.internal.Group by default all the ranks
---@field peer? integer a place in that
---@field input? torch.Tensor|torch.Tensor[]
---@field output? torch.Tensor|torch.Tensor[]
---@field sent? integer[]
---@field received? integer[]

local IN_PLACE = { BROADCAST = true, ALL_REDUCE = true }
local MESSAGES = { SEND = true, RECEIVE = true }
local REDUCING = { ALL_REDUCE = true, REDUCE_SCATTER = true }
local EXTREMES = { MINIMUM = true, MAXIMUM = true }

---Whether NCCL can make a call on elements of this type. Its extremes would drop a NaN, and it
---cannot reduce shorts.
local function suitsDevices(call, dtype)
   local isBeyond = MESSAGES[call.kind]
      or EXTREMES[call.reduction] and handles.types[dtype].isFloating
      or REDUCING[call.kind] and dtype == C.TH_SHORT
   return not isBeyond and job.reachesDevices()
end

---x, or else a copy that the call can take. Narrow elements are reduced as floats, so that the
---result is rounded once, and a mean of halves does not overflow on its way.
local function reachable(x, call)
   if header(x).device ~= C.TH_CPU and not suitsDevices(call, header(x).dtype) then
      x = handles.toDevice(x:detach(), C.TH_CPU)
   end
   return REDUCING[call.kind] and engine.recording(false, handles.widened, x) or x
end

local function asList(tensors) return type(tensors) == 'table' and tensors or { tensors } end

---The contiguous vector or tensor that the call is to write.
local function targetOf(call)
   local output = call.output
   if type(output) ~= 'table' then return output:contiguous() end
   if IN_PLACE[call.kind] then return parts.pack(output) end
   return parts.empty(output[1], { (select(2, parts.counts(output))) })
end

local function countsOf(counts, tensors)
   counts = counts or type(tensors) == 'table' and parts.counts(tensors)
   return counts and ffi.new('int64_t[?]', #counts, counts) or nil
end

local function launch(THD, call, input, target)
   local sent, received = countsOf(call.sent, call.input), countsOf(call.received, call.output)
   local native = ffi.new('THDCall', {
      kind = THD['THD_' .. call.kind],
      reduction = THD['THD_' .. (call.reduction or 'SUM')],
      peer = call.peer,
      group = call.group and call.group.number,
      description = call.description,
      input = input,
      output = target,
      sent = sent,
      received = not IN_PLACE[call.kind] and received or nil,
   })
   local handle = THD.THD_start(TH.scope, native)
   -- The counts are returned only to be kept from the collector until here.
   return handle ~= nil and ffi.gc(handle, THD.THD_release), sent, received
end

---Starts a call. Its tensors fit each other.
---@param call torch.internal.Call
---@return torch.distributed.Work
function exchange.start(call)
   if TH.isCapturing() then
      TH.raise('nn.Graph cannot capture %s; put it in a torch.autograd.Function', call.description)
   end
   local THD, work = job.world().THD, setmetatable({}, exchange.Work)
   local input, output = call.input, call.output
   for _, x in ipairs(asList(output)) do
      TH.call(C.TH_writable, TH.scope, x)
   end
   for _, x in ipairs(asList(input)) do
      TH.call(C.TH_readable, x)
   end
   input = input and (type(input) == 'table' and parts.pack(input) or input:detach())
   if not THD or call.group and call.group.size == 1 then
      if input and output then asList(output)[1]:copy(input) end
      return work
   end
   local target = output and reachable(targetOf(call), call)
   work.handle = TH.call(launch, THD, call, input and reachable(input, call), target)
   if not rawequal(target, output) then
      work.target, work.output = target, output
   end
   return work
end

---@param work torch.distributed.Work
function exchange.wait(work)
   local handle, THD = work.handle, job.world().THD
   if not handle then return end
   TH.check(THD.THD_wait(handle))
   work.handle = nil
   THD.THD_release(ffi.gc(handle, nil --[[@as function]]))
   if type(work.output) == 'table' then
      parts.unpack(work.target, work.output)
   elseif work.output then
      work.output:copy(work.target)
   end
   work.target, work.output = nil, nil
end

---Makes a call, and waits for it.
---@param call torch.internal.Call
function exchange.run(call) exchange.wait(exchange.start(call)) end

local function gatherVectors(x, counts, description)
   local list = {}
   for rank = 1, job.world().size do
      list[rank] = x.new(counts and counts[rank][1] or 1)
   end
   exchange.run { kind = 'ALL_GATHER', description = description, input = x, output = list }
   return list
end

---Every rank's text, by rank from 1. It is for what they must compare in detail.
---@param text string not an empty one
---@param description string
---@return string[]
function exchange.gatherTexts(text, description)
   local lengths = gatherVectors(torch.LongTensor { #text }, nil, description)
   local texts = {}
   for rank, bytes in
      ipairs(
         gatherVectors(torch.CharTensor(torch.CharStorage():string(text)), lengths, description)
      )
   do
      texts[rank] = bytes:storage():string()
   end
   return texts
end

---Calls `f(...)` on every rank. If it fails on any, all raise the error of the first.
---@param name string
---@param f function
---@param ... any
---@return any result
function exchange.together(name, f, ...)
   local ok, result = pcall(f, ...)
   for rank, outcome in
      ipairs(exchange.gatherTexts(ok and '+' or '-' .. TH.withoutPlace(tostring(result)), name))
   do
      local who = job.world().size > 1 and ('rank %d: '):format(rank - 1) or ''
      if outcome ~= '+' then TH.raise('%s: %s%s', name, who, outcome:sub(2)) end
   end
   return result
end

---Tensors with fewer elements are broadcast together, as a call would cost more than their copy.
local SMALL = 2 ^ 15

---Starts to give every rank the values that one has in these tensors, which are not tracked.
---@param tensors torch.Tensor[]
---@param root integer
---@param what string names them in an error
---@return torch.distributed.Work[]
function exchange.broadcastAll(tensors, root, what)
   local groups, smallOfType, works = {}, {}, {}
   for _, x in ipairs(tensors) do
      local group = x:nElement() < SMALL and smallOfType[x:type()] or {}
      if #group == 0 then table.insert(groups, group) end
      if x:nElement() < SMALL then smallOfType[x:type()] = group end
      table.insert(group, x)
   end
   for i, group in ipairs(groups) do
      local whole = parts.describe(group[1], { (select(2, parts.counts(group))) })
      works[i] = exchange.start {
         kind = 'BROADCAST',
         description = ('the broadcast of %s from rank %d, as %s'):format(what, root, whole),
         peer = root,
         output = group[2] and group or group[1],
      }
   end
   return works
end

---Waits until the calls write no more, and raises no error of theirs.
---@param works torch.distributed.Work[]
function exchange.settle(works)
   for _, work in ipairs(works) do
      if work.handle then job.world().THD.THD_settle(work.handle) end
   end
end

---@param works torch.distributed.Work[]
function exchange.waitAll(works)
   exchange.settle(works)
   for _, work in ipairs(works) do
      exchange.wait(work)
   end
end

return exchange
