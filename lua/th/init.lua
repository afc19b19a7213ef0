---The `th` command: runs scripts with Torch7's globals in place.
local th = {}

local USAGE = [=[
Usage: th [options] [script.lua [arguments]]

  -e CODE     run CODE
  -l NAME     require the package NAME
  --version   show Moonflow's version
  --info      show the instruction set, the BLAS kernel and the number of threads
  -h, --help  show this text

With no script and no -e, or with - as the script, th runs its standard input.
]=]

---@class th.Plan
---@field steps function[] what the options ask for, in order
---@field script? integer the position of the script among the arguments
---@field hasCode? boolean whether there was a -e
---@field report? fun(version: string): string a text to show instead of running anything

---@param version string
---@return string
local function describeBuild(version)
   local torch, C = require 'torch', require('torch.internal.TH').C
   local text = require('ffi').string
   return table.concat({
      'Moonflow:        ' .. version,
      'Interpreter:     ' .. jit.version .. ' on ' .. jit.arch,
      'Instruction set: ' .. text(C.TH_instructionSet()),
      'BLAS kernel:     ' .. text(C.TH_blasKernel()),
      'Threads:         ' .. torch.getnumthreads(),
      'Cores:           ' .. torch.getnumcores(),
   }, '\n') .. '\n'
end

local REPORTS = {
   ['-h'] = function() return USAGE end,
   ['--help'] = function() return USAGE end,
   ['--version'] = function(version) return 'Moonflow ' .. version .. '\n' end,
   ['--info'] = describeBuild,
}

---Like `assert`, without th's own position in the message.
---@param chunk? function
---@param problem? string
---@return function
local function loaded(chunk, problem) return chunk or error(problem, 0) end

---@param arguments string[]
---@return th.Plan? plan
---@return string? problem
local function parse(arguments)
   local plan, i = { steps = {} }, 1
   while arguments[i] and arguments[i]:find('^%-.') do
      plan.report = REPORTS[arguments[i]]
      if plan.report then return plan end
      local flag, value = arguments[i]:match('^(%-[el])(.*)$')
      if not flag then return nil, 'unknown option ' .. arguments[i] end
      if value == '' then
         i = i + 1
         value = arguments[i]
      end
      if not value then return nil, flag .. ' needs a value' end
      plan.hasCode = plan.hasCode or flag == '-e'
      table.insert(plan.steps, function()
         if flag == '-l' then return require(value) end
         loaded(loadstring(value, '=(command line)'))()
      end)
      i = i + 1
   end
   plan.script = arguments[i] and i
   return plan
end

---@param executable string
---@param arguments string[]
---@param plan th.Plan
local function run(executable, arguments, plan)
   local script = plan.script or #arguments + 1
   local arg = { [-script] = executable }
   _G.arg = arg
   for i, argument in ipairs(arguments) do
      arg[i - script] = argument
   end
   require('th.environment').install()
   for _, step in ipairs(plan.steps) do
      step()
   end
   if not plan.script and plan.hasCode then return end
   loaded(loadfile(arg[0] ~= '-' and arg[0] or nil))(unpack(arg))
end

---Adds the program's frames to an error, leaving out those of `th` below them and those above
---them that only served to raise it.
---@param problem any
---@return string
local function describe(problem)
   local trace = debug
      .traceback(tostring(problem), 2)
      :gsub('\n\t[^\n]*/th/init%.lua:%d+: in .*$', '')
      :gsub("\n\t%[C%]: in function 'error'", '')
      :gsub("\n\t[^\n]*/internal/TH%.lua:%d+: in function 'raise'", '')
      :gsub("\n\t[^\n]*/internal/TH%.lua:%d+: in function 'react'", '')
   return (trace:gsub('\nstack traceback:$', ''))
end

---Runs a command line.
---@param version string Moonflow's
---@param executable string the path of `th` itself
---@param ... string its arguments
---@return integer status for the process to exit with
function th.main(version, executable, ...)
   local arguments = { ... }
   local plan, problem = parse(arguments)
   if not plan then
      io.stderr:write('th: ', problem, '\n\n', USAGE)
      return 2
   end
   if plan.report then
      io.write(plan.report(version))
      return 0
   end
   local ok, trace = xpcall(run, describe, executable, arguments, plan)
   if ok then return 0 end
   io.stdout:flush()
   io.stderr:write('th: ', trace, '\n')
   return 1
end

return th
