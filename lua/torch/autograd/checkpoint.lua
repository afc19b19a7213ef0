---Activation checkpointing. The function runs on the tape as usual, which shows what it depends on,
---parameters included. Then one node that saves nothing takes the place of all that it recorded.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local calls = require 'torch.autograd.calls'
local engine = require 'torch.autograd.engine'
local generators = require 'torch.internal.generators'

---@class torch
local torch = require 'torch.internal.package'

local C = TH.C

local checkpoint = {}

---Whether a function is running for the second time. State such as running statistics is then left
---as it is.
checkpoint.replaying = false

---Calls f again, from the generator's state of the first time.
local function replay(f, saved, randomState)
   local given = calls.map(saved, calls.restore, 'checkpoint')
   local present, outer = generators.state(), checkpoint.replaying
   generators.restore(randomState)
   checkpoint.replaying = true
   local values = table.pack(pcall(engine.recording, true, f, unpack(given, 1, given.n)))
   checkpoint.replaying = outer
   generators.restore(present)
   if not values[1] then error(values[2], 0) end
   return { unpack(values, 2, values.n) }
end

local function differentiate(request, results, sources, start)
   local outputs, seeds, inputs, indices, gradients = {}, {}, {}, {}, {}
   for i = 1, request.details.count do
      if not (torch.isTensor(results[i]) and results[i]:requiresGrad()) then
         TH.raise('backward: checkpoint: the function gave other results when it was run again')
      end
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
      gradients[indices[k]] = gradient
   end
   return gradients
end

---Calls `f(...)` without keeping its intermediate tensors: backward runs it again to get them. It
---then draws the same random numbers, and leaves running statistics alone. Arguments and results
---may be nested tables, and f may use any tracked tensor that it can see, such as a module's
---parameters.
---@param f function|table anything that can be called
---@param ... any
---@return any ...
function checkpoint.call(f, ...)
   if type(f) ~= 'function' and not (type(f) == 'table' and (getmetatable(f) or {}).__call) then
      TH.raise('checkpoint: expected a function or a module, got %s', arguments.describe(f))
   end
   if TH.capture or not engine.isRecording() then return f(...) end
   local saved, randomState = calls.map(table.pack(...), calls.save), generators.state()
   local start = C.TH_tapePosition()
   local values = table.pack(f(...))
   local outputs, places = calls.find(values, calls.isTracked)
   if #outputs == 0 then return unpack(values, 1, values.n) end
   local sources = engine.sources(outputs, start)
   local tracked = calls.record(
      'checkpoint',
      sources,
      outputs,
      function(request)
         return differentiate(
            request,
            calls.pick(replay(f, saved, randomState), places),
            sources,
            start
         )
      end
   )
   return unpack(calls.place(values, places, tracked), 1, values.n)
end

return checkpoint
