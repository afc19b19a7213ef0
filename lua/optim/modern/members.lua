---Which tensors an optimizer steps, and by which gradients. It asks its modules again at each step,
---and so follows them when they gain, lose or tie parameters.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local engine = require 'torch.autograd.engine'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local ties = require 'torch.autograd.ties'

local raise = TH.raise

local members = {}

---What a group was made of.
---@class optim.Source
---@field items (nn.Module|torch.Tensor)[]
---@field given table<torch.Tensor, true> the tensors that those had then
---@field departed torch.Tensor[] those that they have had and lost, which may be in use elsewhere

---The tensors that any optimizer has been given. One that joins a model later is stepped by that
---model's optimizer only if it is none of these, or it would be stepped twice.
local claimed, claims = setmetatable({}, { __mode = 'k' }), 0

---@param value any
---@return boolean
function members.isModule(value) return type(value) == 'table' and value.parameters ~= nil end

---Appends the modules and the tensors in `parameters` to `items`.
local function flatten(name, parameters, items)
   if torch.isTensor(parameters) or members.isModule(parameters) then
      table.insert(items, parameters)
   elseif type(parameters) == 'table' and (parameters[1] or not next(parameters)) then
      for _, item in ipairs(parameters) do
         flatten(name, item, items)
      end
   else
      raise(
         '%s: expected a module, a tensor or a list, got %s',
         name,
         arguments.describe(parameters)
      )
   end
   return items
end

---The tensors that some items have now. Their gradient fields are put in any `fields`.
local function tensorsOf(name, items, fields)
   local list, first = {}, fields and {}
   for _, item in ipairs(items) do
      if type(item) ~= 'table' then
         list[#list + 1] = item
      else
         local tensors, grads = item:parameters()
         for i = 1, tensors and #tensors or 0 do
            local x = tensors[i]
            x = torch.isTensor(x) and x or flatten(name, x, {})[1]
            list[#list + 1] = x
            if first and grads then
               ties.unite(first[x], grads[i])
               first[x], fields[x] = first[x] or grads[i], grads[i]
            end
         end
      end
   end
   return list
end

---Has conversions change an optimizer's tensors in place, so that they stay its own.
---@param optimizer optim.Optimizer
function members.hold(optimizer)
   for _, views in pairs(optimizer.views) do
      for _, x in ipairs(views) do
         local field = optimizer.gradientFields and optimizer.gradientFields[x]
         gradients.hold(x)
         if torch.isTensor(field) then gradients.hold(field) end
      end
   end
end

---The tensors of each group. Their gradient fields are put in `fields`.
local function listAll(optimizer, fields)
   local lists = {}
   for g, group in ipairs(optimizer.paramGroups) do
      local source, list = optimizer.sources[group], {}
      for _, x in ipairs(source and tensorsOf(optimizer.__typename, source.items, fields) or {}) do
         if source.given[x] or not claimed[x] then list[#list + 1] = x end
      end
      for _, x in ipairs(source and {} or group.params) do
         local views = optimizer.views[x] or { x }
         table.move(views, 1, #views, #list + 1, list)
      end
      lists[g] = list
   end
   return lists
end

---What each optimizer's groups were last made from: the tensors, each followed by its address.
local known = setmetatable({}, { __mode = 'k' })

local function isKnown(optimizer, lists)
   local record, at = known[optimizer], 1
   if not record or record.claims ~= claims then return false end
   for _, list in ipairs(lists) do
      for _, x in ipairs(list) do
         if not rawequal(record[at], x) or record[at + 1] ~= handles.addressOf(x) then
            return false
         end
         at = at + 2
      end
   end
   return record[at] == nil
end

---A tensor that has left its model goes on being stepped, but is in no `params` or state dict.
---@param earlier torch.Tensor[][] the `params` that each group had
local function keepDeparted(optimizer, earlier, views, byRegion)
   for g, group in ipairs(optimizer.paramGroups) do
      local source, departed = optimizer.sources[group], {}
      for _, list in ipairs(source and { source.departed, earlier[g] } or {}) do
         for _, x in ipairs(list) do
            local isFree = (source.given[x] or not claimed[x]) and not byRegion[ties.regionOf(x)]
            if isFree then
               views[x], byRegion[ties.regionOf(x)] = optimizer.views[x] or { x }, {}
               departed[#departed + 1] = x
            end
         end
      end
      if source then source.departed = departed end
   end
end

---Gives each group one tensor for each piece of memory, and lists all that view it in `views`.
local function regroup(optimizer, lists)
   local views, byRegion, record, joined, earlier = {}, {}, { claims = claims }, {}, {}
   for g, group in ipairs(optimizer.paramGroups) do
      local params = {}
      for _, x in ipairs(lists[g]) do
         local region = ties.regionOf(x)
         if not byRegion[region] then
            byRegion[region], params[#params + 1] = {}, x
            views[x], joined[#joined + 1] = byRegion[region], not optimizer.views[x] and x or nil
         end
         table.insert(byRegion[region], x)
         record[#record + 1], record[#record + 2] = x, handles.addressOf(x)
      end
      earlier[g], group.params = group.params, params
   end
   keepDeparted(optimizer, earlier, views, byRegion)
   optimizer.views, known[optimizer] = views, record
   members.hold(optimizer)
   if optimizer._welcome then optimizer:_welcome(joined) end
end

---Brings the groups up to date.
---@param optimizer optim.Optimizer
function members.follow(optimizer)
   local lists = listAll(optimizer, optimizer.gradientFields)
   if not isKnown(optimizer, lists) then regroup(optimizer, lists) end
end

---The tensors that a group steps.
---@param optimizer optim.Optimizer
---@param group optim.ParamGroup
---@return torch.Tensor[]
function members.of(optimizer, group)
   local source, params = optimizer.sources[group], group.params
   if not (source and source.departed[1]) then return params end
   local all = table.move(params, 1, #params, 1, {})
   return table.move(source.departed, 1, #source.departed, #all + 1, all)
end

---Adds a group.
---@param optimizer optim.Optimizer
---@param group optim.ParamGroup its options
---@param parameters optim.Parameters
function members.add(optimizer, group, parameters)
   local name, taken = optimizer.__typename, {}
   for _, earlier in ipairs(optimizer.paramGroups) do
      local source = optimizer.sources[earlier]
      for _, x in ipairs(earlier.params) do
         taken[ties.regionOf(x)] = not source or source.given[x]
      end
   end
   local source = { items = flatten(name, parameters, {}), given = {}, departed = {} }
   for i, x in ipairs(tensorsOf(name, source.items)) do
      if x:requiresGrad() and not TH.C.TH_isLeaf(x) then
         raise('%s: parameter %d was computed from tracked tensors; optimize those', name, i)
      elseif x.sbp == torch.sbp.partialSum then
         raise('%s: parameter %d is a partial sum; make it broadcast or split', name, i)
      elseif taken[ties.regionOf(x)] then
         local number = #optimizer.paramGroups + 1
         raise('%s: parameter %d of group %d is in an earlier group', name, i, number)
      end
      source.given[x] = true
   end
   for x in pairs(source.given) do
      claimed[x] = true
   end
   claims, group.params, optimizer.sources[group] = claims + 1, {}, source
   table.insert(optimizer.paramGroups, group)
   members.follow(optimizer)
end

-- Gradients

local function trackedGradient(x) return x.grad end

local function any(optimizer, test)
   for _, views in pairs(optimizer.views) do
      for _, x in ipairs(views) do
         if test(x) then return true end
      end
   end
   return false
end

local function isTracked(x) return x:requiresGrad() end

local function isShared(x) return TH.C.TH_isGlobal(x) or gradients.observers[x] end

---Whether other ranks step the same model: they share out its state, average its gradients, or hold
---pieces of its parameters.
---@param optimizer optim.Optimizer
---@return boolean
function members.areShared(optimizer)
   return torch.isTypeOf(optimizer, 'optim.ZeroRedundancyOptimizer') or any(optimizer, isShared)
end

local function isLive(x) return not gradients.isFrozen(x) end

---The function that gives a parameter's gradient. Once any parameter has been tracked, one that is
---not is frozen, and its gradient field is no longer looked at.
---@param optimizer optim.Optimizer
---@return fun(x: torch.Tensor): torch.Tensor?
function members.gradientSource(optimizer)
   local fields = optimizer.gradientFields
   if fields and any(optimizer, isTracked) then optimizer.gradientFields = nil end
   if not optimizer.gradientFields then return trackedGradient end
   local isAllFrozen = not any(optimizer, isLive)
   return function(x)
      if fields[x] and gradients.counts(x, fields[x], isAllFrozen) then return fields[x] end
   end
end

-- Compiled code would hold on to the closure, and so to the gradients.
jit.off(members.gradientSource, false)

---For each optimizer, how many backward passes of each kind there had been by its last step.
local autogradPasses, torch7Passes =
   setmetatable({}, { __mode = 'k' }), setmetatable({}, { __mode = 'k' })

---@param optimizer optim.Optimizer
function members.noteStep(optimizer)
   autogradPasses[optimizer], torch7Passes[optimizer] = engine.accumulations, engine.torch7Passes
end

local function checkFields(optimizer, gradientOf)
   local name = optimizer.__typename
   local sawOnlyAutograd = autogradPasses[optimizer] ~= engine.accumulations
      and torch7Passes[optimizer] == engine.torch7Passes
   if not any(optimizer, isLive) and (sawOnlyAutograd or not any(optimizer, gradientOf)) then
      raise(
         '%s: no gradient can reach this step, as all its parameters are frozen; call requireGrad',
         name
      )
   elseif not any(optimizer, gradientOf) then
      raise(
         '%s: no gradient can reach this step; call requireGrad on its tensors, or give it the '
            .. 'module itself, not the results of parameters or getParameters',
         name
      )
   end
   local function isFilled(x) return gradientOf(x) and gradientOf(x):ne(0):any() end
   if sawOnlyAutograd and not any(optimizer, isFilled) then
      raise('%s: backward gave this step no gradient; call requireGrad on the model first', name)
   end
end

---Refuses a step that no gradient can have reached.
---@param optimizer optim.Optimizer
---@param gradientOf fun(x: torch.Tensor): torch.Tensor?
function members.checkReached(optimizer, gradientOf)
   if not any(optimizer, isTracked) then checkFields(optimizer, gradientOf) end
end

return members
