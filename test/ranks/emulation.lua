-- The NCCL transport on the emulation of CUDA, with nccl.cpp as the stand-in for NCCL.
local ffi = require 'ffi'
local job = require 'torch.distributed.internal.job'

ffi.cdef [[
   void standIn_cutLink(bool isNoticed);
   const char *standIn_latestCall(void);
]]

local emulation = {}

emulation.folder = paths.concat('build/test/ranks')

-- The environment of a job that is to use it.
emulation.env = ('MOONFLOW_THC="%s" MOONFLOW_NCCL_EMULATION="%s"'):format(
   emulation.folder .. '/libTHC-emulated-nccl.so',
   emulation.folder .. '/libTHD-nccl-emulated.so'
)

-- In such a job, has this rank use the transport, and gives the stand-in's own functions.
function emulation.adopt()
   local path = os.getenv('MOONFLOW_NCCL_EMULATION')
   if not path then return nil end
   local THD, library = job.world().THD, ffi.load(path)
   THD.THD_setDeviceTransport(library.THD_nccl())
   function job.reachesDevices() return true end
   return library
end

return emulation
