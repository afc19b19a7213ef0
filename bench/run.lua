---Times Moonflow and PyTorch on the same work. The two take turns in short rounds, so that a change
---in the machine's speed falls on both alike.
local Worker = require 'bench.Worker'
local documents = require 'bench.documents'
local groups = require 'bench.rows'
local report = require 'bench.report'

local options = require('pl.lapp')([[
Times Moonflow against PyTorch. Run it from the root. Its status is 1 if a row could not run or
had a wrong result, and otherwise 3 if one is slower than wanted.
  --python (default python3)  a Python that has PyTorch
  --llama-bench (optional string)  llama.cpp's, built for this processor, for its rows
  --device (default cpu)  cpu or cuda; the latter runs only the rows that have a figure for it
  --threads (1..256 default 2)  threads on each side
  --rounds (1..1000 default 9)  rounds of each row
  --seconds (default 0.2)  the least length of a round, which begins with cold caches
  --out (default build/bench)  the results go to this name with .md, .json and .svg
  --against (optional string)  the JSON of an earlier run, whose ratios are shown too
  <pattern> (default '.')  a Lua pattern for the rows to run, such as core or tensor/exp
]])

-- Any error in Lua gives the first status, and none gives the second.
local FAILED, MISSED = 1, 3

local onGpu = options.device ~= 'cpu'
local earlier = options.against and documents.readRatios(options.against)

---@param side 'moonflow'|'pytorch'|'llama'
---@param ranks? integer each with one thread. PyTorch's cases start their own
local function startWorker(side, ranks)
   local threads = ranks and 1 or options.threads
   if side == 'pytorch' then
      return Worker.start({ options.python, '-B', 'bench/pytorch/worker.py' }, threads)
   elseif side == 'llama' then
      return Worker.start({ arg[-1], 'bench/llama/worker.lua', options.llama_bench }, threads)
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
   worker:ask('time', onGpu and 5 or 1) -- by when either side has recorded its CUDA graphs
   local count = 1
   while tonumber(worker:ask('time', count)) < options.seconds do
      count = count * 2
   end
   return count
end

---@param worker bench.Worker
---@param case string
---@param group bench.Group
---@param row bench.Row
local function prepare(worker, case, group, row)
   worker:ask('prepare', group.file or group.name, case, unpack(row.arguments or {}))
end

---Prepares PyTorch in the row's mode, or else in the faster of the default and the tuned one.
---@param worker bench.Worker
---@param group bench.Group
---@param row bench.Row
local function preparePytorch(worker, group, row)
   local function prepareIn(mode)
      worker:ask('mode', mode)
      prepare(worker, row.peerCase or row.case, group, row)
   end
   local function secondsIn(mode)
      prepareIn(mode)
      local count, least = calibrate(worker), math.huge
      for _ = 1, 3 do
         least = math.min(least, tonumber(worker:ask('time', count)) / count)
      end
      return least
   end
   local mode = row.mode or group.mode
   prepareIn(mode or secondsIn 'default' < secondsIn 'tuned' and 'default' or 'tuned')
end

---@param worker bench.Worker
---@param side integer 1 for ours, 2 for the peer's
---@param group bench.Group
---@param row bench.Row
local function prepareSide(worker, side, group, row)
   if side == 2 and not group.peer then return preparePytorch(worker, group, row) end
   prepare(worker, side == 2 and row.peerCase or row.case, group, row)
end

---Takes the first step. Every step has the same batch, so the loss has to fall from there.
---@param worker bench.Worker
---@param name string the side's
---@return fun() check which takes a last step, and raises if its loss has not fallen
local function watchLoss(worker, name)
   local function loss()
      local value = assert(tonumber(worker:ask('loss')))
      if math.abs(value) < math.huge then return value end
      error(("%s's loss is %g"):format(name, value), 0)
   end
   local first = loss()
   return function()
      local last = loss()
      if last < first then return end
      error(("%s's loss did not fall: %g, and then %g"):format(name, first, last), 0)
   end
end

---@param workers bench.Worker[]
---@param group bench.Group
---@param row bench.Row
---@return number moonflow, number pytorch seconds a step
local function measure(workers, group, row)
   local counts, times, checks = {}, {}, {}
   for side, worker in ipairs(workers) do
      prepareSide(worker, side, group, row)
      if onGpu then checks[side] = watchLoss(worker, side == 1 and 'Moonflow' or 'PyTorch') end
      counts[side], times[side] = calibrate(worker), {}
   end
   for round = 1, options.rounds do
      for side, worker in ipairs(workers) do
         times[side][round] = tonumber(worker:ask('time', counts[side])) / counts[side]
      end
   end
   for _, check in ipairs(checks) do
      check()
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
      if onGpu then row.wanted = row.wantedOnGpu end
      local matches = (group.name .. '/' .. row.name):find(options.pattern)
      local hasPeer = group.peer ~= 'llama' or options.llama_bench
      if row.wanted and matches and hasPeer then table.insert(rows, row) end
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
   local tally = { met = 0, missed = 0, failed = 0 }
   for _, result in ipairs(run.results) do
      local verdict = report.verdict(result)
      tally[verdict] = tally[verdict] + 1
   end
   print(('\n%d met, %d missed, %d failed'):format(tally.met, tally.missed, tally.failed))
   documents.write(run, options.out)
   return tally.failed > 0 and FAILED or tally.missed > 0 and MISSED or 0
end

local ok, outcome = pcall(runAll)
if not ok then io.stderr:write('bench: ', tostring(outcome), '\n') end
os.exit(ok and outcome or FAILED)
