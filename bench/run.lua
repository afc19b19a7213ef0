---Times Moonflow and PyTorch on the same work. The two take turns in short rounds, so that a change
---in the machine's speed falls on both alike.
local Worker = require 'bench.Worker'
local documents = require 'bench.documents'
local groups = require 'bench.rows'
local report = require 'bench.report'

local options = require('pl.lapp')([[
Times Moonflow against PyTorch. Run it from the root. Its status is 1 if a row is slower than
wanted, and 2 if one could not run.
  --python (default python3)  a Python that has PyTorch
  --device (default cpu)  cpu or cuda; the latter runs only the rows that have a figure for it
  --threads (1..256 default 2)  threads on each side
  --rounds (1..1000 default 9)  rounds of each row
  --seconds (default 0.2)  the least length of a round, which begins with cold caches
  --out (default build/bench)  the results go to this name with .md, .json and .svg
  --against (optional string)  the JSON of an earlier run, whose ratios are shown too
  <pattern> (default '.')  a Lua pattern for the rows to run, such as core or tensor/exp
]])

local earlier = options.against and documents.readRatios(options.against)

---@param side 'moonflow'|'pytorch'
---@param ranks? integer each with one thread. PyTorch's cases start their own
local function startWorker(side, ranks)
   local threads = ranks and 1 or options.threads
   if side == 'pytorch' then
      return Worker.start({ options.python, '-B', 'bench/pytorch/worker.py' }, threads)
   end
   local command = { arg[-1], '--nproc', tostring(ranks or 1), 'bench/moonflow/worker.lua' }
   return Worker.start(command, threads, ranks ~= nil)
end

---@param group? bench.Group
---@param work fun(workers: bench.Worker[], ...): any, any
---@return any, any
local function withWorkers(group, work, ...)
   local ranks, peer = group and group.ranks, group and group.peer or 'pytorch'
   local workers = { startWorker('moonflow', ranks), startWorker(peer, ranks) }
   local ok, first, second = pcall(function(...)
      for _, worker in ipairs(workers) do
         worker:ask('device', options.device)
      end
      return work(workers, ...)
   end, ...)
   for _, worker in ipairs(workers) do
      worker:close()
   end
   if not ok then error(first, 0) end
   return first, second
end

local function median(values)
   table.sort(values)
   return (values[math.floor((#values + 1) / 2)] + values[math.ceil((#values + 1) / 2)]) / 2
end

---Warms a worker up, and finds how many steps fill a round.
---@param worker bench.Worker
---@return integer
local function calibrate(worker)
   worker:ask('time', 1)
   local count = 1
   while tonumber(worker:ask('time', count)) < options.seconds do
      count = count * 2
   end
   return count
end

---@param side integer 1 for ours, 2 for the peer's
local function prepare(worker, side, group, row)
   local case = side == 2 and row.peerCase or row.case
   worker:ask('prepare', group.file or group.name, case, unpack(row.arguments or {}))
end

---Prepares the peer in the row's mode, or else in the faster of the two.
---@param worker bench.Worker
---@param group bench.Group
---@param row bench.Row
local function preparePeer(worker, group, row)
   local function prepareIn(mode)
      if not group.peer then worker:ask('mode', mode) end
      prepare(worker, 2, group, row)
   end
   local function secondsIn(mode)
      prepareIn(mode)
      local count, least = calibrate(worker), math.huge
      for _ = 1, 3 do
         least = math.min(least, tonumber(worker:ask('time', count)) / count)
      end
      return least
   end
   local mode = row.mode or group.mode or group.peer and 'default'
   if mode then return prepareIn(mode) end
   if secondsIn 'default' < secondsIn 'tuned' then prepareIn 'default' end
end

---@param worker bench.Worker
---@param side integer
---@param group bench.Group
---@param row bench.Row
local function prepareSide(worker, side, group, row)
   if side == 2 then return preparePeer(worker, group, row) end
   prepare(worker, side, group, row)
end

---@param workers bench.Worker[]
---@param group bench.Group
---@param row bench.Row
---@return number moonflow, number pytorch seconds a step
local function measure(workers, group, row)
   local counts, times = {}, {}
   for side, worker in ipairs(workers) do
      prepareSide(worker, side, group, row)
      counts[side], times[side] = calibrate(worker), {}
   end
   for round = 1, options.rounds do
      for side, worker in ipairs(workers) do
         times[side][round] = tonumber(worker:ask('time', counts[side])) / counts[side]
      end
   end
   return median(times[1]), row.limit or median(times[2])
end

---A process's peak only rises, so this takes workers that have done nothing else.
---@param workers bench.Worker[]
---@param group bench.Group
---@param row bench.Row
---@return number? moonflow, number? pytorch the most bytes resident during three steps
local function measureMemory(workers, group, row)
   local peaks = {}
   for side, worker in ipairs(workers) do
      prepareSide(worker, side, group, row)
      worker:ask('time', 3)
      peaks[side] = worker:peakBytes()
   end
   return peaks[1], peaks[2]
end

---@param group bench.Group
---@param results bench.Result[] one for each of its rows
---@return bench.Result
local function geometricMean(group, results)
   local mean, logarithms = { name = group.name .. '/geometric mean', wanted = group.wantedMean }, 0
   for _, result in ipairs(results) do
      if not result.ratio then return mean end
      logarithms = logarithms + math.log(result.ratio)
   end
   mean.ratio = math.exp(logarithms / #results)
   return mean
end

---@param workers bench.Worker[]
---@param group bench.Group
---@param row bench.Row
---@return bench.Result
local function runRow(workers, group, row)
   local result = { name = group.name .. '/' .. row.name, wanted = row.wanted, memory = row.memory }
   local ok, ours, theirs
   if row.memory then
      ok, ours, theirs = pcall(withWorkers, group, measureMemory, group, row)
   else
      ok, ours, theirs = pcall(measure, row.limit and { workers[1] } or workers, group, row)
   end
   if not ok then result.problem = ours end
   if ok then
      result.moonflow, result.ratio = ours, theirs / ours
      result.pytorch = not group.peer and theirs or nil
   end
   return result
end

---@param run bench.Run
---@param result bench.Result
local function record(run, result)
   result.earlier = earlier and earlier[result.name]
   table.insert(run.results, result)
   report.row(result)
end

---@param workers bench.Worker[]
---@param run bench.Run
---@param group bench.Group
---@param rows bench.Row[]
local function runGroup(workers, run, group, rows)
   local results = {}
   for i, row in ipairs(rows) do
      results[i] = runRow(workers, group, row)
      record(run, results[i])
   end
   if group.wantedMean and #rows == #group.rows then record(run, geometricMean(group, results)) end
end

---@param group bench.Group
---@return bench.Row[]
local function chosenRows(group)
   local rows = {}
   for _, row in ipairs(group.rows) do
      if options.device ~= 'cpu' then row.wanted = row.wantedOnGpu end
      local matches = (group.name .. '/' .. row.name):find(options.pattern)
      if row.wanted and matches then table.insert(rows, row) end
   end
   return rows
end

local function describe(workers)
   local ours, theirs = workers[1]:ask('describe'), workers[2]:ask('describe')
   return { ours, theirs }
end

---@return integer status
local function runAll()
   local run = report.newRun(withWorkers(nil, describe), options)
   report.heading(run)
   for _, group in ipairs(groups) do
      -- Each group gets new processes, so that what one loaded does not weigh on the next.
      local rows = chosenRows(group)
      if #rows > 0 then withWorkers(group, runGroup, run, group, rows) end
   end
   if #run.results == 0 then error(("no row matches '%s'"):format(options.pattern), 0) end
   local met, status = 0, 0
   for _, result in ipairs(run.results) do
      met = met + (report.met(result) and 1 or 0)
      status = math.max(status, result.problem and 2 or report.met(result) and 0 or 1)
   end
   print(('\n%d met, %d missed'):format(met, #run.results - met))
   documents.write(run, options.out)
   return status
end

local ok, outcome = pcall(runAll)
if not ok then io.stderr:write('bench: ', tostring(outcome), '\n') end
os.exit(ok and outcome or 2)
