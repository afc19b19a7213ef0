---The index of a checkpoint, which docs/large-models.md describes. It lists the leaves of the saved
---state by their paths.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local boxes = require 'torch.distributed.checkpoint.boxes'
local handles = require 'torch.internal.handles'
local json = require('cjson').new()
local options = require 'torch.internal.options'
local product = require 'torch.internal.product'
local tree = require 'torch.internal.tree'

local index = {}

index.NAME = 'checkpoint.index.json'

local FORMAT, VERSION = 'moonflow-sharded-checkpoint', 1

---@class torch.internal.StoredPart: torch.internal.Box
---@field file string
---@field name string
---@field crc32 integer

---@class torch.internal.Stored
---@field path (string|number)[]
---@field dtype? string of a tensor, as safetensors names it
---@field shape? integer[]
---@field parts? torch.internal.StoredPart[]
---@field number? string with all its digits
---@field value? string|boolean
---@field table? boolean for an empty one
---@field rank? integer whose value this is, where it differs from an earlier entry of the same path

---The path of a key in the table that is at `path`.
---@param path (string|number)[]
---@param key string|number
---@return (string|number)[]
function index.below(path, key)
   local longer = { unpack(path) }
   longer[tree.deeper(#path)] = key
   return longer
end

---A name for a path, for messages and for the tensors in a file. No two paths have the same.
---@param path (string|number)[]
---@return string
function index.nameOf(path)
   local names = {}
   for i, key in ipairs(path) do
      names[i] = type(key) == 'number' and ('[%d]'):format(key)
         or key:gsub('[%%/[\128-\255]', function(byte) return ('%%%02X'):format(byte:byte()) end)
   end
   return table.concat(names, '/')
end

---@param x torch.Tensor a local one
---@return integer
function index.checksumOf(x)
   local sum = TH.C.TH_checksum(handles.toDevice(x, TH.C.TH_CPU):contiguous())
   TH.call(TH.C.TH_status)
   return tonumber(sum) --[[@as integer]]
end

---cjson writes an empty list as an object, which other readers would not expect.
local function encode(entry) return (json.encode(entry):gsub('"(%a+)":{}', '"%1":[]')) end

---@param folder string
---@param entries torch.internal.Stored[]
---@param ranks integer
function index.write(folder, entries, ranks)
   local lines = {}
   for i, entry in ipairs(entries) do
      lines[i] = encode(entry)
   end
   local text = '{"format":"%s","version":%d,"ranks":%d,"entries":[\n%s\n]}\n'
   Stream.replace(
      paths.concat(folder, index.NAME),
      Stream.writeBytes,
      text:format(FORMAT, VERSION, ranks, table.concat(lines, ',\n'))
   )
end

local SIZE = options.numbers('a size', function(v) return v >= 0 and v % 1 == 0 and v < 2 ^ 53 end)
local PATH = options.listOf(options.union(options.text, options.whole))

---@param code any
---@return integer?
function index.dtypeOf(code)
   for dtype, each in pairs(handles.types) do
      if each.code == code then return dtype end
   end
end

local function isPart(part, shape)
   local sizes = options.listOf(SIZE, #shape)
   local isSound = type(part) == 'table'
      and type(part.name) == 'string'
      and type(part.file) == 'string'
      and part.file:find('^[%w_-]+%.safetensors$')
      and SIZE.accepts(part.crc32)
      and sizes.accepts(part.offset)
      and sizes.accepts(part.size)
   for dim = 1, isSound and #shape or 0 do
      isSound = isSound and part.offset[dim] + part.size[dim] <= shape[dim]
   end
   return isSound
end

---Whether the parts make up the tensor. That none overlap is seen when they are read.
local function isTensor(entry)
   local shape, count = entry.shape, 0
   if
      not (
         index.dtypeOf(entry.dtype)
         and options.listOf(SIZE).accepts(shape)
         and type(entry.parts) == 'table'
      )
   then
      return false
   end
   for _, part in ipairs(entry.parts) do
      if not isPart(part, shape) then return false end
      count = count + product(part.size)
   end
   return #shape <= TH.C.TH_MAX_DIMS and count == product(shape)
end

local function isEntry(entry)
   if type(entry) ~= 'table' or not PATH.accepts(entry.path) or #entry.path == 0 then
      return false
   end
   if entry.dtype then return isTensor(entry) end
   local kind = type(entry.value)
   return kind == 'string'
      or kind == 'boolean'
      or entry.table == true
      or type(entry.number) == 'string' and tonumber(entry.number) ~= nil
end

---@param folder string
---@return torch.internal.Stored[] entries
---@return any ranks how many wrote them
function index.read(folder)
   local path = paths.concat(folder, index.NAME)
   local text, problem = require('pl.utils').readfile(path, true)
   if not text then TH.raise('there is no checkpoint in %s: %s', folder, problem) end
   local ok, contents = pcall(json.decode, require('torch.internal.utf8').unmarked(text))
   if not ok or type(contents) ~= 'table' or contents.format ~= FORMAT then
      TH.raise('%s is not the index of a checkpoint%s', path, ok and '' or ': ' .. contents)
   elseif contents.version ~= VERSION then
      TH.raise(
         '%s has version %s, and this Moonflow reads version %d',
         path,
         tostring(contents.version),
         VERSION
      )
   end
   for i, entry in ipairs(type(contents.entries) == 'table' and contents.entries or { false }) do
      if not isEntry(entry) then TH.raise('%s is damaged at entry %d', path, i) end
   end
   return contents.entries, contents.ranks
end

---The parts of a tensor that a box needs, each with what it has of the box.
---@param entry torch.internal.Stored
---@param box torch.internal.Box
---@return { part: torch.internal.StoredPart, common: torch.internal.Box }[]
function index.partsIn(entry, box)
   local found, count = {}, 0
   for _, part in ipairs(entry.parts) do
      local common = boxes.intersect(part, box)
      if common then
         for _, other in ipairs(found) do
            if boxes.intersect(other.common, common) then count = math.huge end
         end
         found[#found + 1], count = { part = part, common = common }, count + product(common.size)
      end
   end
   if count ~= product(box.size) then
      TH.raise('the parts of %s overlap', index.nameOf(entry.path))
   end
   return found
end

return index
