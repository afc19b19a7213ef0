---Activation checkpointing. The function runs on the tape as usual, which shows what it depends on,
---parameters included. Then one node that saves nothing takes the place of all that it recorded.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local calls = require 'torch.autograd.calls'
local engine = require 'torch.autograd.engine'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local rerun = require 'torch.autograd.rerun'
local tree = require 'torch.internal.tree'

---@class torch
local torch = require 'torch.internal.package'

local C = TH.C

local function refuse(problem, ...) TH.raise('backward: checkpoint: ' .. problem, ...) end

-- What shows that a second run would not repeat the first

---The versions of the parameters that a run has used, frozen ones among them.
---@param record torch.autograd.Record
local function versionsOf(sources, record)
   local versions = {}
   for _, source in ipairs(sources) do
      local leaf = gradients.leafOf(source)
      if leaf then versions[leaf] = handles.versionOf(leaf) end
   end
   for module in pairs(record.modules) do
      for _, name in ipairs(module.parameterNames) do
         local x = module[name]
         if torch.isTensor(x) and not (x:requiresGrad() and not C.TH_isLeaf(x)) then
            versions[x] = handles.versionOf(x)
         end
      end
   end
   return versions
end

local function checkVersions(versions)
   for x, version in pairs(versions) do
      if handles.versionOf(x) ~= version then
         refuse('a weight, %s, has changed since the forward pass', arguments.describe(x))
      end
   end
end

---A sum and the norm of each result. They stay on its device until they are compared. On the CPU,
---where that is exact, the sum is of the running totals, and so depends on the order too.
local function fingerprintOf(results)
   local marks = {}
   for i, x in ipairs(results) do
      local values = handles.widened(x:detach())
      local terms = values
      if handles.header(x).device == C.TH_CPU and x:nElement() > 1 then
         terms = torch.cumsum(terms:contiguous():view(-1), 1)
      end
      marks[2 * i - 1] = handles.apply(C.TH_sum, terms, C.TH_ALL_DIMS)
      marks[2 * i] = handles.apply(C.TH_norm, values, 2, C.TH_ALL_DIMS, false)
   end
   return marks
end

---The CPU repeats exactly, with one count of threads. cuDNN's algorithms may not.
local function isSame(first, second, isExact)
   for i = 1, #first, 2 do
      local norm = first[i + 1]:item()
      local exact = isExact and handles.header(first[i]).device == C.TH_CPU
      for k = i, i + 1 do
         local a, b = first[k]:item(), second[k]:item()
         if math.abs(a - b) > (exact and 0 or 1e-3 * math.max(norm, math.abs(a))) then
            return false
         end
      end
   end
   return true
end

local OTHER_RESULTS = 'the function gave other results when it was run again, as something that it '
   .. 'reads has changed; pass that as an argument'

local function differentiate(request, results, sources, start)
   local outputs, seeds, inputs, indices, found = {}, {}, {}, {}, {}
   for i = 1, request.details.count do
      local seed = request:gradient(i)
      if seed then
         outputs[#outputs + 1], seeds[#outputs + 1] = results[i], seed
      end
   end
   for i, source in ipairs(sources) do
      if request:wants(i) then
         inputs[#inputs + 1], indices[#inputs + 1] = source, i
      end
   end
   local options = { createGraph = request.createGraph }
   for k, gradient in pairs(engine.run(outputs, seeds, inputs, options, start)) do
      found[indices[k]] = gradient
   end
   return found
end

local function packed(first, ...) return first, table.pack(...) end

---Calls `f(...)` without keeping its intermediate tensors: backward runs it again to get them. It
---then has the same random draws, modes and buffers, and changes no module. If a weight has changed
---by then, or the results differ, that is an error. Arguments and results may be nested tables, and
---f may use any tracked tensor that it can see, such as a module's parameters.
---@param f function|table anything that can be called
---@param ... any
---@return any ...
local function checkpoint(f, ...)
   if not arguments.isCallable(f) then
      TH.raise('checkpoint: expected a function or a module, got %s', arguments.describe(f))
   end
   if TH.isCapturing() or not engine.isRecording() then return f(...) end
   local saved, start = tree.map(table.pack(...), calls.save), C.TH_tapePosition()
   local record, values = packed(rerun.first('all', rerun.amongModules, f, ...))
   local outputs, places = tree.find(values, calls.isTracked)
   if #outputs == 0 then return unpack(values, 1, values.n) end
   local sources, threads = engine.sources(outputs, start), torch.getnumthreads()
   local versions, fingerprint = versionsOf(sources, record), fingerprintOf(outputs)

   local function again()
      local given = tree.map(saved, calls.restore, 'checkpoint')
      return tree.pick({ rerun.amongModules(f, unpack(given, 1, given.n)) }, places)
   end
   local function derive(request)
      checkVersions(versions)
      local results = engine.recording(true, rerun.second, record, again)
      for i = 1, request.details.count do
         if not (torch.isTensor(results[i]) and results[i]:requiresGrad()) then
            refuse(OTHER_RESULTS)
         end
      end
      if not isSame(fingerprint, fingerprintOf(results), threads == torch.getnumthreads()) then
         refuse(OTHER_RESULTS)
      end
      return differentiate(request, results, sources, start)
   end
   local tracked = calls.record('checkpoint', sources, outputs, derive)
   return unpack(tree.place(values, places, tracked), 1, values.n)
end

-- Compiled code would hold on to the closures, and so to what f can see.
jit.off(checkpoint, false)

return checkpoint
