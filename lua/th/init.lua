---The `th` command: runs scripts, or a prompt, with Torch7's globals in place.
local th = {}

local USAGE = [=[
Usage: th [options] [script.lua [arguments]]

  -e CODE            run CODE
  -l NAME            require the package NAME
  -i, --interactive  go to the prompt after the script, even if it fails
  -g, --globals      warn when a global is made, or read before it is set
  -gg, --gglobals    make that an error
  --profile[=FILE]   show the time of each op at the end, and write a Chrome trace to FILE
  --nproc N          run N ranks of a distributed job, which share the cores
  --cuda-on-cpu      let the CPU stand in for a GPU, for programs that insist on CUDA
  --install-kernel   offer Moonflow to this user's Jupyter
  --kernel FILE      be a Jupyter kernel, at the addresses in a connection file
  --version          show Moonflow's version
  --info             show the instruction set, the BLAS kernel, the threads, CUDA and MPI
  -h, --help         show this text

With no script and no -e, th gives a prompt on a terminal, and otherwise runs its standard input,
as it does with - as the script.
]=]

---@class th.Plan
---@field steps function[] what the options ask for, in order
---@field script? integer the position of the script among the arguments
---@field hasCode? boolean whether there was a -e
---@field interactive? boolean whether to end at the prompt
---@field globals? 'warn'|'error' what to do about stray globals
---@field profile? boolean
---@field trace? string where to write the profile's trace
---@field ranks? integer how many processes to start instead, with the other arguments
---@field kernel? string the connection file, if cells take the place of the prompt
---@field installsKernel? boolean
---@field report? fun(version: string): string a text to show instead of running anything

local function describeLua()
   local heedsLength = #setmetatable({}, { __len = function() return 1 end }) == 1
   local text = '%s on %s, %s LUAJIT_ENABLE_LUA52COMPAT'
   return text:format(jit.version, jit.arch, heedsLength and 'with' or 'without')
end

local function describeMpi()
   local library, problem = require('torch.distributed.internal.job').library()
   return library and require('ffi').string(library.THD_version()) or problem
end

---@param version string
---@return string
local function describeBuild(version)
   local torch, C = require 'torch', require('torch.internal.TH').C
   local text = require('ffi').string
   return table.concat({
      'Moonflow:        ' .. version,
      'Interpreter:     ' .. describeLua(),
      'Instruction set: ' .. text(C.TH_instructionSet()),
      'BLAS kernel:     ' .. text(C.TH_blasKernel()),
      'Threads:         ' .. torch.getnumthreads(),
      'Cores:           ' .. torch.getnumcores(),
      'BLAS threading:  ' .. text(C.TH_blasThreading()),
      'CUDA:            ' .. require('torch.internal.cuda').describe(),
      'MPI:             ' .. describeMpi(),
   }, '\n') .. '\n'
end

local REPORTS = {
   ['-h'] = function() return USAGE end,
   ['--help'] = function() return USAGE end,
   ['--version'] = function(version) return 'Moonflow ' .. version .. '\n' end,
   ['--info'] = describeBuild,
}

local SWITCHES = {
   ['-i'] = { 'interactive', true },
   ['--interactive'] = { 'interactive', true },
   ['--install-kernel'] = { 'installsKernel', true },
   ['-g'] = { 'globals', 'warn' },
   ['--globals'] = { 'globals', 'warn' },
   ['-gg'] = { 'globals', 'error' },
   ['--gglobals'] = { 'globals', 'error' },
}

---Like `assert`, without th's own position in the message.
---@param chunk? function
---@param problem? string
---@return function
local function loaded(chunk, problem) return chunk or error(problem, 0) end

local MOST_RANKS = 1024

---Takes a long option and its value out of the arguments.
---@return string value empty if there is none
local function takeValue(arguments, i)
   return table.remove(arguments, i):match('=(.*)') or table.remove(arguments, i) or ''
end

---@return integer? ranks nil if the value is none
local function ranksIn(value)
   local ranks = tonumber(value:match('^%d+$'))
   if ranks and ranks >= 1 and ranks <= MOST_RANKS then return ranks end
end

---@param arguments string[]
---@return th.Plan? plan
---@return string? problem
local function parse(arguments)
   local plan = { steps = {} } ---@type table<string, any>
   local i = 1
   while arguments[i] and arguments[i]:find('^%-.') do
      plan.report = REPORTS[arguments[i]]
      if plan.report then return plan end
      local switch, flag, value = SWITCHES[arguments[i]], arguments[i]:match('^(%-[el])(.*)$')
      if switch then
         plan[switch[1]] = switch[2]
      elseif arguments[i] == '--profile' or arguments[i]:find('^%-%-profile=.') then
         plan.profile, plan.trace = true, arguments[i]:match('=(.*)')
      elseif arguments[i] == '--cuda-on-cpu' then
         require('torch.internal.cuda').askForStandIn()
      elseif arguments[i] == '--nproc' or arguments[i]:find('^%-%-nproc=') then
         plan.ranks, i = ranksIn(takeValue(arguments, i)), i - 1
         if not plan.ranks then return nil, '--nproc needs a number from 1 to ' .. MOST_RANKS end
      elseif arguments[i] == '--kernel' or arguments[i]:find('^%-%-kernel=') then
         plan.kernel, plan.interactive, i = takeValue(arguments, i), true, i - 1
         if plan.kernel == '' then return nil, '--kernel needs a connection file' end
      elseif flag then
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
      else
         return nil, 'unknown option ' .. arguments[i]
      end
      i = i + 1
   end
   plan.script = arguments[i] and i
   return plan
end

---A program has not succeeded if what it left in buffers cannot be written.
---@param status? integer|boolean as for `os.exit`
---@return any status
local function conclude(status)
   local whole = require('torch.io.stream').flushAll()
   io.stdout:flush()
   if require('paths.internal.system').hasFailed(io.stdout) then
      whole = false
      io.stderr:write('th: not all of the standard output could be written\n')
   end
   local isSuccess = status == nil or status == true or status == 0
   return not whole and isSuccess and 1 or status
end

---@param executable string
---@param arguments string[]
---@param plan th.Plan
local function prepare(executable, arguments, plan)
   local script = plan.script or #arguments + 1
   _G.arg = { [-script] = executable }
   for i, argument in ipairs(arguments) do
      arg[i - script] = argument
   end
   local environment, exit = require 'th.environment', os.exit
   environment.install()
   rawset(os, 'exit', function(status, close) exit(conclude(status), close) end)
   if plan.globals then environment.watchGlobals(plan.globals) end
end

---@param plan th.Plan
local function run(plan)
   local arg = arg
   for _, step in ipairs(plan.steps) do
      step()
   end
   if not plan.script and (plan.hasCode or plan.interactive) then return end
   loaded(loadfile(arg[0] ~= '-' and arg[0] or nil))(unpack(arg))
end

---@param version string
---@param plan th.Plan
---@return integer status
local function execute(version, plan)
   if plan.kernel then
      return require('th.kernel').serve(function() run(plan) end)
   end
   local isBare = not plan.script and not plan.hasCode
   if plan.interactive or isBare and require('paths.internal.system').isTerminal(io.stdin) then
      plan.interactive = true
      require('th.repl').run(version, function() run(plan) end)
      return 0
   end
   local ok, trace = xpcall(run, require('th.frames').describe, plan)
   if ok then return 0 end
   trace = require 'th.notes'(trace --[[@as string]])
   io.stdout:flush()
   -- One write, so that the messages of several ranks do not mix.
   local ranks, rank = require('torch.distributed.internal.job').launched()
   io.stderr:write(('th: %s%s\n'):format(ranks > 1 and ('rank %d: '):format(rank) or '', trace))
   return 1
end

---@param executable string
---@param arguments string[]
---@param plan th.Plan
---@return string problem if it returns at all
local function launch(executable, arguments, plan)
   if plan.interactive or not (plan.hasCode or plan.script) or arguments[plan.script] == '-' then
      return '--nproc needs a script or -e, and has no prompt'
   end
   return require('th.launch')(plan.ranks, executable, arguments)
end

---Calls a function that gives an exit status or nothing, and makes a failure of its error.
---@return integer? status
local function attempt(work, ...)
   local ok, result = pcall(work, ...)
   if ok then return result end
   io.stderr:write('th: ', tostring(result), '\n')
   return 1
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
   if plan.installsKernel then return attempt(require('th.kernel').install, executable) or 0 end
   if plan.ranks and plan.ranks > 1 then
      io.stderr:write('th: ', launch(executable, arguments, plan), '\n')
      return 2
   end
   local ending = plan.kernel and attempt(require('th.kernel').start, plan.kernel, version)
   if ending then return ending end
   prepare(executable, arguments, plan)
   local finishProfile = plan.profile and require('th.profile')(plan.trace)
   local status = execute(version, plan)
   if finishProfile then finishProfile() end
   return conclude(status)
end

return th
