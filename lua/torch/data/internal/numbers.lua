---Gives each column of Lua numbers one type for the life of a loader: that which suits its first
---batch. This runs in the loop's thread, where batches come in order, so workers have no say in it.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local memory = require 'torch.data.internal.memory'
local torch = require 'torch.internal.package'

local C = TH.C

local numbers = {}

---A column that waits for its type. Until then `holder[key]`, in the batch, is a DoubleTensor.
---@class torch.internal.NumberColumn
---@field holder table
---@field key any
---@field path string the way to it within a sample

---A floating type may round a number, but not to infinity.
local function holds(dtype, number)
   local overflows = math.abs(number) < math.huge
      and math.abs(C.TH_rounded(dtype, number)) == math.huge
   return C.TH_holds(dtype, number) and not overflows
end

---@param vector torch.Tensor
---@param typeName string
---@return integer? row the first whose number the type cannot hold
local function findMisfit(vector, typeName)
   local dtype = handles.typeNamed[typeName].dtype
   local data = vector:data() --[[@as number[] ]]
   for row = 1, vector:nElement() do
      if not holds(dtype, data[row - 1]) then return row end
   end
end

local function firstTypeOf(vector)
   for _, typeName in ipairs { 'torch.LongTensor', torch.getdefaulttensortype() } do
      if not findMisfit(vector, typeName) then return typeName end
   end
   return 'torch.DoubleTensor'
end

local MISFIT = 'DataLoader: sample %d: %s is %s, which does not fit a %s, %s; '
   .. "give the loader numberType = 'torch.DoubleTensor'"

---Replaces the columns of numbers in a batch by tensors of their types.
---@param loader torch.DataLoader
---@param batch torch.internal.Batch
function numbers.settle(loader, batch)
   local types = loader.columnTypes or {}
   local allocate = loader.pinMemory and memory.pinned or memory.ordinary
   loader.columnTypes = types
   for _, column in ipairs(batch.numbers or {}) do
      local vector = column.holder[column.key]
      local typeName = loader.numberType or types[column.path] or firstTypeOf(vector)
      local row = findMisfit(vector, typeName)
      if row then
         local origin = loader.numberType and 'the numberType' or 'its type since the first batch'
         local number = ('%.16g'):format(vector[row])
         TH.raise(MISFIT, batch.indices[row], column.path, number, typeName, origin)
      end
      types[column.path] = typeName
      column.holder[column.key] = allocate(typeName, { vector:nElement() }):copy(vector)
   end
end

return numbers
