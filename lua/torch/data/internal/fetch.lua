---Makes one batch, in whichever thread it is called.
local Collator = require 'torch.data.internal.Collator'
local TH = require 'torch.internal.TH'
local memory = require 'torch.data.internal.memory'
local seeds = require 'torch.data.internal.seeds'

---What a thread needs to make any batch of a loader.
---@class torch.internal.Source
---@field dataset torch.Dataset
---@field collateFn? function
---@field workerInitFn? function
---@field pinMemory boolean
---@field skips boolean whether to go on after a bad sample

---@class torch.internal.BatchRequest
---@field seed integer
---@field epoch integer
---@field offset integer how many samples of the epoch come before
---@field indices integer[]

---A list of the values of a batch.
---@class torch.internal.Batch
---@field n integer how many there are
---@field indices? integer[] of its samples
---@field numbers? torch.internal.NumberColumn[]

---Gathers samples for a program's own `collateFn`, in place of a Collator.
local function newGatherer(collateFn, pins)
   local gatherer, samples = { count = 0 }, {}
   function gatherer:add(sample)
      self.count = self.count + 1
      samples[self.count] = sample.n > 1 and { unpack(sample, 1, sample.n) } or sample[1]
   end
   function gatherer:finish()
      local values = table.pack(collateFn(samples))
      if values[1] == nil then error('DataLoader: collateFn returned nothing', 0) end
      return pins and memory.pin(values) or values
   end
   return gatherer
end

---@param source torch.internal.Source
local function newCollator(source, capacity)
   local pins = source.pinMemory and memory.canPin()
   if source.collateFn then return newGatherer(source.collateFn, pins) end
   return Collator.new(capacity, pins and memory.pinned or memory.ordinary)
end

local function read(dataset, index, collator)
   local sample
   if dataset.getInto and collator.nextRows and collator.count > 0 then
      sample = table.pack(dataset:getInto(index, collator:nextRows()))
   else
      sample = table.pack(dataset:get(index))
   end
   if sample[1] == nil then error(sample[2] or 'the dataset returned nothing', 0) end
   return sample
end

local function blame(dataset, index, problem)
   local name = dataset.nameOf and dataset:nameOf(index)
   local sample = name and ('sample %d (%s)'):format(index, name) or ('sample %d'):format(index)
   return ('DataLoader: %s: %s'):format(sample, problem)
end

---@param source torch.internal.Source
---@param request torch.internal.BatchRequest
---@return torch.internal.Batch? batch none if every sample was skipped
---@return torch.SkippedSample[]? skipped
return function(source, request)
   local dataset, taken, skipped = source.dataset, {}, {}
   local collator = newCollator(source, #request.indices)
   for i, index in ipairs(request.indices) do
      if TH.C.TH_isStopped() then return end
      seeds.plant(request.seed, request.epoch, request.offset + i, index)
      local wasRead, result = pcall(read, dataset, index, collator) ---@type boolean, any
      local ok = wasRead
      if wasRead then
         ok, result = pcall(collator.add, collator, result)
      end
      if ok then
         table.insert(taken, index)
      else
         if TH.isInterruption(result) then error(result, 0) end
         local message = blame(dataset, index, result)
         if wasRead or not source.skips then error(message, 0) end
         table.insert(skipped, { index = index, message = message })
      end
   end
   if collator.count == 0 then return nil, skipped end
   local batch = collator:finish()
   batch.indices = taken
   return batch, skipped
end
