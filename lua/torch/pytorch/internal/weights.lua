---Finds a model's weights in a file of PyTorch's, which may be a whole checkpoint of its training.
local Builder = require 'torch.pytorch.internal.Builder'
local read = require 'torch.pytorch.internal.read'
local tablex = require 'pl.tablex'
local tree = require 'torch.internal.tree'

---Where the usual training programs put a model's state dict.
local USUAL = { 'state_dict', 'model', 'model_state_dict' }

---The tensors that a value has by name, if it has any.
---@return table<string, any>?
local function tensorsIn(value)
   local tensors = {}
   for key, item in pairs(type(value) == 'table' and not getmetatable(value) and value or {}) do
      if type(key) == 'string' and Builder.isTensor(item) then tensors[key] = item end
   end
   return next(tensors) and tensors
end

---The keys of a checkpoint's state dicts, each of which has more tensors than lie beside it.
---@return string[]
local function candidatesIn(checkpoint)
   local keys, beside = {}, tablex.size(tensorsIn(checkpoint) or {})
   for _, key in ipairs(tree.keys(checkpoint)) do
      if type(key) == 'string' and tablex.size(tensorsIn(checkpoint[key]) or {}) > beside then
         table.insert(keys, key)
      end
   end
   return keys
end

---@param stream torch.internal.Stream
---@return any
local function choose(stream, value)
   if type(value) ~= 'table' or getmetatable(value) then
      stream:refuse('it holds a single value, and no state dict')
   end
   for _, key in ipairs(USUAL) do
      local tensors = tensorsIn(value[key])
      if tensors then return tensors end
   end
   local candidates = candidatesIn(value)
   if candidates[2] then
      local format = 'it has several state dicts (%s). Take one from torch.pytorch.load'
      stream:refuse(format, table.concat(candidates, ', ', 1, math.min(#candidates, 8)))
   end
   local tensors = tensorsIn(candidates[1] and value[candidates[1]] or value)
   if not tensors then stream:refuse('it holds no state dict') end
   return tensors
end

---@param stream torch.internal.Stream
---@param lazy? boolean whether to give entries, as `safetensors.open` does
---@return table<string, any>
return function(stream, lazy)
   local tensors = choose(stream, read(stream, { strict = true, lazy = lazy }))
   for name, entry in pairs(lazy and tensors or {}) do
      if type(entry) ~= 'table' then
         stream:refuse('%q is an array of NumPy, not a tensor', name)
      end
      tensors[name] = entry:named(name)
   end
   return tensors
end
