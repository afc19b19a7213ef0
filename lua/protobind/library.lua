---libTHProto, which lies beside libTH in the builds that have it.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'

local library

---@return any library the functions of THProto.h
return function()
   if library then return library end
   local path = package.searchpath('torch.libTHProto', package.cpath)
   if not path then
      TH.raise(
         'this build of Moonflow cannot read protobuf files: install libprotobuf and a C++ '
            .. 'compiler (Debian: libprotobuf-dev libprotoc-dev g++), then build Moonflow afresh'
      )
   end
   local ok, loaded = pcall(ffi.load, path)
   if not ok then TH.raise('cannot load libprotobuf (Debian: libprotobuf-dev): %s', loaded) end
   -- The declarations outlive this module if a program unloads it, and can be made only once.
   if not pcall(ffi.typeof, 'THProtoField') then
      ffi.cdef 'const char *THProto_declarations(void);'
      ffi.cdef(ffi.string(loaded.THProto_declarations()))
   end
   library = loaded
   return library
end
