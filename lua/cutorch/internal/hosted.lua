---Runs the C functions of Torch7's rocks on CUDA tensors. A rock's own CUDA half needs Torch7's THC
---and is not built, so its functions for floats, in `torch.FloatTensor.nn`, work on copies.
local torch = require 'torch'

---The copies for one call: of each storage by its address, and of each tensor.
---@alias cutorch.Copies { storages: table<number, torch.Storage[]>, tensors: table }

---A CUDA tensor as the same view of a copy of its storage, a module as a table of such, and any
---other value as it is.
---@param copies cutorch.Copies
---@param isField? boolean
local function toHost(copies, value, isField)
   if type(value) == 'table' and not isField then
      local fields = setmetatable({}, { __index = value, __newindex = value })
      for key, field in pairs(value) do
         if torch.isTensor(field) then rawset(fields, key, toHost(copies, field, true)) end
      end
      return fields
   end
   local name = torch.isTensor(value) and value:type():match('^torch%.Cuda(%w*)Tensor$')
   if not name then return value end
   local copy, storage = torch[(name == '' and 'Float' or name) .. 'Tensor'](), value:storage()
   copies.tensors[copy] = value
   if not storage then return copy end
   local pair = copies.storages[torch.pointer(storage)]
      or { storage, torch[(name == '' and 'Float' or name) .. 'Storage'](#storage):copy(storage) }
   copies.storages[torch.pointer(storage)] = pair
   return copy:set(pair[2], value:storageOffset(), value:size(), value:stride())
end

---@param copies cutorch.Copies
---@param ... any the results
local function bringBack(copies, ...)
   local originals = {}
   for _, pair in pairs(copies.storages) do
      originals[torch.pointer(pair[2])] = pair[1]:resize(#pair[2]):copy(pair[2])
   end
   for copy, tensor in pairs(copies.tensors) do
      local storage = copy:storage() and originals[torch.pointer(copy:storage())]
      if storage then
         tensor:set(storage, copy:storageOffset(), copy:size(), copy:stride())
      else
         tensor:resize(copy:size()):copy(copy)
      end
   end
   local results = table.pack(...)
   for i = 1, results.n do
      results[i] = copies.tensors[results[i]] or results[i]
   end
   return unpack(results, 1, results.n)
end

local function hosted(_, name)
   local functions = torch.FloatTensor.nn
   if not (functions and functions[name]) then return nil end
   return function(...)
      local copies, values = { storages = {}, tensors = {} }, table.pack(...)
      for i = 1, values.n do
         values[i] = toHost(copies, values[i])
      end
      return bringBack(copies, functions[name](unpack(values, 1, values.n)))
   end
end

torch.CudaTensor.nn = setmetatable({}, { __index = hosted })

-- The CUDA half of the module libNAME was libcuNAME.
table.insert(package.loaders, function(name)
   local host = name:match('^libcu(.+)')
   return host and package.loaded['lib' .. host] and function() end or nil
end)
