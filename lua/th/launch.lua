---`th --nproc`: becomes an mpirun that starts the same command line as several ranks.
local ffi = require 'ffi'
local system = require 'paths.internal.system'

ffi.cdef [[
   int moonflow_execvp(const char *file, const char **arguments) __asm__("execvp");
   int moonflow_openForExec(const char *path, int flags, ...) __asm__("open");
]]

local C = ffi.C --[[@as any]]

---The environment that keeps a job to this machine, with false for what must be unset. It replaces
---the user's, which on a cluster is made for jobs across hosts.
local CONFINEMENT = {
   -- Shared memory only. Looking for networks would also take most of the start-up time.
   OMPI_MCA_pml = 'ob1',
   OMPI_MCA_btl = 'self,vader',
   OMPI_MCA_osc = '^ucx',
   OMPI_MCA_coll = '^hcoll,ucc',
   OMPI_MCA_plm = 'isolated',
   OMPI_MCA_oob_tcp_if_include = 'lo',
   OMPI_MCA_oob_tcp_if_exclude = false,
   -- NCCL's sockets. GPUs of one machine exchange their elements without them.
   NCCL_SOCKET_IFNAME = '=lo',
   NCCL_NET = 'Socket',
   NCCL_NET_PLUGIN = 'none',
   NCCL_COMM_ID = false,
   NCCL_RAS_ADDR = false,
}

---Containers have only root, and binding would confine each rank's threads to one core.
local COMMAND = { 'mpirun', '--allow-run-as-root', '--oversubscribe', '--bind-to', 'none' }

---@param ranks integer
local function setEnvironment(ranks)
   for name, value in pairs(CONFINEMENT) do
      system.setVariable(name, value)
   end
   -- Seconds between the signals that end the other ranks when one has failed.
   local timeout = 'OMPI_MCA_odls_base_sigkill_timeout'
   system.setVariable(timeout, os.getenv(timeout) or 0)
   if not (os.getenv('OMP_NUM_THREADS') or ''):find('^%s*[1-9]') then
      local cores = require('torch.internal.TH').C.TH_coreCount()
      system.setVariable('OMP_NUM_THREADS', math.max(1, math.floor(cores / ranks)))
   end
   if system.isTerminal(io.stdout) then
      system.setVariable('MOONFLOW_COLUMNS', system.terminalWidth(io.stdout))
   end
end

---Has the next program bind its sockets to loopback: see TH/dist/loopback.c.
---@return string? preloads the list as it was; nil if the library is missing
local function preloadLoopback()
   local path = package.searchpath('torch.libTHD-loopback', package.cpath)
   -- It goes by a descriptor, since the list cannot hold a path with a space or a colon.
   local descriptor = path and C.moonflow_openForExec(path, 0) or -1
   if descriptor < 0 then return nil end
   local preloads = os.getenv('LD_PRELOAD') or ''
   system.setVariable('LD_PRELOAD', ('%s /proc/self/fd/%d'):format(preloads, descriptor))
   return preloads
end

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
   setEnvironment(ranks)
   local preloads = preloadLoopback()
   if not preloads then return '--nproc cannot open libTHD-loopback.so; install Moonflow again' end
   local words = { unpack(COMMAND) }
   for _, word in ipairs { '-x', 'LD_PRELOAD=' .. preloads, '-n', tostring(ranks), executable } do
      table.insert(words, word)
   end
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
   local reason = system.describeError(ffi.errno())
   return ("--nproc cannot run Open MPI's %s: %s"):format(words[1], reason)
end
