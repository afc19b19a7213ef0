---A module's parameters and buffers under PyTorch's names, so that checkpoints go both ways.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local nest = require 'nn.internal.nest'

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

local function collect(module, prefix, state)
   for _, names in ipairs { module.parameterNames, module.bufferNames } do
      for _, name in ipairs(names) do
         if torch.isTensor(module[name]) then state[prefix .. name] = module[name]:detach() end
      end
   end
   for i, child in ipairs(module.modules or {}) do
      collect(
         child,
         prefix .. (module.moduleNames and module.moduleNames[i] or i - 1) .. '.',
         state
      )
   end
   return state
end

---Views of all the parameters and buffers, under keys such as 'layer1.0.bn1.running_mean'. The
---modules in an nn.Block go by their names, and those in other containers count from 0.
---@return table<string, torch.Tensor>
function Module:stateDict() return collect(self, '', {}) end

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
         local given, wanted = nest.describe(state[key]), nest.describe(tensor)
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
---After an error nothing has changed.
---@param state table<string, torch.Tensor>
---@param options? { strict?: boolean } with `strict = false`, keys may be missing or unexpected
---@return { missingKeys: string[], unexpectedKeys: string[] }
function Module:loadStateDict(state, options)
   local strict = arguments.options(options, LOAD_OPTIONS, 'loadStateDict').strict ~= false
   if torch.type(state) ~= 'table' then
      TH.raise('loadStateDict: expected a table of tensors, got %s', arguments.describe(state))
   end
   local own, problems = self:stateDict(), {}
   local missing, unexpected = keysBeyond(own, state), keysBeyond(state, own)
   if strict then
      complain(problems, 'missing', missing)
      complain(problems, 'unexpected', unexpected)
   end
   complain(problems, 'misshapen', misfits(state, own))
   if #problems > 0 then TH.raise('loadStateDict: %s', table.concat(problems, '; ')) end
   for key, tensor in pairs(own) do
      if state[key] then tensor:copy(state[key]:detach()) end
   end
   return { missingKeys = missing, unexpectedKeys = unexpected }
end
