---A module's parameters and buffers under PyTorch's names, so that checkpoints go both ways.
local TH = require 'torch.internal.TH'
local account = require 'nn.protocol.state'
local arguments = require 'torch.internal.arguments'
local option = require 'torch.internal.options'
local ties = require 'torch.autograd.ties'
local tree = require 'torch.internal.tree'

---@class nn.Module
local Module = nn.Module

---The fields that hold state other than parameters.
---@type string[]
Module.bufferNames = { 'running_mean', 'running_var' }

---Sets a field to a tensor that is part of the module's state, but is not trained.
---@param name string
---@param value torch.Tensor
function Module:addBuffer(name, value)
   self[name] = arguments.tensor(value, 'addBuffer')
   for _, known in ipairs(self.bufferNames) do
      if known == name then return end
   end
   self.bufferNames = { name, unpack(self.bufferNames) }
end

---Views of all the parameters and buffers, under keys such as 'layer1.0.bn1.running_mean'. The
---modules in an nn.Block go by their names, and those in other containers count from 0.
---@return table<string, torch.Tensor>
function Module:stateDict()
   local dict = {}
   for _, entry in ipairs(account.entries(self)) do
      dict[entry.name] = entry.tensor:detach()
   end
   return dict
end

---The parameters by their names in `stateDict`. One that is used in several places has the first of
---its names. `for name, parameter in module:namedParameters() do` goes through them in the order of
---`parameters`.
---```lua
---local net = nn.Sequential(nn.Linear(4, 2), nn.Tanh())
---print(net:namedParameters()['0.bias']:size()) --> {2}
---```
---@return table<string, torch.Tensor>
function Module:namedParameters()
   local nameOf, named, following, last = {}, {}, {}, ''
   for _, entry in ipairs(account.entries(self)) do
      local region = ties.regionOf(entry.tensor)
      nameOf[region] = nameOf[region] or entry.name
   end
   for position, x in ipairs(self:parameters() or {}) do
      local name = nameOf[ties.regionOf(x)] or ('parameters.%d'):format(position - 1)
      if not named[name] then
         named[name], following[last], last = x, name, name
      end
   end
   local function after(_, _, name)
      name = following[name or '']
      return name, named[name]
   end
   return setmetatable(named, { __call = after })
end

---@class nn.GlobalOptions
---@field sbp torch.Sbp|torch.Sbp[]|table<string, any>|function
---@field mesh? torch.distributed.DeviceMesh by default all the ranks in a line

---Makes the parameters and buffers global, in place and with the first rank's values. Gradients
---start as zeros. Every rank calls it. What `sbp` does not name is broadcast, and it may be:
---
---- a layout, or a list with one for each dimension of the mesh, for all the parameters that have
---  the dimension that it splits;
---- a table of those by the names of `stateDict`, in which `*` stands for any text;
---- a function that gives those, or nil, for a name and its tensor.
---```lua
---local split = torch.sbp.split
---local net = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
---net:toGlobal { sbp = { ['0.*'] = split(1), ['2.weight'] = split(2) } }
---print(tostring(net:forward(torch.ones(3, 4)).sbp)) --> partialSum
---```
---@param options nn.GlobalOptions
---@return nn.Module self
function Module:toGlobal(options)
   require('nn.distributed.sharding').toGlobal(self, options)
   return self
end

---The keys of `state` that `other` lacks, in order. PyTorch's count of batches has no use here.
local function keysBeyond(state, other)
   local keys = {}
   for key in pairs(state) do
      if other[key] == nil and not tostring(key):find('num_batches_tracked$') then
         table.insert(keys, tostring(key))
      end
   end
   table.sort(keys)
   return keys
end

---A scalar comes back from a file as a vector of one.
local function fits(value, own)
   return torch.isTensor(value)
      and (own:dim() == 0 and value:nElement() == own:nElement() or value:isSameSizeAs(own))
end

local function misfits(state, own)
   local found = {}
   for key, tensor in pairs(own) do
      if state[key] ~= nil and not fits(state[key], tensor) then
         local given, wanted = tree.describe(state[key]), tree.describe(tensor)
         table.insert(found, ('%s (got %s for %s)'):format(key, given, wanted))
      end
   end
   table.sort(found)
   return found
end

local MOST_SHOWN = 8

local function complain(problems, kind, list)
   if #list == 0 then return end
   local shown = table.concat(list, ', ', 1, math.min(#list, MOST_SHOWN))
   local rest = #list > MOST_SHOWN and (' and %d more'):format(#list - MOST_SHOWN) or ''
   table.insert(problems, kind .. ' ' .. shown .. rest)
end

local LOAD_OPTIONS = { strict = true }

---Copies the tensors of a table like that of `stateDict` into the module, converting their types.
---A tied weight needs only one of its keys, and of several the last module's counts. After an error
---nothing has changed.
---@param state table<string, torch.Tensor>
---@param options? { strict?: boolean } with `strict = false`, keys may be missing or unexpected
---@return { missingKeys: string[], unexpectedKeys: string[] }
function Module:loadStateDict(state, options)
   local strict = option.known(options, LOAD_OPTIONS, 'loadStateDict').strict ~= false
   if torch.type(state) ~= 'table' then
      TH.raise('loadStateDict: expected a table of tensors, got %s', arguments.describe(state))
   end
   local entries, own, needed, given, problems = account.entries(self), {}, {}, {}, {}
   for _, entry in ipairs(entries) do
      own[entry.name] = entry.tensor:detach()
      if state[entry.name] ~= nil then given[ties.regionOf(entry.tensor)] = true end
   end
   for _, entry in ipairs(entries) do
      if not given[ties.regionOf(entry.tensor)] then needed[entry.name] = true end
   end
   local missing, unexpected = keysBeyond(needed, state), keysBeyond(state, own)
   if strict then
      complain(problems, 'missing', missing)
      complain(problems, 'unexpected', unexpected)
   end
   complain(problems, 'misshapen', misfits(state, own))
   if #problems > 0 then TH.raise('loadStateDict: %s', table.concat(problems, '; ')) end
   for _, entry in ipairs(entries) do
      if state[entry.name] then own[entry.name]:copy(state[entry.name]:detach()) end
   end
   return { missingKeys = missing, unexpectedKeys = unexpected }
end
