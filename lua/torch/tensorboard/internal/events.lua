---Event files. Each record is an event's length and then the event, each followed by a checksum.
local SCHEMA = require 'torch.tensorboard.internal.schema'
local TH = require 'torch.internal.TH'
local ffi = require 'ffi'
local output = require 'torch.io.output'
local paths = require 'paths'
local protobind = require 'protobind'
local sys = require 'sys'

local band, bxor, rshift = bit.band, bit.bxor, bit.rshift

local events = {}

local CASTAGNOLI, REMAINDERS = 0x82F63B78, ffi.new('int32_t[256]')
for byte = 0, 255 do
   local crc = byte
   for _ = 1, 8 do
      crc = bxor(rshift(crc, 1), band(crc, 1) * CASTAGNOLI)
   end
   REMAINDERS[byte] = crc
end

---Some bytes and their CRC-32C, masked as the format has it.
local function checksummed(bytes)
   local crc = -1
   for i = 1, #bytes do
      crc = bxor(rshift(crc, 8), REMAINDERS[band(bxor(crc, bytes:byte(i)), 255)])
   end
   local masked = bit.tobit(bit.ror(bit.bnot(crc), 15) + 0xA282EAD8)
   return bytes .. ffi.string(ffi.new('int32_t[1]', masked), 4)
end

local function recordOf(event)
   event.wall_time = event.wall_time or sys.clock()
   local bytes = protobind.serialize(SCHEMA, 'tensorboard.Event', event)
   return checksummed(ffi.string(ffi.new('uint64_t[1]', #bytes), 8)) .. checksummed(bytes)
end

---@class torch.tensorboard.EventFile
---@field path string
---@field handle file*

local ALREADY_EXISTS = 17
---@type any
local APPEND_TO_NEW = 'axe' -- and no child process inherits the file

---TensorBoard reads a folder's files in the order of their names, so a name is the time.
local function createFile(folder, suffix)
   local isMade, problem = paths.mkdir(folder)
   while isMade do
      local path = ('%s/events.out.tfevents.%017.6f%s'):format(folder, sys.clock(), suffix)
      local handle, why, code = io.open(path, APPEND_TO_NEW)
      if handle then return { path = path, handle = handle } end
      isMade, problem = code == ALREADY_EXISTS, why
   end
   TH.raise('SummaryWriter: cannot write %s', problem)
end

---Starts a new file in a folder.
---@param folder string
---@param suffix string ends the file's name
---@param purgeStep? integer what earlier files have from this step on is to be hidden
---@return torch.tensorboard.EventFile
function events.open(folder, suffix, purgeStep)
   local head = recordOf { file_version = 'brain.Event:2' }
   if purgeStep then
      -- TensorBoard takes a folder's first start for that of the first run, and purges nothing.
      head = head .. recordOf({ step = purgeStep, session_log = { status = 'START' } }):rep(2)
   end
   local file = createFile(folder, suffix)
   output.append(file.handle, head, file.path)
   return file
end

---Hands an event to the system: all of it, or on an error none.
---@param file torch.tensorboard.EventFile
---@param event table
function events.write(file, event) output.append(file.handle, recordOf(event), file.path) end

---@param file torch.tensorboard.EventFile
function events.close(file)
   local isClosed, problem = file.handle:close()
   if not isClosed then TH.raise('%s: cannot write: %s', file.path, problem) end
end

return events
