---Zip archives in a stream, read and written by libzip.
local Range = require 'torch.io.Range'
local ffi = require 'ffi'

local library = require 'torch.internal.optionalLibrary' {
   name = 'THZip',
   type = 'THZipMember',
   lack = "cannot open zip archives, such as PyTorch's files and .npz files: install libzip and "
      .. 'libdeflate (Debian: libzip-dev libdeflate-dev)',
   needs = 'libzip or libdeflate (Debian: libzip-dev libdeflate-dev)',
}

local zip = {}

---@param stream torch.internal.Stream
---@return any archive a THZip *
local function newArchive(stream)
   local archive = library().THZip_new(stream.file)
   if archive == nil then stream:refuse('not enough memory for a zip archive') end
   return ffi.gc(archive --[[@as any]], library().THZip_free)
end

---@param stream torch.internal.Stream
local function fail(stream, archive, what)
   stream:check()
   stream:refuse('%s (%s)', what, ffi.string(library().THZip_error(archive)))
end

-- Reading

---@class torch.internal.ZipMember
---@field name string
---@field size integer
---@field packedSize integer
---@field isStored boolean whether it lies in the file as it is, and so can be read in any order
---@field package stream torch.internal.Stream
---@field package archive any
---@field package index integer
---@field package checksum integer
local Member = {}
Member.__index = Member

---So many bytes are still in the processor's cache when they are summed.
local CHUNK = 2 ^ 18

---Reads a stored member straight from the file, and checks it if that is done from start to end.
---@param member torch.internal.ZipMember
---@return torch.internal.Fetch
local function directly(member)
   local stream, archive, start = member.stream, member.archive, nil
   local summed, sum = 0, 0
   return function(offset, data, count)
      start = start or library().THZip_locate(archive, member.index)
      if start < 0 then fail(stream, archive, ('%q is damaged'):format(member.name)) end
      for done = 0, count - 1, CHUNK do
         local place, part = ffi.cast('char *', data) + done, math.min(CHUNK, count - done)
         stream:readBytesAt(start + offset + done, place, part)
         if offset + done == summed then
            summed, sum = summed + part, library().THZip_checksum(sum, place, part)
         end
      end
      -- PyTorch can be told to save time by writing 0.
      if summed == member.size and sum ~= member.checksum and member.checksum ~= 0 then
         stream:refuse('%q is damaged (CRC error)', member.name)
      end
   end
end

jit.off(directly, true) -- Compiled code would hold on to the closure, and so to the file.

---@return torch.internal.Range
function Member:open()
   local function inflate(offset, data, count)
      if not library().THZip_read(self.archive, self.index, offset, data, count) then
         fail(self.stream, self.archive, ('%q is damaged'):format(self.name))
      end
   end
   local fetch = self.isStored and directly(self) or inflate
   return Range.new(self.stream, ('%q'):format(self.name), self.size, fetch)
end

jit.off(Member.open, true)

---Deflate cannot do better.
local BEST_RATIO = 1032

---@param stream torch.internal.Stream
---@return torch.internal.ZipMember
local function describe(stream, archive, index)
   local facts = ffi.new('THZipMember') --[[@as any]]
   if not library().THZip_describe(archive, index, facts) then
      fail(stream, archive, 'the zip archive is damaged')
   end
   local name, size, packedSize = ffi.string(facts.name), facts.size, facts.packedSize
   local isStored = facts.method == library().THZIP_STORED
   if facts.isEncrypted then
      stream:refuse('%q is encrypted', name)
   elseif not isStored and facts.method ~= library().THZIP_DEFLATED then
      stream:refuse('%q is compressed by method %d, and only deflate is read', name, facts.method)
   elseif size > packedSize * (isStored and 1 or BEST_RATIO) then
      stream:refuse('%q is damaged: %.0f bytes cannot unpack to %.0f', name, packedSize, size)
   end
   return setmetatable({
      name = name,
      size = size,
      packedSize = packedSize,
      isStored = isStored,
      stream = stream,
      archive = archive,
      index = index,
      checksum = facts.checksum,
   }, Member)
end

---The files of an archive, whose sizes are then known to be within reason. Of two with one name,
---the later counts. What macOS adds to an archive is left out.
---@param stream torch.internal.Stream
---@return table<string, torch.internal.ZipMember>
function zip.members(stream)
   local archive, size = newArchive(stream), stream:size()
   local count = library().THZip_open(archive, size)
   if count < 0 then fail(stream, archive, 'the zip archive is cut short or damaged') end
   local members, packed, inflated = {}, 0, 0
   for index = 0, count - 1 do
      local member = describe(stream, archive, index)
      if not (member.name:find('/$') or member.name:find('^__MACOSX/')) then
         members[member.name] = member
      end
      packed, inflated =
         packed + member.packedSize, inflated + (member.isStored and 0 or member.size)
   end
   if packed > size then
      stream:refuse('the zip archive has %.0f bytes, but its members claim %.0f', size, packed)
   elseif inflated > library().THZip_memory() then
      stream:refuse('it would unpack to %.0f bytes, which is more than this machine has', inflated)
   end
   return members
end

-- Writing

---@class torch.internal.NewZipMember
---@field name string
---@field head string its first bytes
---@field data any a pointer to the rest, which the caller keeps alive
---@field size integer of the rest

local LONGEST_NAME = 65535

---@param stream torch.internal.Stream
---@param members torch.internal.NewZipMember[]
---@param deflates boolean
function zip.write(stream, members, deflates)
   local archive = newArchive(stream)
   if not library().THZip_create(archive) then fail(stream, archive, 'cannot write') end
   for _, member in ipairs(members) do
      local name, head = member.name, member.head
      if #name > LONGEST_NAME or name:find('%c') then
         stream:refuse('%q is too long for a name, or has a control character', name:sub(1, 80))
      end
      if
         not library().THZip_add(archive, name, head, #head, member.data, member.size, deflates)
      then
         fail(stream, archive, ('cannot add %q, whose name must be UTF-8'):format(name))
      end
   end
   if not library().THZip_finish(archive) then fail(stream, archive, 'cannot write') end
end

return zip
