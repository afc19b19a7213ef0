local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local exchange = require 'torch.distributed.internal.exchange'
local fused = require 'optim.internal.fused'
local job = require 'torch.distributed.internal.job'
local members = require 'optim.modern.members'

---An optimizer whose state is shared out among the ranks. Each rank steps its own parameters, about
---an equal part of the elements, and sends them to the others. It needs the same gradients on every
---rank, as `nn.DistributedDataParallel` leaves them. `step` and `stateDict` are collective.
---```lua
---local optimizer = optim.ZeroRedundancyOptimizer(nn.Linear(4, 1), optim.Adam, { lr = 0.01 })
---print(optimizer.paramGroups[1].lr) --> 0.01
---```
---@class optim.ZeroRedundancyOptimizer: optim.Optimizer
---@field package rule table the class whose steps it takes
---@field package owners table<torch.Tensor, integer> the rank that steps each parameter
---@field package loads integer[] how many elements each rank has, from 1
local Zero, parent = torch.class('optim.ZeroRedundancyOptimizer', 'optim.Optimizer')

---@param parameters optim.Parameters|optim.ParamGroup[]
---@param class table such as `optim.Adam`
---@param given? table the options of that class
function Zero:__init(parameters, class, given)
   if type(class) ~= 'table' or not (class._known and class._update) then
      local message = '%s: expected a class such as optim.Adam, got %s'
      TH.raise(message, torch.type(self), arguments.describe(class))
   end
   self.rule, self._known, self._checkGroup = class, class._known, class._checkGroup
   self.owners, self.loads = {}, torch.zeros(job.world().size):totable()
   parent.__init(self, parameters, given)
end

---Gives each parameter, from the largest down, to the rank that has least.
---@private
function Zero:_welcome(parameters)
   local order = {}
   for i, x in ipairs(parameters) do
      if x.mesh then TH.raise('%s: global tensors take a plain optimizer', torch.type(self)) end
      order[i] = i
   end
   table.sort(order, function(a, b)
      local difference = parameters[a]:nElement() - parameters[b]:nElement()
      return difference > 0 or difference == 0 and a < b
   end)
   for _, i in ipairs(order) do
      local least = 1
      for rank, load in ipairs(self.loads) do
         if load < self.loads[least] then least = rank end
      end
      self.owners[parameters[i]] = least - 1
      self.loads[least] = self.loads[least] + parameters[i]:nElement()
   end
end

local function isOwn(self, x) return self.owners[x] == job.world().rank end

function Zero:_update(group, x, gradient, state)
   if isOwn(self, x) then self.rule._update(self, group, x, gradient, state) end
end

---The parameters by their positions in `stateDict`, or with `isAll` all that are stepped.
local function listed(self, isAll)
   local list = {}
   for _, group in ipairs(self.paramGroups) do
      local params = isAll and members.of(self, group) or group.params
      table.move(params, 1, #params, #list + 1, list)
   end
   return list
end

---Sends `tensorsOf(x, position)` from the owner of each parameter to the other ranks.
local function share(self, parameters, what, tensorsOf)
   local lists, works = {}, {}
   for position, x in ipairs(parameters) do
      local owner, tensors = self.owners[x], tensorsOf(x, position)
      lists[owner] = table.move(tensors, 1, #tensors, #(lists[owner] or {}) + 1, lists[owner] or {})
   end
   for rank = 0, job.world().size - 1 do
      works[rank + 1] = exchange.broadcastAll(lists[rank] or {}, rank, what)
   end
   for _, started in ipairs(works) do
      exchange.waitAll(started)
   end
end

---@param closure? fun(): any
---@return any loss
function Zero:step(closure)
   local loss = parent.step(self, closure)
   share(
      self,
      listed(self, true),
      'stepped parameters',
      function(x) return { self.state[x] and x:detach() } end
   )
   return loss
end

local function tensorNames(state)
   local names = {}
   for name in pairs(state or {}) do
      if name ~= 'step' then table.insert(names, name) end
   end
   table.sort(names)
   return names
end

---The whole state, on every rank and as the plain class would give it. So it can be loaded on any
---number of ranks, with or without sharing.
---@return { paramGroups: table[], state: table<integer, table> }
function Zero:stateDict()
   local dict, own = parent.stateDict(self), {}
   for position in ipairs(listed(self)) do
      own[position] = tensorNames(dict.state[position])
   end
   local names = exchange.gatherTexts(torch.serialize(own), "the optimizer's stateDict")
   for rank, text in ipairs(names) do
      names[rank] = torch.deserialize(text)
   end
   share(self, listed(self), "the optimizer's state", function(x, position)
      local state, tensors = dict.state[position], {}
      for i, name in ipairs(names[self.owners[x] + 1][position]) do
         state[name] = state[name] or fused.newState(x)
         tensors[i] = state[name]
      end
      return tensors
   end)
   return dict
end

---@param dict { paramGroups: table[], state: table<integer, table> }
function Zero:loadStateDict(dict)
   parent.loadStateDict(self, dict)
   for x, state in pairs(self.state) do
      if not isOwn(self, x) then self.state[x] = { step = state.step } end
   end
end
