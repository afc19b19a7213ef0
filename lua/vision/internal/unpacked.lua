---Reads a file that may be gzipped.
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'

ffi.cdef [[
void *moonflow_gzopen(const char *path, const char *mode) asm("gzopen");
int moonflow_gzread(void *file, void *buffer, unsigned size) asm("gzread");
int moonflow_gzclose(void *file) asm("gzclose");
]]

local CHUNK, MOST_CHUNKS = 2 ^ 20, 2 ^ 10

---@type any
local zlib

---The contents of a file. zlib unpacks one that starts like a gzip file, whatever its name.
---@param path string
---@return string
return function(path)
   zlib = zlib or ffi.load('libz.so.1')
   local buffer, parts = ffi.new('char[?]', CHUNK), {}
   local file = zlib.moonflow_gzopen(path, 'rb')
   if file == nil then TH.raise('%s: cannot be opened', path) end
   local count
   repeat
      count = zlib.moonflow_gzread(file, buffer, CHUNK)
      parts[#parts + 1] = ffi.string(buffer, math.max(count, 0))
   until count <= 0 or #parts > MOST_CHUNKS
   local status = zlib.moonflow_gzclose(file)
   if count > 0 then TH.raise('%s: is over the limit of 1 GiB', path) end
   if status ~= 0 or count < 0 then TH.raise('%s: is cut short or damaged', path) end
   return table.concat(parts)
end
