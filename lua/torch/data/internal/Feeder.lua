---Has workers make the batches of an epoch ahead of time, and hands them out in order.
local Crew = require 'torch.internal.workers.Crew'
local TH = require 'torch.internal.TH'
local jobs = require 'torch.data.internal.jobs'
local mail = require 'torch.internal.workers.mail'
local torch = require 'torch.internal.package'

local PLAIN = { name = 'DataLoader', shares = true }
local WHOLE = { name = 'DataLoader', shares = true, lends = true, isWhole = true }

-- The tag of a job that sets a worker up. That of any other is the number of its batch.
local SETUP = 0

---@class torch.internal.Feeder
---@field crew torch.internal.Crew
---@field unready integer how many jobs that set a worker up are not done
---@field window integer how many batches may be asked for and not yet handed out
---@field count integer the batches of the epoch
---@field requestFor fun(batch: integer): torch.internal.BatchRequest
---@field given integer the latest batch that was handed out
---@field asked integer the latest that was asked for
---@field arrived table<integer, any> the messages of those that wait for their turn
local Feeder = {}
Feeder.__index = Feeder

---Starts the workers.
---@param loader torch.DataLoader
---@param source torch.internal.Source
---@return torch.internal.Feeder
function Feeder.new(loader, source)
   local setup = mail.pack(WHOLE, jobs.prepare, source, torch.getdefaulttensortype())
   local self = setmetatable({ crew = Crew.new(loader.numWorkers, PLAIN), unready = 0 }, Feeder)
   local function submit(worker, parcel)
      self.crew:submit(worker, SETUP, parcel)
      self.unready = self.unready + 1
   end
   for worker = 1, loader.numWorkers do
      submit(worker, setup)
      if source.workerInitFn then
         submit(worker, mail.pack(PLAIN, jobs.initialise, worker, loader.seed, loader.epoch))
      end
   end
   self.window = loader.numWorkers * loader.prefetchFactor
   return self
end

---@private
function Feeder:askAhead()
   while self.asked < math.min(self.given + self.window, self.count) do
      self.asked = self.asked + 1
      self.crew:submit(nil, self.asked, mail.pack(PLAIN, jobs.fetch, self.requestFor(self.asked)))
   end
end

---Begins an epoch. Any earlier one must have been handed out whole.
---@param position integer how many batches to pass over
---@param count integer
---@param requestFor fun(batch: integer): torch.internal.BatchRequest
function Feeder:begin(position, count, requestFor)
   self.given, self.asked, self.count, self.requestFor = position, position, count, requestFor
   self.arrived = {}
   self:askAhead()
end

local function resultOf(worker, ok, problem, ...)
   if ok then return problem, ... end
   if problem:find('^DataLoader: ') then error(problem, 0) end
   TH.raise('DataLoader: in worker %d: %s', worker, problem)
end

---Waits for the next batch, and for every worker to have the dataset, which the program may then
---go on to change.
---@return table? values
---@return torch.SkippedSample[]? skipped
function Feeder:next()
   while self.unready > 0 or not self.arrived[self.given + 1] do
      local tag, message = self.crew:receive()
      if tag == SETUP then
         resultOf(mail.open(message))
         self.unready = self.unready - 1
      else
         self.arrived[tag] = message
      end
   end
   self.given = self.given + 1
   local message = self.arrived[self.given]
   self.arrived[self.given] = nil
   self:askAhead()
   return resultOf(mail.open(message))
end

---Ends the workers, and frees what they have made.
function Feeder:stop()
   self.crew:stop()
   for batch, message in pairs(self.arrived) do
      self.arrived[batch] = mail.discard(message)
   end
end

return Feeder
