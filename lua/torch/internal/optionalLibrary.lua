---A library that lies beside libTH in the builds that have it, and is loaded on first use.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'

---@class torch.OptionalLibrary
---@field name string such as 'THProto', for libTHProto and its `THProto_declarations`
---@field type string one that those declare
---@field lack string what a build without it cannot do, and what to install
---@field needs string the system's libraries that it is linked with

---@param about torch.OptionalLibrary
local function open(about)
   local path = package.searchpath('torch.lib' .. about.name, package.cpath)
   if not path then
      TH.raise('this build of Moonflow %s, then build Moonflow afresh', about.lack)
   end
   local ok, library = pcall(ffi.load, path)
   if not ok then TH.raise('cannot load %s: %s', about.needs, library) end
   -- The declarations outlive this module if a program unloads it, and can be made only once.
   if not pcall(ffi.typeof, about.type) then
      local declarations = about.name .. '_declarations'
      ffi.cdef(('const char *%s(void);'):format(declarations))
      ffi.cdef(ffi.string(library[declarations]()))
   end
   return library
end

---@param about torch.OptionalLibrary
---@return fun(): any library
return function(about)
   local library
   return function()
      library = library or open(about)
      return library
   end
end
