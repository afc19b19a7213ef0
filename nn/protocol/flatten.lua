---Moves tensors into one storage, so that an optimizer can treat them as one vector.
local TH = require 'torch.internal.TH'
local extentOf = require 'torch.tensor.extent'

---Groups the tensors by storage, in the order in which each storage first appears.
---@param tensors torch.Tensor[]
---@return torch.Tensor[][]
local function byStorage(tensors)
   local groups, groupOf = {}, {}
   for _, x in ipairs(tensors) do
      if x:type() ~= tensors[1]:type() then
         TH.raise(
            'getParameters: cannot put a %s and a %s in one vector',
            tensors[1]:type(),
            x:type()
         )
      end
      local key = x:nElement() > 0 and torch.pointer(x:storage())
      if key and not groupOf[key] then
         groupOf[key] = {}
         table.insert(groups, groupOf[key])
      end
      if key then table.insert(groupOf[key], x) end
   end
   return groups
end

---The stretches of a storage that its tensors span, in order. Tensors that overlap share a stretch,
---and so go on sharing their elements.
---@param group torch.Tensor[]
---@return { first: integer, size: integer, tensors: torch.Tensor[] }[]
local function stretchesOf(group)
   table.sort(group, function(a, b) return a:storageOffset() < b:storageOffset() end)
   local stretches = {}
   for _, x in ipairs(group) do
      local last = stretches[#stretches]
      if not last or x:storageOffset() >= last.first + last.size then
         last = { first = x:storageOffset(), size = 0, tensors = {} }
         table.insert(stretches, last)
      end
      last.size = math.max(last.size, x:storageOffset() + extentOf(x) - last.first)
      table.insert(last.tensors, x)
   end
   return stretches
end

local function moveInto(flat, x, offset)
   x:set(x.new(flat:storage(), offset, x:size(), x:stride()):copy(x))
end

---@param tensors? torch.Tensor[]
---@return torch.Tensor flat a vector over all their elements, which they view from now on
return function(tensors)
   if not tensors or #tensors == 0 then return torch.Tensor() end
   local moves, size = {}, 0
   for _, group in ipairs(byStorage(tensors)) do
      for _, stretch in ipairs(stretchesOf(group)) do
         for _, x in ipairs(stretch.tensors) do
            table.insert(moves, { x, size + 1 + x:storageOffset() - stretch.first })
         end
         size = size + stretch.size
      end
   end
   local flat = tensors[1].new(size):zero()
   for _, move in ipairs(moves) do
      torch.noGrad(moveInto, flat, move[1], move[2])
   end
   return flat
end
