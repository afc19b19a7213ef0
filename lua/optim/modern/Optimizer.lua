local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local fused = require 'optim.internal.fused'
local gradients = require 'torch.internal.gradients'
local members = require 'optim.modern.members'
local options = require 'torch.internal.options'
local rates = require 'optim.modern.rates'
local sparse = require 'torch.autograd.sparse'
local ties = require 'torch.autograd.ties'

local raise, describe, isModule = TH.raise, arguments.describe, members.isModule

---A module, a tensor, or a list of those.
---@alias optim.Parameters nn.Module|torch.Tensor|(nn.Module|torch.Tensor)[]

---Parameters with options of their own, which may be changed between steps.
---@class optim.ParamGroup
---@field params any given as `optim.Parameters`, and kept as a list of tensors
---@field lr? number
---@field name? string
---@field [string] any

---What the optimizer classes share. Each is made with `(parameters, options)`.
---
---A step uses each parameter's `grad`, and skips those that have none yet. If no parameter is
---tracked, it uses the gradient fields that a module's `backward` fills. A step that no gradient
---can reach is an error. It follows a module through changes of type, of tracking and of parts.
---@class optim.Optimizer
---@field paramGroups optim.ParamGroup[]
---@field defaults table the options of a group that does not give its own
---@field state table<torch.Tensor, table> for each parameter, its count `step` and its averages,
---which are floats if it has 16 bits
---@field rateRecords? table<optim.ParamGroup, optim.RateRecord>
---@field [string] any
---@field package _known table<string, table> the class's options
---@field package _checkGroup? fun(self: optim.Optimizer, group: table) refuses options that clash
---@field package _update function the class's step, given a group, x, its gradient and its state
local Optimizer = torch.class('optim.Optimizer', nil, {})

local function isGroup(value)
   if type(value) ~= 'table' or isModule(value) then return false end
   return value.params ~= nil
end

local function areGradientsOf(parameters, value)
   return type(parameters) == 'table' and type(value) == 'table' and torch.isTensor(value[1])
end

---@param parameters optim.Parameters|optim.ParamGroup[]
---@param given? table the options
function Optimizer:__init(parameters, given)
   local fields = {}
   -- `optim.SGD(module:parameters())` passes the gradients where the options would be.
   if areGradientsOf(parameters, given) then
      for i, x in ipairs(parameters) do
         local field = (given --[[@as table]])[i]
         ties.unite(fields[x], field)
         fields[x] = field
      end
      given = nil
   end
   self.defaults = options.resolve(torch.type(self), self._known, given)
   self.paramGroups, self.state = {}, {}
   self.views, self.sources, self.gradientFields = {}, {}, fields
   members.noteStep(self)
   local grouped = type(parameters) == 'table'
      and not isModule(parameters)
      and isGroup(parameters[1])
   for _, group in ipairs(grouped and parameters or { { params = parameters or {} } }) do
      self:addParamGroup(group)
   end
   if not next(self.views) then
      raise('%s: there are no parameters to optimize', torch.type(self))
   end
end

---Reads an optimizer that `torch.save` wrote whole.
---@private
function Optimizer:__read(file)
   for key, value in pairs(file:readObject()) do
      self[key] = value
   end
   self.sources = self.sources or {}
   members.noteStep(self)
   members.hold(self)
end

---A group's options, checked and completed.
local function resolveGroup(self, group)
   if not isGroup(group) then
      raise('%s: a group must be a table with params, not %s', torch.type(self), describe(group))
   end
   local given = {}
   for key, value in pairs(group) do
      if key ~= 'params' then given[key] = value end
   end
   local resolved = options.resolve(torch.type(self), self._known, given, self.defaults)
   if self._checkGroup then self:_checkGroup(resolved) end
   return resolved
end

---Adds parameters. Those that share their memory are stepped once, by their total gradient.
---@param group optim.ParamGroup
function Optimizer:addParamGroup(group)
   local resolved = resolveGroup(self, group)
   members.add(self, resolved, group.params)
end

---All the tensors that it steps now, with those that it steps as one.
---@return torch.Tensor[]
function Optimizer:listTensors()
   members.follow(self)
   local list = {}
   for _, group in ipairs(self.paramGroups) do
      for _, x in ipairs(members.of(self, group)) do
         local views = self.views[x] or { x }
         table.move(views, 1, #views, #list + 1, list)
      end
   end
   return list
end

---Sets the gradients to zero. They stay the same tensors.
function Optimizer:zeroGrad()
   members.follow(self)
   local gradientOf = members.gradientSource(self)
   for _, views in pairs(self.views) do
      for _, x in ipairs(views) do
         local gradient = gradientOf(x)
         if gradient then sparse.zero(gradient) end
         gradients.clearOld(x)
      end
   end
end

---A parameter's state, for the type and the device that the parameter has now.
local function stateOf(self, x)
   local state = self.state[x] or { step = 0 } ---@type table<string, any>
   for key, value in pairs(state) do
      if key ~= 'step' and torch.isTensor(value) then state[key] = fused.asState(value, x) end
   end
   return state
end

local function updateAll(self)
   members.follow(self)
   local gradientOf = members.gradientSource(self)
   members.checkReached(self, gradientOf)
   members.noteStep(self)
   for _, group in ipairs(self.paramGroups) do
      options.check(torch.type(self), 'lr', options.finite, group.lr)
      for _, x in ipairs(members.of(self, group)) do
         local views = self.views[x]
         local gradient = views and views[2] and ties.totalGradient(views, gradientOf)
            or gradientOf(x)
         if gradient then
            local state = stateOf(self, x)
            self:_update(group, x, gradient, state)
            self.state[x], state.step = state, state.step + 1
         end
      end
   end
end

---Updates every parameter that has a gradient, in one pass over each.
---@param closure? fun(): any is called first, to compute the gradients
---@return any loss what the closure returned
function Optimizer:step(closure)
   if closure ~= nil and type(closure) ~= 'function' then
      raise('step: expected a function or nothing, got %s', describe(closure))
   end
   local loss = closure and closure()
   fused.together(updateAll, self)
   return loss
end

---A copy of the options and the state, fit for `torch.save`. Parameters appear as their positions,
---counted through all the groups.
---@return { version: integer, paramGroups: table[], state: table<integer, table>, rates: table[] }
function Optimizer:stateDict()
   members.follow(self)
   local dict = { version = rates.VERSION, paramGroups = {}, state = {}, rates = rates.save(self) }
   local position = 0
   for i, group in ipairs(self.paramGroups) do
      local saved = { params = {} }
      for key, value in pairs(group) do
         if key ~= 'params' then saved[key] = options.copy(value) end
      end
      for j, x in ipairs(group.params) do
         position = position + 1
         saved.params[j] = position
         dict.state[position] = self.state[x] and options.copy(stateOf(self, x))
      end
      dict.paramGroups[i] = saved
   end
   return dict
end

---A copy of a saved state in the type and the layout of x's state.
local function restoreState(saved, x, position)
   if type(saved) ~= 'table' or not options.count.accepts(saved.step) then
      raise('loadStateDict: the state of parameter %s has no count of steps', position)
   end
   local state = { step = saved.step }
   for key, value in pairs(saved) do
      if key ~= 'step' and not arguments.tensor(value, 'loadStateDict'):isSameSizeAs(x) then
         local sizes, own = value:size():totable(), x:size():totable()
         raise(
            'loadStateDict: parameter %s is %s, but its %s is %s',
            position,
            table.concat(own, 'x'),
            key,
            table.concat(sizes, 'x')
         )
      end
      state[key] = state[key] or fused.newState(x):copy(value)
   end
   return state
end

---Takes over the options and the state that `stateDict` gave. On an error nothing changes.
---@param dict { paramGroups: table[], state: table<integer, table> }
function Optimizer:loadStateDict(dict)
   if type(dict) ~= 'table' or type(dict.paramGroups) ~= 'table' or type(dict.state) ~= 'table' then
      raise('loadStateDict: expected a table with paramGroups and state, got %s', describe(dict))
   end
   members.follow(self)
   if #dict.paramGroups ~= #self.paramGroups then
      raise('loadStateDict: got %d groups for %d', #dict.paramGroups, #self.paramGroups)
   end
   local groups, state, savedRates = {}, {}, rates.inState(dict) or {}
   for i, group in ipairs(self.paramGroups) do
      groups[i] = resolveGroup(self, dict.paramGroups[i])
      local positions = options.check(
         'loadStateDict',
         'params',
         options.listOf(options.count),
         dict.paramGroups[i].params
      )
      if #positions ~= #group.params then
         raise(
            'loadStateDict: got %d parameters for the %d of group %d',
            #positions,
            #group.params,
            i
         )
      end
      for j, x in ipairs(group.params) do
         state[x] = dict.state[positions[j]]
            and restoreState(dict.state[positions[j]], x, positions[j])
      end
   end
   -- The groups are filled in place, as a program may hold on to them.
   for i, group in ipairs(self.paramGroups) do
      -- The program may have edited the saved group, so its rates are the ones that count.
      local saved = rates.plain(groups[i].lr, groups[i].initialLr)
      if savedRates[i] then
         saved.scheduledLr, saved.decay = savedRates[i].scheduledLr, savedRates[i].decay
      end
      rates.restore(self, group, saved)
      for key in pairs(self._known) do
         group[key] = groups[i][key]
      end
   end
   self.state = state
end

return Optimizer
