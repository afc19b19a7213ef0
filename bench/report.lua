---Prints the results as a table.
local report = {}

---@class bench.Result
---@field name string
---@field wanted number
---@field ratio? number how many times as fast as PyTorch, unless the row failed to run
---@field moonflow? number seconds a step
---@field pytorch? number
---@field memory? boolean whether those two are bytes instead
---@field earlier? number the ratio in the run that this one is compared with
---@field problem? string

---@class bench.Run
---@field processor string
---@field sides string[] what each worker says it is
---@field device string
---@field threads integer
---@field rounds integer
---@field results bench.Result[]

local LINE = '%-52s %10s %10s %7s %7s  %s'

local function processor()
   local file = io.open('/proc/cpuinfo')
   if not file then return jit.arch end
   local name = file:read('*a'):match('model name%s*: ([^\n]*)')
   file:close()
   return name or jit.arch
end

local function duration(seconds)
   if not seconds then return '' end
   for _, unit in ipairs { 's', 'ms', 'us' } do
      if seconds >= 1 then return ('%.2f %s'):format(seconds, unit) end
      seconds = seconds * 1000
   end
   return ('%.1f ns'):format(seconds)
end

---@param sides string[]
---@param options { device: string, threads: integer, rounds: integer }
---@return bench.Run
function report.newRun(sides, options)
   return {
      processor = processor(),
      sides = sides,
      device = options.device,
      threads = options.threads,
      rounds = options.rounds,
      results = {},
   }
end

---@param run bench.Run
---@return string
function report.conditions(run)
   return ('%s, %s, %d threads, medians of %d rounds\n%s'):format(
      run.processor,
      run.device,
      run.threads,
      run.rounds,
      table.concat(run.sides, ' against ')
   )
end

report.COLUMNS = { '', 'Moonflow', 'PyTorch', 'ratio' }

---@param cells string[] one for each of the columns
---@param wanted string
---@param verdict string
local function line(cells, wanted, verdict)
   return LINE:format(cells[1], cells[2], cells[3], cells[4], wanted, verdict)
end

---@param run bench.Run
function report.heading(run)
   print(report.conditions(run) .. '\n\n' .. line(report.COLUMNS, 'wanted', ''))
end

---A row that could not run, or whose result was wrong, has failed. One that is too slow has missed.
---@param result bench.Result
---@return 'met'|'missed'|'failed'
function report.verdict(result)
   if not result.ratio then return 'failed' end
   return result.ratio >= result.wanted and 'met' or 'missed'
end

---A result's entry in each of the columns.
---@param result bench.Result
---@return string[]
function report.cells(result)
   local function amount(value)
      return result.memory and value and ('%.2f GB'):format(value / 1e9) or duration(value)
   end
   local ratio = result.ratio and ('%.2f'):format(result.ratio) or ''
   return { result.name, amount(result.moonflow), amount(result.pytorch), ratio }
end

---Why a row has no ratio, or how its ratio has changed since the earlier run.
---@param result bench.Result
---@return string?
function report.remark(result)
   if result.problem then return 'failed: ' .. result.problem end
   if not (result.earlier and result.ratio) then return nil end
   return ('%+.0f%% from %.2f'):format(100 * (result.ratio / result.earlier - 1), result.earlier)
end

---Prints a result beside its target.
---@param result bench.Result
function report.row(result)
   local verdict = {}
   if not result.problem then verdict[1] = report.verdict(result) end
   verdict[#verdict + 1] = report.remark(result)
   print(line(report.cells(result), tostring(result.wanted), table.concat(verdict, ', ')))
   io.stdout:flush()
end

return report
