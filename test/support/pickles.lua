-- Spells out pickles and the files of PyTorch's that hold them, for inputs that PyTorch would not
-- write or that are too large to keep.
local Stream = require 'torch.io.stream'
local ffi = require 'ffi'
local imap = require('pl.tablex').imap
local tree = require 'torch.internal.tree'
local utils = require 'pl.utils'
local zip = require 'torch.internal.zip'

local pickles = {}

function pickles.int(number) return 'J' .. ffi.string(ffi.new('int32_t[1]', number), 4) end

function pickles.text(text) return 'X' .. pickles.int(#text):sub(2) .. text end

function pickles.global(name) return 'c' .. name:gsub('%.([^.]*)$', '\n%1') .. '\n' end

function pickles.call(name, ...)
   local arguments = table.concat { ... }
   return pickles.global(name) .. '(' .. arguments .. 'tR'
end

local int, text = pickles.int, pickles.text

function pickles.ints(list) return '(' .. table.concat(imap(int, list)) .. 't' end

function pickles.storage(key, count)
   local class = pickles.global('torch.FloatStorage')
   return '(' .. text('storage') .. class .. text(key) .. text('cpu') .. int(count) .. 'tQ'
end

function pickles.tensor(storage, offset, sizes, strides)
   local geometry = int(offset) .. pickles.ints(sizes) .. pickles.ints(strides)
   return pickles.call('torch._utils._rebuild_tensor_v2', storage, geometry, '\137N')
end

-- Writes an archive of files, which are given by name, and returns its bytes.
function pickles.zip(path, files, deflates)
   local members = {}
   for i, name in ipairs(tree.keys(files)) do
      members[i] = { name = name, head = files[name], size = 0 }
   end
   Stream.replace(path, zip.write, members, deflates or false)
   return utils.readfile(path, true)
end

-- The files of an archive.
function pickles.unzip(path)
   local stream, files = Stream.open(path, 'unzip'), {}
   for name, member in pairs(zip.members(stream)) do
      files[name] = member:open():readString(member.size)
   end
   stream:abandon()
   return files
end

-- Writes a file of PyTorch's with some instructions for its pickle, and the bytes of its storages.
function pickles.write(path, instructions, storages, deflates)
   local files = { ['a/data.pkl'] = '\128\2' .. instructions .. '.' }
   for key, bytes in pairs(storages or {}) do
      files['a/data/' .. key] = bytes
   end
   return pickles.zip(path, files, deflates)
end

-- Writes FloatTensors in nested tables with strings for keys, each with its whole storage.
function pickles.save(path, value, deflates)
   local storages, count = {}, 0
   local function spell(item)
      if torch.isTensor(item) then
         local key, size = tostring(count), #item:storage()
         storages[key], count = ffi.string(item:storage():data(), 4 * size), count + 1
         local sizes, strides = item:size():totable(), item:stride():totable()
         return pickles.tensor(pickles.storage(key, size), item:storageOffset() - 1, sizes, strides)
      end
      local parts = {}
      for i, key in ipairs(tree.keys(item)) do
         parts[i] = text(key) .. spell(item[key])
      end
      return '}(' .. table.concat(parts) .. 'u'
   end
   return pickles.write(path, spell(value), storages, deflates)
end

return pickles
