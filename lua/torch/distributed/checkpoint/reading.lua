---Loads a checkpoint. Each rank reads what it needs into new tensors, and the state changes only
---once all have done so.
local TH = require 'torch.internal.TH'
local boxes = require 'torch.distributed.checkpoint.boxes'
local exchange = require 'torch.distributed.internal.exchange'
local handles = require 'torch.internal.handles'
local index = require 'torch.distributed.checkpoint.index'
local job = require 'torch.distributed.internal.job'
local parts = require 'torch.distributed.internal.parts'
local tree = require 'torch.internal.tree'

local raise, NAME = TH.raise, 'checkpoint.load'

-- Tensors

---@class torch.internal.CheckpointReader
---@field folder string
---@field own table<string, torch.internal.Stored>
---@field files table<string, table<string, torch.safetensors.Entry>>

---@param reader torch.internal.CheckpointReader
local function find(reader, entry, part)
   local path = paths.concat(reader.folder, part.file)
   reader.files[path] = reader.files[path] or torch.safetensors.open(path)
   local found = reader.files[path][part.name]
   if
      not found
      or found.code ~= entry.dtype
      or parts.show(found.shape) ~= parts.show(part.size)
   then
      raise('%s does not hold the %s that the index describes', path, part.name)
   end
   return found
end

local function readTensor(reader, entry, like)
   if like and parts.show(handles.sizesOf(like)) ~= parts.show(entry.shape) then
      raise(
         '%s is %s in the checkpoint, but %s here',
         index.nameOf(entry.path),
         parts.show(entry.shape),
         parts.show(handles.sizesOf(like))
      )
   end
   for _, part in ipairs(entry.parts) do
      if not like then find(reader, entry, part) end -- before memory is taken on the index's word
   end
   return boxes.make(like, assert(index.dtypeOf(entry.dtype)), entry.shape, function(piece, box)
      for _, each in ipairs(index.partsIn(entry, box)) do
         local part, common = each.part, each.common
         local stored = find(reader, entry, part):read()
         if index.checksumOf(stored) ~= part.crc32 then
            raise('%s is damaged: the checksum of %s is wrong', part.file, part.name)
         end
         boxes.view(piece, box.offset, common):copy(boxes.view(stored, part.offset, common))
         stored:set()
      end
   end)
end

-- The state

local Leaf = {}

---Puts a leaf in its place among nested tables.
local function nest(root, entry)
   local holder = root
   for depth, key in ipairs(entry.path) do
      local isLast = tree.deeper(depth - 1) == #entry.path
      if getmetatable(holder) or isLast and holder[key] then
         raise('the index has %s twice', index.nameOf(entry.path))
      end
      holder[key] = holder[key] or isLast and not entry.table and setmetatable(entry, Leaf) or {}
      holder = holder[key]
   end
end

---All that was saved, and the entries in which this rank had values of its own, by their names.
local function readIndex(folder)
   local saved, own, entries, ranks = {}, {}, index.read(folder)
   for _, entry in ipairs(entries) do
      if not entry.rank then
         nest(saved, entry)
      elseif ranks == job.world().size and entry.rank == job.world().rank and not entry.table then
         own[index.nameOf(entry.path)] = setmetatable(entry, Leaf)
      end
   end
   return saved, own
end

local function isObject(value)
   return type(value) == 'table' and type(value.loadStateDict) == 'function'
end

---What shows how an object's tensors are laid out. An optimizer has no state before its first step,
---but all of that is like the parameter that it is for.
local function modelOf(object, saved)
   if not torch.isTypeOf(object, 'optim.Optimizer') then return object:stateDict() end
   object:listTensors()
   local state, position = {}, 0
   for _, group in ipairs(object.paramGroups) do
      for _, x in ipairs(group.params) do
         position, state[position + 1] = position + 1, {}
         for key, leaf in pairs(saved.state and saved.state[position] or {}) do
            state[position][key] = type(leaf) == 'table' and leaf.dtype and x or nil
         end
      end
   end
   return { state = state }
end

local function checkNothingMissing(wanted, saved, path)
   for _, key in ipairs(tree.keys(wanted)) do
      local value = wanted[key]
      if saved[key] == nil and (isObject(value) or tree.any(value, torch.isTensor)) then
         raise('the checkpoint has no %s', index.nameOf(index.below(path, key)))
      end
   end
end

---The saved value, with its tensors laid out as those in `wanted` are.
local function read(reader, saved, wanted, path)
   local isShared = torch.isTensor(wanted) and TH.C.TH_isGlobal(wanted)
   saved = not isShared and reader.own[index.nameOf(path)] or saved
   local isLeaf, isModule = getmetatable(saved) == Leaf, torch.isTypeOf(wanted, 'nn.Module')
   if
      isLeaf and (isObject(wanted) or type(wanted) == 'table' and next(wanted) ~= nil)
      or torch.isTensor(wanted) and not (isLeaf and saved.dtype)
   then
      raise('%s is of another kind in the checkpoint', index.nameOf(path))
   elseif isLeaf and saved.dtype then
      return readTensor(reader, saved, torch.isTensor(wanted) and wanted or nil)
   elseif isLeaf then
      return saved.number and tonumber(saved.number) or saved.value
   end
   wanted = isObject(wanted) and modelOf(wanted, saved) or type(wanted) == 'table' and wanted or {}
   checkNothingMissing(wanted, saved, path)
   local values = {}
   for _, key in ipairs(tree.keys(saved)) do
      local longer = index.below(path, key)
      if isModule and wanted[key] == nil then raise('the model has no %s', index.nameOf(longer)) end
      values[key] = read(reader, saved[key], wanted[key], longer)
   end
   return values
end

local function readAll(state, folder)
   local saved, own = readIndex(folder)
   local reader, isWhole =
      { folder = folder, own = own, files = {} }, isObject(state) or not next(state)
   for key, value in pairs(isWhole and {} or saved) do
      local isPlain = getmetatable(value) == Leaf and not value.dtype
      if state[key] == nil and not isPlain then saved[key] = nil end
   end
   local ok, values = pcall(read, reader, saved, state, {})
   for _, entries in pairs(reader.files) do
      local _, any = next(entries)
      if any then any:close() end
   end
   if not ok then error(values, 0) end
   return values
end

-- Restoring

---Whether an object may still refuse what has been read for it. A module's keys and sizes are known
---to fit.
local function mayRefuse(x) return isObject(x) and not torch.isTypeOf(x, 'nn.Module') end

local function copyOf(x) return x:detach():clone() end

---Loads the objects that may refuse, and lists each with the state that it had.
local function offer(target, value, path, undo)
   if mayRefuse(target) then
      table.insert(undo, { target, tree.map(target:stateDict(), copyOf) })
      local ok, problem = pcall(target.loadStateDict, target, value)
      if not ok then
         raise(
            '%s does not fit: %s',
            path[1] and index.nameOf(path) or 'it',
            TH.withoutPlace(tostring(problem))
         )
      end
   elseif type(target) == 'table' and type(value) == 'table' and not isObject(target) then
      for _, key in ipairs(tree.keys(value)) do
         offer(target[key], value[key], index.below(path, key), undo)
      end
   end
end

---Loads all the rest.
local function restore(target, value)
   if isObject(target) then
      if not mayRefuse(target) then target:loadStateDict(value) end
   elseif torch.isTensor(target) then
      target:detach():copy(value)
   elseif type(target) == 'table' and type(value) == 'table' then
      for _, key in ipairs(tree.keys(value)) do
         target[key] = restore(target[key], value[key])
      end
   else
      return value
   end
   return target
end

---@param state table
---@param folder string
---@return table state
return function(state, folder)
   local values, undo = exchange.together(NAME, readAll, state, folder), {}
   local ok, problem = pcall(exchange.together, NAME, offer, state, values, {}, undo)
   if ok then return restore(state, values) end
   for i = #undo, 1, -1 do
      undo[i][1]:loadStateDict(undo[i][2])
   end
   error(problem, 0)
end
