local Pass = require 'torch.data.internal.Pass'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local options = require 'torch.internal.options'
local order = require 'torch.data.internal.order'
local torch = require 'torch.internal.package'

local raise, describe = TH.raise, arguments.describe

---What a `torch.DataLoader` reads. Any object with `size` and `get` serves.
---@class torch.Dataset
---@field size fun(self: any): integer the number of samples
---@field get fun(self: any, index: integer): ... the values of one sample
---@field getInto? fun(self: any, index: integer, ...: torch.Tensor?): ... `get`, offered its rows
---@field nameOf? fun(self: any, index: integer): string? what an error calls a sample: its file

---@class torch.SkippedSample
---@field index integer
---@field message string

---@class torch.DataLoaderOptions
---@field batchSize? integer 1 by default
---@field shuffle? boolean visit the samples in a new random order each epoch
---@field dropLast? boolean leave out a last batch that is not full
---@field sampler? torch.Sampler|torch.Tensor|integer[] the order, in place of `shuffle`
---@field batchSampler? torch.Sampler|integer[][] whole batches, in place of all the above
---@field seed? integer of the order and of every sample; by default drawn from torch's generator
---@field numWorkers? integer threads that make batches; with 0, the default, the caller does
---@field prefetchFactor? integer batches made ahead for each worker, 2 by default
---@field persistentWorkers? boolean keep the workers from one epoch to the next
---@field workerInitFn? fun(worker: integer) called in each worker, before its first batch
---@field collateFn? fun(samples: any[]): ... makes the values of a batch from a list of samples
---@field numberType? string of all columns of numbers; else each keeps that of its first batch
---@field pinMemory? boolean put batches in page-locked memory, if there is a CUDA device
---@field skipErrors? boolean|fun(message: string, index: integer) leave out bad samples, and report

---Reads a dataset in batches, an epoch at a time. For one seed the batches are the same with any
---number of workers.
---```lua
---local squares = {}
---function squares:size() return 3 end
---function squares:get(i) return torch.Tensor { i, i * i }, i end
---for inputs, labels in torch.DataLoader(squares, { batchSize = 3 }):iter() do
---   print(inputs, labels) --> {{1, 1}, {2, 4}, {3, 9}} {1, 2, 3}
---end
---```
---@class torch.DataLoader: torch.DataLoaderOptions
---@field dataset torch.Dataset
---@field seed integer
---@field epoch integer the epoch in progress, or else the next, counting from 1
---@field position integer how many batches of that epoch have been given out
---@field skipped torch.SkippedSample[] what `skipErrors` has left out since the last `iter`
---@field columnTypes? table<string, string> of the columns of numbers so far, by their paths
---@field private begun boolean whether `iter` has been called for that epoch
---@field _resting? torch.internal.Feeder persistent workers, between epochs
local DataLoader = torch.class('torch.DataLoader')

---The latest pass of each loader, for as long as its iterator lives.
---@type table<torch.DataLoader, torch.internal.Pass?>
local passes = setmetatable({}, { __mode = 'kv' })

local function abandonPass(loader)
   if passes[loader] then passes[loader]:abandon() end
end

local function kind(text, accepts) return { text = text, accepts = accepts } end

local FUNCTION = kind('a function', function(v) return type(v) == 'function' end)
local SEED = options.numbers(
   'a whole number',
   function(v) return v % 1 == 0 and v * v < 2 ^ 126 end
)
local SAMPLER = kind('a list, or an object with the methods size and indices', function(v)
   local isList = type(v) == 'table' and not getmetatable(v) and (v[1] or not next(v))
   return isList or torch.isTensor(v) or order.offers(v, 'size', 'indices')
end)
local TYPE = kind('the name of a tensor type', function(v) return handles.typeNamed[v] end)
local MOST_WORKERS = 1024

local OPTIONS = {
   batchSize = { options.period, 1 },
   shuffle = { options.flag, false },
   dropLast = { options.flag, false },
   sampler = { SAMPLER },
   batchSampler = { SAMPLER },
   seed = { SEED },
   numWorkers = {
      options.numbers(
         'a whole number from 0 to ' .. MOST_WORKERS,
         function(v) return options.count.accepts(v) and v <= MOST_WORKERS end
      ),
      0,
   },
   prefetchFactor = { options.period, 2 },
   persistentWorkers = { options.flag, false },
   workerInitFn = { FUNCTION },
   collateFn = { FUNCTION },
   numberType = { TYPE },
   pinMemory = { options.flag, false },
   skipErrors = {
      kind(
         'true, false or a function',
         function(v) return type(v) == 'boolean' or type(v) == 'function' end
      ),
      false,
   },
}

---@param dataset torch.Dataset
---@param given? torch.DataLoaderOptions
function DataLoader:__init(dataset, given)
   if not order.offers(dataset, 'size', 'get') then
      raise('DataLoader: a dataset needs the methods size and get; got %s', describe(dataset))
   end
   for key, value in pairs(options.resolve('DataLoader', OPTIONS, given)) do
      self[key] = value
   end
   -- Not the copies that `resolve` makes: a sampler may have a state that the program changes.
   self.sampler, self.batchSampler = given and given.sampler, given and given.batchSampler
   if self.sampler and self.shuffle then raise('DataLoader: give shuffle or sampler, not both') end
   if
      self.batchSampler and (self.sampler or self.shuffle or self.dropLast or self.batchSize > 1)
   then
      raise('DataLoader: batchSampler takes the place of batchSize, shuffle, sampler and dropLast')
   end
   self.dataset = dataset
   self.sampler = self.sampler
      or (self.shuffle and torch.RandomSampler or torch.SequentialSampler)(dataset)
   self.seed = self.seed or torch.random()
   self.epoch, self.position, self.begun, self.skipped = 1, 0, false, {}
end

---The number of batches in an epoch.
---@return integer
function DataLoader:size() return order.count(self) end

function DataLoader:__len__() return self:size() end

---Ends the epoch in progress, if any, and stops the workers.
function DataLoader:close()
   abandonPass(self)
   if self._resting then self._resting:stop() end
   self._resting = nil
end

---Makes the next `iter` run this epoch. If `loadStateDict` has just put the loader part of the way
---through it, that position stays.
---@param epoch integer
---@return self
function DataLoader:setEpoch(epoch)
   options.check('setEpoch', 'the epoch', options.count, epoch)
   if self.begun or epoch ~= self.epoch then self.position = 0 end
   abandonPass(self)
   self.epoch, self.begun = epoch, false
   return self
end

local function copyOfTypes(types, name)
   if types == nil then return nil end
   if type(types) ~= 'table' then
      raise('%s: columnTypes must be a table, not %s', name, describe(types))
   end
   local copy = {}
   for path, typeName in pairs(types) do
      copy[path] = options.check(name, 'each of columnTypes', TYPE, typeName)
   end
   return next(copy) and copy
end

---Where the loader is, for a checkpoint. Batches that were made ahead do not count.
---@return { seed: integer, epoch: integer, position: integer, size: integer, columnTypes?: table }
function DataLoader:stateDict()
   local state = { seed = self.seed, epoch = self.epoch, position = self.position }
   state.size, state.columnTypes = self:size(), copyOfTypes(self.columnTypes, 'stateDict')
   return state
end

local STATE = { seed = SEED, epoch = options.count, position = options.count, size = options.count }

---Makes the next `iter` go on from where `stateDict` was called.
---@param state table
---@return self
function DataLoader:loadStateDict(state)
   if type(state) ~= 'table' then
      raise('loadStateDict: expected a table, got %s', describe(state))
   end
   for key, expected in pairs(STATE) do
      options.check('loadStateDict', key, expected, state[key])
   end
   if state.position > 0 and state.size ~= self:size() then
      local text = 'loadStateDict: the state is from within an epoch of %d batches, not of %d'
      raise(text, state.size, self:size())
   end
   self.columnTypes = copyOfTypes(state.columnTypes, 'loadStateDict') or self.columnTypes
   self:setEpoch(state.epoch)
   self.seed, self.position = state.seed, state.position
   return self
end

---Begins the next epoch, and returns an iterator over the values of its batches. An earlier
---iterator of this loader can no longer be used.
---@return fun(): ...
function DataLoader:iter()
   if self.begun then self:setEpoch(self.epoch + 1) end
   local pass = Pass.new(self)
   self.begun, self.skipped, passes[self] = true, {}, pass
   local function iterator() return pass:next() end
   jit.off(iterator) -- Compiled code would hold on to it, and so to the workers.
   return iterator
end
