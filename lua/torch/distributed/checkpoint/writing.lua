---Saves a checkpoint. The ranks write files of a new generation, the first then replaces the index,
---and only after that are the older files removed. So the index always names whole files.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local boxes = require 'torch.distributed.checkpoint.boxes'
local exchange = require 'torch.distributed.internal.exchange'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local index = require 'torch.distributed.checkpoint.index'
local job = require 'torch.distributed.internal.job'
local json = require('cjson').new()
local options = require 'torch.internal.options'
local tree = require 'torch.internal.tree'

local raise, NAME = TH.raise, 'checkpoint.save'

local FILE, FILE_PATTERN = 'part-%d-rank-%d.safetensors', '^part%-(%d+)%-rank%-%d+%.safetensors$'

---Appends the leaves of a value. Those that are tensors are in the field `tensor`.
local function listLeaves(value, path, leaves)
   if type(value) == 'table' and type(value.stateDict) == 'function' then
      value = value:stateDict()
   end
   local kind = handles.kindOf(value)
   if kind == 'table' and getmetatable(value) == nil and next(value) ~= nil then
      for _, key in ipairs(tree.keys(value)) do
         if type(key) ~= 'string' and not (options.whole.accepts(key) and math.abs(key) < 1e14) then
            raise(
               'a key in %s must be a string or a whole number, not %s',
               index.nameOf(path),
               arguments.describe(key)
            )
         end
         listLeaves(value[key], index.below(path, key), leaves)
      end
   elseif kind == 'table' and getmetatable(value) == nil then
      leaves[#leaves + 1] = path[1] and { path = path, table = true }
   elseif kind == 'tensor' then
      table.insert(leaves, { path = path, tensor = value })
   elseif kind == 'number' then
      table.insert(leaves, { path = path, number = ('%.17g'):format(value) })
   elseif kind == 'string' or kind == 'boolean' then
      table.insert(leaves, { path = path, value = value })
   else
      raise(
         '%s is %s, which is no tensor, plain value or object with a stateDict',
         index.nameOf(path),
         arguments.describe(value)
      )
   end
   return leaves
end

---Turns the tensors among the leaves into entries that offer this rank's box.
---@return table<string, torch.Tensor> pieces by their names
local function takePieces(leaves)
   local pieces, partOf = {}, {}
   for _, leaf in ipairs(leaves) do
      local x, name = leaf.tensor, index.nameOf(leaf.path)
      if x then
         local own = handles.header(x)
         local key = ('%s %s %s'):format(
            own.storage,
            own.offset,
            table.concat(handles.sizesOf(x), ' ') .. ffi.string(own.stride, 8 * own.dim)
         )
         if not partOf[key] then
            local piece, box = boxes.take(x)
            local part = box
               and {
                  name = name,
                  offset = box.offset,
                  size = box.size,
                  crc32 = index.checksumOf(piece),
               }
            pieces[name], partOf[key] = piece, { part }
         end
         leaf.dtype, leaf.shape, leaf.tensor =
            handles.types[own.dtype].code, handles.sizesOf(x), nil
         leaf.parts, leaf.isGlobal = partOf[key], TH.C.TH_isGlobal(x) or nil
      end
   end
   return pieces
end

local function isNew(part, parts)
   for _, other in ipairs(parts) do
      if boxes.intersect(part, other) then return false end
   end
   return true
end

---What tells two local values apart.
local function digestOf(leaf)
   local part = leaf.parts and leaf.parts[1]
   return json.encode {
      leaf.number or leaf.dtype or false,
      leaf.value,
      leaf.shape,
      part and part.crc32,
   }
end

---The entries of all ranks as one list. Of what several have, the first writes.
local function merge(offers, generation)
   local entries, byName = {}, {}
   for rank, offer in ipairs(offers) do
      for _, leaf in ipairs(json.decode(offer)) do
         local name, part = index.nameOf(leaf.path), leaf.parts and leaf.parts[1]
         local entry = byName[name] or leaf
         if not entry.isGlobal and digestOf(leaf) ~= digestOf(entry) then
            entry, leaf.rank = leaf, rank - 1
         end
         if part then part.file = FILE:format(generation, rank - 1) end
         if entry == leaf then
            byName[name], entries[#entries + 1] = byName[name] or leaf, leaf
         elseif part and entry.isGlobal and leaf.isGlobal and isNew(part, entry.parts) then
            table.insert(entry.parts, part)
         end
      end
   end
   return entries
end

local function writeOwn(folder, file, entries, pieces)
   local tensors, dtypes = {}, {}
   for _, entry in ipairs(entries) do
      entry.isGlobal = nil
      for _, part in ipairs(entry.parts or {}) do
         if part.file == file then
            tensors[part.name], dtypes[part.name] = pieces[part.name], entry.dtype
         end
      end
   end
   if next(tensors) then
      torch.safetensors.save(paths.concat(folder, file), tensors, { dtypes = dtypes })
   end
end

---Each file of any generation, and that.
local function listFiles(folder)
   local files = {}
   for file in paths.files(folder) do
      files[file] = tonumber(file:match(FILE_PATTERN))
   end
   return files
end

local function nextGeneration(folder)
   if not (paths.dirp(folder) or paths.mkdir(folder) or paths.dirp(folder)) then
      raise('cannot make the folder %s', folder)
   end
   local latest = 0
   for _, generation in pairs(listFiles(folder)) do
      latest = math.max(latest, generation)
   end
   return latest + 1
end

local function commit(folder, entries, generation)
   local files = listFiles(folder)
   for _, entry in ipairs(entries) do
      for _, part in ipairs(entry.parts or {}) do
         if not files[part.file] then
            raise('%s must be one folder for all the ranks, but %s is not in it', folder, part.file)
         end
      end
   end
   index.write(folder, entries, job.world().size)
   for file, own in pairs(files) do
      if own ~= generation then os.remove(paths.concat(folder, file)) end
   end
end

---@param state table
---@param folder string
return function(state, folder)
   local isFirst, together = job.world().rank == 0, exchange.together
   local generation = torch.DoubleTensor {
      together(NAME, isFirst and nextGeneration or tonumber, isFirst and folder or 0),
   }
   exchange.run { kind = 'BROADCAST', description = NAME, peer = 0, output = generation }
   local leaves = together(NAME, listLeaves, state, {}, {})
   local pieces = takePieces(leaves)
   local entries = merge(exchange.gatherTexts(json.encode(leaves), NAME), generation[1])
   together(NAME, writeOwn, folder, FILE:format(generation[1], job.world().rank), entries, pieces)
   together(NAME, function()
      if isFirst then commit(folder, entries, generation[1]) end
   end)
end
