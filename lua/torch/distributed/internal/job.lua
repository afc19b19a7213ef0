---The job that this process is a rank of. One that is alone never loads MPI.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'

local job = {}

---Where Open MPI, MPICH and Slurm say how many ranks there are, and which one this is.
local LAUNCHERS = {
   { 'OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_RANK' },
   { 'PMI_SIZE', 'PMI_RANK' },
   { 'SLURM_STEP_NUM_TASKS', 'SLURM_PROCID' },
}

---What the launcher says, which needs no MPI.
---@return integer size
---@return integer rank
function job.launched()
   for _, names in ipairs(LAUNCHERS) do
      local size, rank = tonumber(os.getenv(names[1])), tonumber(os.getenv(names[2]))
      if size and rank then return size, rank end
   end
   return 1, 0
end

---Loads a library from beside libTH.
---@return any library nil if it is not in this build or does not load
---@return string? problem
local function open(name)
   local path = package.searchpath('torch.' .. name, package.cpath)
   if not path then return nil, 'not in this build' end
   -- Open MPI's plug-ins take its symbols from the global scope.
   local ok, library = pcall(ffi.load, path, true)
   if ok then return library end
   return nil, tostring(library)
end

local THD

---The functions and constants of TH/dist/THD.h.
---@return any library
---@return string? problem why there is none
function job.library()
   if THD then return THD end
   local library, problem = open('libTHD')
   if not library then return nil, problem end
   ffi.cdef 'const char *THD_declarations(void);'
   ffi.cdef(ffi.string(library.THD_declarations()))
   THD = library
   return THD
end

---Some ranks of the job, this one among them.
---@class torch.internal.Group
---@field number integer THD's
---@field size integer
---@field place integer that of this rank, from 0
---@field ranks integer[]

---@class torch.internal.World
---@field group torch.internal.Group of all the ranks
---@field size integer
---@field rank integer
---@field localRank integer
---@field THD? any the library, if there are other ranks

---@type torch.internal.World?
local world

local function join()
   local size = job.launched()
   if size == 1 then return { size = 1, rank = 0, localRank = 0 } end
   local library, problem = job.library()
   if not library then TH.raise('a job of %d ranks needs MPI: %s', size, problem) end
   TH.check(library.THD_init())
   if library.THD_worldSize() ~= size then
      local message = 'the launcher started %d ranks, but MPI sees %d; srun needs --mpi=pmix'
      TH.raise(message, size, library.THD_worldSize())
   end
   return {
      size = size,
      rank = library.THD_rank(),
      localRank = library.THD_localRank(),
      THD = library,
   }
end

---Joins the job, the first time that it is called.
---@return torch.internal.World
function job.world()
   if world then return world end
   world = join()
   world.group = { number = 0, size = world.size, place = world.rank, ranks = {} }
   for rank = 1, world.size do
      world.group.ranks[rank] = rank - 1
   end
   return world
end

---Divides the job into groups of one size. Every rank calls it, with the ranks of its own.
---@param ranks integer[]
---@param description string
---@return torch.internal.Group
function job.divide(ranks, description)
   local all, group = job.world(), { number = 0, size = #ranks, ranks = ranks }
   for place, rank in ipairs(ranks) do
      if rank == all.rank then group.place = place - 1 end
   end
   if #ranks > 1 and table.concat(ranks, ' ') ~= table.concat(all.group.ranks, ' ') then
      group.number = all.THD.THD_newGroup(description, #ranks, ffi.new('int[?]', #ranks, ranks))
      TH.check(group.number >= 0)
   end
   return group
end

local hasNccl

---Whether collectives can take tensors on a device. NCCL cannot follow a stand-in for libTHC.
---@return boolean
function job.reachesDevices()
   if hasNccl == nil then
      local library = job.world().THD
         and require('torch.internal.cuda').isReal()
         and open('libTHD-nccl')
      if library then THD.THD_setDeviceTransport(library.THD_nccl()) end
      hasNccl = not not library
   end
   return hasNccl
end

return job
