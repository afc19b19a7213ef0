---What the workers of a DataLoader are asked to do.
local fetch = require 'torch.data.internal.fetch'
local seeds = require 'torch.data.internal.seeds'
local torch = require 'torch.internal.package'

local jobs = {}

---@type torch.internal.Source
local source

---@param given torch.internal.Source
---@param tensorType string the default one
function jobs.prepare(given, tensorType)
   source = given
   seeds.adoptGenerators()
   torch.setdefaulttensortype(tensorType)
   torch.setnumthreads(1) -- The workers are the parallelism.
end

---@param worker integer
---@param seed integer
---@param epoch integer
function jobs.initialise(worker, seed, epoch)
   seeds.plant(seed, epoch, 0, worker)
   source.workerInitFn(worker)
end

---@param request torch.internal.BatchRequest
---@return table? values
---@return torch.SkippedSample[]? skipped
function jobs.fetch(request) return fetch(source, request) end

return jobs
