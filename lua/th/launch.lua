---`th --nproc`: becomes an mpirun that starts the same command line as several ranks.
local ffi = require 'ffi'
local system = require 'paths.internal.system'

ffi.cdef [[
   int moonflow_execvp(const char *file, const char **arguments) __asm__("execvp");
   int moonflow_setenv(const char *name, const char *value, int overwrite) __asm__("setenv");
   const char *moonflow_strerror(int number) __asm__("strerror");
]]

local C = ffi.C --[[@as any]]

---Open MPI's settings, where the user has not set them.
local SETTINGS = {
   -- Shared memory only. Looking for networks would also take most of the start-up time.
   pml = 'ob1',
   btl = 'self,vader',
   oob_tcp_if_include = 'lo',
   plm = 'isolated',
   -- Seconds between the signals that end the other ranks when one has failed.
   odls_base_sigkill_timeout = '0',
}

---Containers have only root, and binding would confine each rank's threads to one core.
local COMMAND = { 'mpirun', '--allow-run-as-root', '--oversubscribe', '--bind-to', 'none', '-n' }

---Returns only if the ranks cannot be started.
---@param ranks integer
---@param executable string
---@param arguments string[] th's, without --nproc
---@return string problem
return function(ranks, executable, arguments)
   local job = require 'torch.distributed.internal.job'
   local library, problem = job.library()
   if not library then return '--nproc needs MPI: ' .. problem end
   if job.launched() > 1 then return '--nproc cannot be used under mpirun or srun' end
   local cores = require('torch.internal.TH').C.TH_coreCount()
   C.moonflow_setenv('OMP_NUM_THREADS', tostring(math.max(1, math.floor(cores / ranks))), 0)
   if system.isTerminal(io.stdout) then
      C.moonflow_setenv('MOONFLOW_COLUMNS', tostring(system.terminalWidth(io.stdout)), 1)
   end
   for name, value in pairs(SETTINGS) do
      C.moonflow_setenv('OMPI_MCA_' .. name, value, 0)
   end
   local words = { unpack(COMMAND) }
   words[#words + 1], words[#words + 2] = tostring(ranks), executable
   for _, argument in ipairs(arguments) do
      -- mpirun would take it for the start of another program's command line.
      if argument == ':' then return "--nproc cannot pass on the argument ':'" end
      table.insert(words, argument)
   end
   local array = ffi.new('const char *[?]', #words + 1)
   for i, word in ipairs(words) do
      array[i - 1] = word
   end
   C.moonflow_execvp(words[1], array)
   local reason = ffi.string(C.moonflow_strerror(ffi.errno()))
   return ("--nproc cannot run Open MPI's %s: %s"):format(words[1], reason)
end
