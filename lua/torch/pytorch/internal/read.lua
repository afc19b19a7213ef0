---The layouts that `torch.save` has had. In each, a pickle has the value, and refers to storages
---that lie outside it.
local Builder = require 'torch.pytorch.internal.Builder'
local Range = require 'torch.io.Range'
local Record = require 'torch.pytorch.internal.Record'
local Tensors = require 'torch.pytorch.internal.Tensors'
local kinds = require 'torch.io.kinds'
local readTar = require 'torch.pytorch.internal.tar'
local tree = require 'torch.internal.tree'
local types = require 'torch.pytorch.internal.types'

local unpickle = Builder.unpickle

---Resolves an id, which is `('storage', class, key, device, count[, (key, offset, count)])`.
---@param tensors torch.pytorch.Tensors
---@param recordOf fun(key: string, dtype: torch.pytorch.Type, count: integer): torch.pytorch.Record
local function byKey(tensors, recordOf)
   return function(from, id)
      from:lengthOf(id)
      if id[1] == 'module' then return id[2] end -- a class, with the text of its source
      local dtype, key, count, view = types.ofStorage[id[2]], id[3], id[5], id[6]
      if id[1] ~= 'storage' or not dtype or type(key) ~= 'string' or not Tensors.isCount(count) then
         from:damaged('it refers to something that is no storage')
      end
      local span =
         { record = recordOf(key, dtype, count), dtype = dtype, offset = 0, count = count }
      if view ~= nil and from:lengthOf(view) then
         span.offset, span.count = view[2], view[3]
         if not (Tensors.isCount(span.offset) and Tensors.isCount(span.count)) then
            from:damaged('a view of a storage has no size')
         end
      end
      return tensors:storage(span)
   end
end

-- Since release 1.6: a zip archive, with a folder that has data.pkl and data/KEY

---Archives of PyTorch's that hold programs, by a file that only they have.
local PROGRAMS = {
   ['constants.pkl'] = 'a TorchScript archive',
   ['archive_format'] = 'a program of torch.export',
   ['serialized_exported_program.json'] = 'a program of torch.export',
   ['.data/extern_modules'] = 'an archive of torch.package',
}

---@param stream torch.internal.Stream
---@return string folder
local function folderOf(stream, members)
   local names, folders = tree.keys(members), {}
   for _, name in ipairs(names) do
      local program = PROGRAMS[name:match('^[^/]*/(.*)') or name]
      if program then
         local advice = 'Save its state_dict(), or export it to ONNX'
         stream:refuse('it is %s, whose code only PyTorch can run. %s', program, advice)
      end
      if ('/' .. name):find('/data%.pkl$') then
         table.insert(folders, name:sub(1, -#'data.pkl' - 1))
      end
   end
   if #folders ~= 1 then
      local first = (names[1] or ''):find('%.npy$') and ', and torch.numpy.load reads its arrays'
         or names[1] and (', but has such files as %q; unpack it first'):format(names[1])
      stream:refuse("it is a zip archive that is not one file of PyTorch's%s", first or '')
   end
   return folders[1]
end

local FREE_PICKLE, PICKLE_RATIO = 2 ^ 22, 100

---@param stream torch.internal.Stream
---@param member torch.internal.ZipMember
local function textOf(stream, member)
   -- Each byte of a pickle can make a table.
   if member.size > math.max(FREE_PICKLE, PICKLE_RATIO * member.packedSize) then
      stream:refuse('%q would unpack to more than %d times its size', member.name, PICKLE_RATIO)
   end
   return member:open():readString(member.size)
end

---@param stream torch.internal.Stream
---@param members? table<string, torch.internal.ZipMember>
local function readArchive(stream, tensors, members)
   members = members or require('torch.internal.zip').members(stream)
   local folder, records = folderOf(stream, members), {}
   local mark = members[folder .. 'byteorder']
   local order = mark and textOf(stream, mark) or 'little'
   if order ~= 'little' and order ~= 'big' then
      stream:refuse('its byte order is %q', order:sub(1, 20))
   end
   local function recordOf(key)
      if not records[key] then
         local name = folder .. 'data/' .. key
         local member = members[name] or stream:refuse('the archive lacks %q', name:sub(1, 200))
         records[key] = Record.new(member:open(), order == 'big', not member.isStored)
      end
      return records[key]
   end
   local pickle = Range.ofString(stream, 'data.pkl', textOf(stream, members[folder .. 'data.pkl']))
   return unpickle(pickle, tensors, byKey(tensors, recordOf))
end

-- Before that: pickles of a sign, a version, the machine, the value and the keys; then the storages

local SIGN, VERSION = '119547037146038801333356', 1001

---Where a storage lies depends on the types of those before it, which only the value tells.
---@param file torch.internal.Range
---@return table<string, torch.pytorch.Record>
local function findRecords(file, settings)
   local stream, typeOf, records = file.stream, {}, {}
   local survey = Tensors.new(stream, { strict = settings.strict, lazy = true })
   local function note(key, dtype, count)
      typeOf[key] = typeOf[key] or dtype
      return Record.new(Range.new(stream, 'a storage', count * dtype.width, error))
   end
   unpickle(file, survey, byKey(survey, note))
   local keys, from = unpickle(file, survey)
   for i = 1, from:lengthOf(keys) do
      local dtype = typeOf[keys[i]] or from:damaged('it lists a storage that nothing uses')
      records[keys[i]] = Record.counted(file, dtype)
   end
   return records
end

---@param stream torch.internal.Stream
---@param tensors torch.pytorch.Tensors
local function readPickles(stream, tensors)
   local file = Range.ofFile(stream)
   if unpickle(file, tensors) ~= SIGN or unpickle(file, tensors) ~= VERSION then
      stream:refuse("it is a Python pickle, but not one that PyTorch's torch.save wrote")
   end
   unpickle(file, tensors)
   local start, records = file.position, findRecords(file, tensors.settings)
   file.position = start
   local function recordOf(key) return records[key] or stream:refuse('the file lacks a storage') end
   return unpickle(file, tensors, byKey(tensors, recordOf))
end

local LAYOUTS = { zip = readArchive, pickle = readPickles, tar = readTar }

jit.off(true, true) -- Compiled code would hold on to the closures, and so to the tensors.

---@param stream torch.internal.Stream
---@param settings torch.pytorch.Settings
---@param members? table<string, torch.internal.ZipMember> if the caller has opened the archive
---@return any
return function(stream, settings, members)
   local kind, description = kinds.ofFile(stream)
   if not kinds.mayBePytorch(kind) then
      stream:refuse("not a file of PyTorch's: %s", description or 'it starts as none does')
   end
   local tensors = Tensors.new(stream, settings)
   local value = LAYOUTS[kind](stream, tensors, members)
   tensors:finish()
   return value
end
