---Which samples make up each batch of an epoch.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local seeds = require 'torch.data.internal.seeds'
local torch = require 'torch.internal.package'

local raise, describe = TH.raise, arguments.describe

local order = {}

---Whether `value` is an object that has these methods.
---@param value any
---@param ... string
---@return boolean
function order.offers(value, ...)
   if type(value) ~= 'table' and type(value) ~= 'userdata' or io.type(value) then return false end
   for _, method in ipairs { ... } do
      if type(value[method]) ~= 'function' then return false end
   end
   return true
end

---The `size()` of a dataset or a sampler, checked.
---@param object any
---@param name string
---@return integer
function order.sizeOf(object, name)
   local size = object:size()
   if type(size) ~= 'number' or size < 0 or size % 1 ~= 0 then
      raise('%s: size() must give a whole number from 0 up, not %s', name, describe(size))
   end
   return size
end

---A vector or a list of numbers as a DoubleTensor of its own.
---@param numbers any
---@param name string
---@return torch.Tensor
function order.vectorOf(numbers, name)
   if torch.isTensor(numbers) and numbers:dim() <= 1 then
      return torch.DoubleTensor(numbers:nElement()):copy(numbers:detach())
   end
   if type(numbers) ~= 'table' or type(numbers[1] or 0) ~= 'number' then
      raise('%s: expected a vector or a list of numbers, got %s', name, describe(numbers))
   end
   return torch.DoubleTensor(numbers)
end

local function checkedIndices(indices, size)
   indices = order.vectorOf(indices, 'DataLoader')
   local data = indices:data() --[[@as number[] ]]
   for i = 0, indices:nElement() - 1 do
      if data[i] % 1 ~= 0 or data[i] < 1 or data[i] > size then
         raise('DataLoader: the sampler gave the index %s, of a dataset of %d', data[i], size)
      end
   end
   return indices
end

local function isFixed(sampler) return not order.offers(sampler, 'size', 'indices') end

---How many entries a sampler gives in an epoch.
local function lengthOf(sampler)
   if not isFixed(sampler) then return order.sizeOf(sampler, 'DataLoader') end
   return torch.isTensor(sampler) and sampler:nElement() or #sampler
end

local function draw(sampler, seed, epoch)
   if isFixed(sampler) then return sampler end
   seeds.plant(seed, epoch, 0, 0)
   return sampler:indices(epoch)
end

local function batchesIn(loader, count)
   return (loader.dropLast and math.floor or math.ceil)(count / loader.batchSize)
end

---How many batches an epoch has.
---@param loader torch.DataLoader
---@return integer
function order.count(loader)
   if loader.batchSampler then return lengthOf(loader.batchSampler) end
   return batchesIn(loader, lengthOf(loader.sampler))
end

local function listedBatches(drawn, size)
   if type(drawn) ~= 'table' then
      raise('DataLoader: batchSampler must give a list of batches, not %s', describe(drawn))
   end
   local batches, offsets = {}, { 0 }
   for b, indices in ipairs(drawn) do
      batches[b] = checkedIndices(indices, size):totable()
      offsets[b + 1] = offsets[b] + #batches[b]
   end
   return #batches, function(b) return batches[b], offsets[b] end
end

local function cutBatches(loader, drawn, size)
   local indices, batchSize = checkedIndices(drawn, size), loader.batchSize
   return batchesIn(loader, indices:nElement()),
      function(b)
         local offset = (b - 1) * batchSize
         local length = math.min(batchSize, indices:nElement() - offset)
         return indices:narrow(1, offset + 1, length):totable(), offset
      end
end

---Draws the order of the loader's present epoch.
---@param loader torch.DataLoader
---@return integer count of batches
---@return fun(batch: integer): torch.internal.BatchRequest
function order.plan(loader)
   local seed, epoch = loader.seed, loader.epoch
   local size = order.sizeOf(loader.dataset, 'DataLoader')
   local drawn = seeds.aside(draw, loader.batchSampler or loader.sampler, seed, epoch)
   local count, batchAt
   if loader.batchSampler then
      count, batchAt = listedBatches(drawn, size)
   else
      count, batchAt = cutBatches(loader, drawn, size)
   end
   return count,
      function(b)
         local indices, offset = batchAt(b)
         return { seed = seed, epoch = epoch, offset = offset, indices = indices }
      end
end

return order
