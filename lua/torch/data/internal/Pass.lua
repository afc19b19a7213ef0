---One epoch of a DataLoader, from the loader's position on. Only the loop's iterator holds it, so
---its workers go when a loop that was broken off is collected.
local TH = require 'torch.internal.TH'
local autocast = require 'torch.autograd.autocast'
local fetch = require 'torch.data.internal.fetch'
local numbers = require 'torch.data.internal.numbers'
local order = require 'torch.data.internal.order'
local seeds = require 'torch.data.internal.seeds'

---@class torch.internal.Pass
---@field loader torch.DataLoader
---@field source torch.internal.Source
---@field count integer of batches
---@field requestFor fun(batch: integer): torch.internal.BatchRequest
---@field feeder? torch.internal.Feeder
---@field isBarren boolean whether the whole epoch so far has had no good sample
---@field ending? 'finished'|'abandoned'
local Pass = {}
Pass.__index = Pass

---@param loader torch.DataLoader
---@return torch.internal.Pass
function Pass.new(loader)
   local self = setmetatable({ loader = loader, isBarren = loader.position == 0 }, Pass)
   self.count, self.requestFor = order.plan(loader)
   self.source = {
      dataset = loader.dataset,
      collateFn = loader.collateFn,
      workerInitFn = loader.workerInitFn,
      pinMemory = loader.pinMemory,
      skips = loader.skipErrors ~= false,
   }
   self:hire()
   return self
end

---Sets workers going, if the loader has any and there is work for them.
---@private
function Pass:hire()
   local loader = self.loader
   if self.feeder or loader.numWorkers == 0 or loader.position >= self.count then return end
   self.feeder = loader._resting or require('torch.data.internal.Feeder').new(loader, self.source)
   loader._resting = nil
   self.feeder:begin(loader.position, self.count, self.requestFor)
end

---@private
function Pass:dismiss()
   if self.feeder then self.feeder:stop() end
   self.feeder = nil
end

---Ends the pass early.
function Pass:abandon()
   self:dismiss()
   self.ending = self.ending or 'abandoned'
end

---The batch after the loader's position, from the workers or else from this thread.
---@private
function Pass:make()
   local batch, skipped
   if self.feeder then
      batch, skipped = self.feeder:next()
   else
      batch, skipped = seeds.aside(fetch, self.source, self.requestFor(self.loader.position + 1))
   end
   if batch then numbers.settle(self.loader, batch) end
   return batch, skipped
end

---The same, with the workers started and ended. After an error, another call tries it again.
---@private
function Pass:fetch()
   local loader = self.loader
   self:hire()
   local ok, values, skipped = pcall(autocast.within, nil, self.make, self) -- as a worker does
   local isLast = loader.position + 1 == self.count
   if ok and isLast and loader.persistentWorkers then
      loader._resting, self.feeder = self.feeder, nil
   end
   if isLast or not ok then self:dismiss() end
   if not ok then error(values, 0) end
   return values, skipped
end

---@param loader torch.DataLoader
---@param sample torch.SkippedSample
local function report(loader, sample)
   table.insert(loader.skipped, sample)
   if loader.skipErrors == true then return io.stderr:write(sample.message, ' (skipped)\n') end
   loader.skipErrors(sample.message, sample.index)
end

---The values of the next batch, or nil at the end.
---@return any ...
function Pass:next()
   local loader = self.loader
   if TH.isCapturing() then TH.raise('nn.Graph: pass it a batch; it would take only one itself') end
   if self.ending == 'finished' then return nil end
   if self.ending then TH.raise('DataLoader: the epoch of this iterator has been ended') end
   while loader.position < self.count do
      local values, skipped = self:fetch()
      loader.position = loader.position + 1
      for _, sample in ipairs(skipped or {}) do
         report(loader, sample)
      end
      if values then
         self.isBarren = false
         return unpack(values, 1, values.n)
      end
   end
   self.ending = 'finished'
   loader:setEpoch(loader.epoch + 1)
   if self.isBarren and loader.skipped[1] then
      TH.raise('%s; and so did every other sample fail', loader.skipped[1].message)
   end
   return nil
end

return Pass
