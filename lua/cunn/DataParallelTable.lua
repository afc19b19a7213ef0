local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local devices = require 'cutorch.internal.devices'
local handles = require 'torch.internal.handles'
local passes = require 'nn.protocol.passes'
local placement = require 'nn.distributed.placement'
local regionOf = require 'torch.tensor.region'
local standIns = require 'torch.io.standIns'
local tree = require 'torch.internal.tree'

local C, scope, NAME = TH.C, TH.scope, 'nn.DataParallelTable'

---Splits each batch among copies of a module on several devices, and joins their results on the
---first. The module that was added holds the parameters, the running statistics and the total
---gradient. The copies take its values before each forward pass.
---@class nn.DataParallelTable: nn.Container
---@field gpuAssignments integer[] the devices
---@field deserializeNGPUs? integer set it on the class to load onto the first so many devices
local DataParallelTable, parent = torch.class('nn.DataParallelTable', 'nn.Container')

DataParallelTable.__version = 3

---The copies of each, from index 2. They are made when needed, and are not saved.
local replicas = setmetatable({}, { __mode = 'k' })

---The inputs of each one's last forward pass, a part for each device that got any.
local inputs = setmetatable({}, { __mode = 'k' })

---@param dimension integer that of the batch
function DataParallelTable:__init(dimension)
   parent.__init(self)
   self.dimension, self.gpuAssignments = arguments.integer(dimension, NAME), {}
end

local function place(self, cache)
   local name = self.modules[1]:type()
   if not placement.isCuda(name) then return end
   placement.module(self.modules[1], self.gpuAssignments[1], name, cache)
end

---Gives the module and its devices, at once or one device at a time. Only the first module is kept.
---@param module nn.Module
---@param gpus integer|integer[]
---@return nn.DataParallelTable self
function DataParallelTable:add(module, gpus)
   local list = type(gpus) == 'table' and gpus or { gpus }
   if #list == 0 then TH.raise('%s: add needs a device or a list of them', NAME) end
   for _, device in ipairs(list) do
      devices.check(device, NAME)
   end
   if not self.modules[1] then parent.add(self, module) end
   table.move(list, 1, #list, #self.gpuAssignments + 1, self.gpuAssignments)
   replicas[self] = nil
   place(self)
   return self
end

---Does nothing: one thread queues the work of all the devices.
---@return nn.DataParallelTable self
function DataParallelTable:threads() return self end

---A copy's parameters follow from the module's, so they are no leaves.
local function untrackedCopy(module)
   return torch.deserializeFromStorage(torch.serializeToStorage(module))
end

---Drops the copies if the module's parts are no longer those that they were made of.
local function checkReplicas(self)
   local known, present = replicas[self] and replicas[self].modules, self.modules[1]:listModules()
   for i = 1, known and math.max(#known, #present) or 0 do
      if not rawequal(known[i], present[i]) then replicas[self] = nil end
   end
end

local function replica(self, i)
   if i == 1 then return self.modules[1] end
   replicas[self] = replicas[self] or { modules = self.modules[1]:listModules() }
   if not replicas[self][i] then
      replicas[self][i] = devices.with(self.gpuAssignments[i], untrackedCopy, self.modules[1])
      replicas[self][i]:zeroGradParameters()
   end
   return replicas[self][i]
end

---For `TH.call`. Autograd follows the copy, and so brings the replica's gradient back by itself.
local function mirror(parameter, source, device)
   local recording = C.TH_setRecording(scope, false)
   C.TH_setStorage(scope, parameter, nil, 0, arguments.sizes(NAME), nil)
   C.TH_setRecording(scope, recording)
   local copy = C.TH_toDevice(scope, source, device)
   if copy ~= nil then C.TH_set(scope, parameter, copy) end
end

local function synchronize(self, i)
   local first, other = self.modules[1], replica(self, i)
   local sources, parts = first:parameters(), other:listModules()
   for k, parameter in ipairs(other:parameters() or {}) do
      TH.call(mirror, parameter, assert(sources)[k], self.gpuAssignments[i])
   end
   for k, part in ipairs(first:listModules()) do
      parts[k].train, parts[k].forwardHooks = part.train, part.forwardHooks
      for _, name in ipairs(part.bufferNames or {}) do
         if torch.isTensor(part[name]) then parts[k][name]:copy(part[name]) end
      end
   end
end

---Gives the copies the module's parameters and running statistics, as each forward pass does.
function DataParallelTable:syncParameters()
   for i = 2, #self.gpuAssignments do
      synchronize(self, i)
   end
end

---The part of each tensor that belongs to device i of `count`. Earlier parts are the larger.
local function share(self, value, i, count)
   return tree.map(value, function(x)
      if x:nElement() == 0 then return x end
      local size = x:size(self.dimension)
      local from, to = math.ceil((i - 1) * size / count), math.ceil(i * size / count)
      local part = x:narrow(self.dimension, from + 1, to - from)
      return handles.toDevice(part, self.gpuAssignments[i]):contiguous()
   end)
end

---Joins values of one structure on the first device.
local function join(self, parts)
   local first = parts[1]
   if torch.isTensor(first) then
      return torch.cat(placement.value(parts, self.gpuAssignments[1]), self.dimension)
   elseif type(first) ~= 'table' then
      return first
   end
   local joined = {}
   for key in pairs(first) do
      local items = {}
      for i, part in ipairs(parts) do
         items[i] = part[key]
      end
      joined[key] = join(self, items)
   end
   return joined
end

local function callOn(self, i, method, ...)
   local device, module = self.gpuAssignments[i], replica(self, i)
   return devices.with(device, self.rethrowErrors, self, module, i, method, ...)
end

local function countParts(self, input)
   if not self.modules[1] then TH.raise('%s: no module has been added', NAME) end
   if not placement.isCuda(self.modules[1]:type()) then
      TH.raise('%s: the module is on the CPU; call cuda first', NAME)
   end
   local count = #self.gpuAssignments
   tree.map(input, function(x)
      if x:nElement() > 0 then count = math.min(count, x:size(self.dimension)) end
   end)
   return count
end

function DataParallelTable:updateOutput(input)
   local count, parts, outputs = countParts(self, input), {}, {}
   checkReplicas(self)
   -- All copies come first, as one queued behind the first device's pass would wait for it.
   for i = 1, count do
      if i > 1 then synchronize(self, i) end
      parts[i] = share(self, input, i, count)
   end
   for i = 1, count do
      outputs[i] = callOn(self, i, 'updateOutput', parts[i])
   end
   local output = passes.publish(self, join(self, outputs))
   inputs[self] = rawequal(output, self.output) and parts or nil
   return output
end

---Calls a method of the backward pass on each device, and returns the list of its results.
local function passBack(self, method, gradOutput, scale)
   passes.checkKept(self)
   local parts = inputs[self] or TH.raise('%s: backward needs a forward pass first', NAME)
   local gradOutputs, results = {}, {}
   for i = 1, #parts do
      gradOutputs[i] = share(self, gradOutput, i, #parts)
   end
   for i = 1, #parts do
      results[i] = callOn(self, i, method, parts[i], gradOutputs[i], scale)
   end
   return results
end

---Moves the gradients of the copies into the module's. Those that share memory count once.
local function gatherGradients(self)
   local _, totals = self.modules[1]:parameters()
   for i = 2, #inputs[self] do
      local seen, _, gradients = {}, replica(self, i):parameters()
      for k, total in pairs(totals or {}) do
         local gradient, region = assert(gradients)[k], regionOf(total)
         if not seen[region] then total:add(handles.beside(gradient, total)) end
         seen[region] = true
      end
      replica(self, i):zeroGradParameters()
   end
end

function DataParallelTable:updateGradInput(_, gradOutput)
   local gradInputs = passBack(self, 'updateGradInput', gradOutput)
   self.gradInput = self.gradInput and join(self, gradInputs)
   return self.gradInput
end

function DataParallelTable:accGradParameters(_, gradOutput, scale)
   passBack(self, 'accGradParameters', gradOutput, scale)
   gatherGradients(self)
end

function DataParallelTable:backward(_, gradOutput, scale)
   local gradInputs = passBack(self, 'backward', gradOutput, scale)
   gatherGradients(self)
   self.gradInput = self.gradInput and join(self, gradInputs)
   return self.gradInput
end

DataParallelTable.accUpdateGradParameters = nn.Module.sharedAccUpdateGradParameters

function DataParallelTable:getParameters()
   return cutorch.withDevice(self.gpuAssignments[1], parent.getParameters, self)
end

-- These may change the module in any way, so the copies are made afresh.
for _, method in ipairs { 'apply', 'replace', 'clearState', 'share' } do
   DataParallelTable[method] = function(self, ...)
      replicas[self], inputs[self] = nil, nil
      return parent[method](self, ...)
   end
end

function DataParallelTable:type(name, cache)
   if not name then return self.modules[1] and self.modules[1]:type() or self._type end
   replicas[self], inputs[self] = nil, nil
   return cutorch.withDevice(self.gpuAssignments[1], parent.type, self, name, cache)
end

---Writes the devices, and then the fields.
---@param file torch.File
function DataParallelTable:write(file)
   file:writeObject(self.gpuAssignments)
   parent.write(self, file)
end

local function devicesToLoadOn(saved)
   local wanted, present = DataParallelTable.deserializeNGPUs, {}
   if wanted then return torch.LongTensor():range(1, devices.check(wanted, NAME)):totable() end
   for _, device in ipairs(saved) do
      if device <= devices.count then table.insert(present, device) end
   end
   return #present == 0 and #saved > 0 and { 1 } or present
end

---Reads the module onto the first of its devices. Those that this machine lacks are left out.
---@param file torch.File
---@param version integer
function DataParallelTable:read(file, version)
   local gpus = version >= 2 and devicesToLoadOn(file:readObject())
   cutorch.withDevice(gpus and gpus[1] or cutorch.getDevice(), parent.read, self, file)
   self.gpuAssignments = gpus or devicesToLoadOn(self.gpuAssignments)
   self.modules, self.impl, self.flattenedParams = { self.modules[1] }, nil, nil
   if not self.modules[1] then return end
   standIns.setAside(parent.listModules(self), function() place(self) end)
end

function DataParallelTable:__tostring__()
   return ('DataParallelTable: %d x %s'):format(#self.gpuAssignments, self.modules[1])
end
