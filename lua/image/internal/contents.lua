---The bytes of an image's file.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'

local C, raise = TH.C, TH.raise

local contents = { LONGEST = 2 ^ 30, TOO_LONG = 'the file is over the limit of 1 GiB' }

---The rest of a file whose start is an image's; or else nil and the reason.
---@param file file*
---@return string?, string?
local function readRest(file)
   local start, problem = file:read(C.TH_IMAGE_SIGNATURE)
   if problem then return nil, problem end
   start = start or ''
   if C.TH_imageFormat(start, #start) == C.TH_NOT_IMAGE then
      return nil, ffi.string(C.TH_takeError())
   end
   local size = file:seek('end') -- which a pipe does not have
   if size and size > contents.LONGEST then return nil, contents.TOO_LONG end
   if size then file:seek('set') end
   local rest, reason = file:read('*a')
   return rest and (size and rest or start .. rest), reason
end

---@param path any
---@param name string
---@return string
function contents.read(path, name)
   local file, problem = io.open(Stream.checkName(path, name), 'rb')
   if not file then
      return raise('%s', problem) --[[@as string]]
   end
   local bytes, reason = readRest(file)
   file:close()
   if not bytes then raise('%s: %s', path, reason) end
   return bytes --[[@as string]]
end

return contents
