---Prints the results as a table.
local report = {}

---@class bench.Result
---@field name string
---@field wanted number
---@field ratio? number how many times as fast as PyTorch, unless the row failed to run
---@field moonflow? number seconds a step
---@field pytorch? number
---@field problem? string

local LINE = '%-32s %10s %10s %7s %7s  %s'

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

---@param sides string[] what each worker says it is
---@param threads integer
---@param rounds integer
function report.heading(sides, threads, rounds)
   print(('%s, %d threads, medians of %d rounds'):format(processor(), threads, rounds))
   print(table.concat(sides, ' against ') .. '\n')
   print(LINE:format('', 'Moonflow', 'PyTorch', 'ratio', 'wanted', ''))
end

---@param result bench.Result
---@return boolean
function report.met(result) return result.ratio ~= nil and result.ratio >= result.wanted end

---@param result bench.Result
function report.row(result)
   local ratio = result.ratio and ('%.2f'):format(result.ratio) or ''
   local verdict = report.met(result) and 'met' or 'missed'
   if result.problem then verdict = 'failed: ' .. result.problem end
   local ours, theirs = duration(result.moonflow), duration(result.pytorch)
   print(LINE:format(result.name, ours, theirs, ratio, result.wanted, verdict))
   io.stdout:flush()
end

return report
