---For modules that write their own passes: filling `output` and `gradInput`, which may be nested
---tables, in the tensors that they held before.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local tree = require 'torch.internal.tree'

local C, scope, kindOf = TH.C, TH.scope, handles.kindOf

local buffers = {}

---`buffer` if it is a tensor of the type of `like`, and otherwise an empty one that is.
---@param buffer any
---@param like torch.Tensor
---@return torch.Tensor
function buffers.tensor(buffer, like)
   return getmetatable(buffer) == getmetatable(like) and buffer or like.new()
end

---`buffer` cut to at most `count` items, or a new table if it is none.
---@param buffer any
---@param count integer
---@return table
function buffers.list(buffer, count)
   if type(buffer) ~= 'table' then return {} end
   while #buffer > count do
      buffer[#buffer] = nil
   end
   return buffer
end

---`buffer` without the keys that the table `like` lacks, or a new table if it is none.
---@param buffer any
---@param like table
---@return table
function buffers.table(buffer, like)
   if type(buffer) ~= 'table' or buffer == like then return {} end
   for key in pairs(buffer) do
      if like[key] == nil then buffer[key] = nil end
   end
   return buffer
end

---Gives `buffer` the structure of `value`, and calls `fill` on each pair of tensors.
local function mirror(buffer, value, fill)
   local kind = kindOf(value)
   if kind == 'tensor' then return fill(buffers.tensor(buffer, value), value) end
   if kind ~= 'table' then return fill(nil, value) end
   buffer = buffers.table(buffer, value)
   for key, item in pairs(value) do
      buffer[key] = mirror(buffer[key], item, fill)
   end
   return buffer
end

local function assign(buffer, value)
   if not buffer then return value end
   TH.call(C.TH_assign, scope, buffer, value)
   return buffer
end

local function zero(buffer, value) return buffer and buffer:resizeAs(value):zero() or 0 end

---A deep copy of `value`, in the tensors of `buffer` where they will do.
---@param buffer any
---@param value any
---@return any buffer
function buffers.copy(buffer, value) return mirror(buffer, value, assign) end

---Likewise, zeros with the structure and the sizes of `value`.
---@param buffer any
---@param value any
---@return any buffer
function buffers.zeros(buffer, value) return mirror(buffer, value, zero) end

---Whether a gradient counts as zero, whatever it is added to: it is nil, 0 or an empty tensor.
---@param gradient any
---@return boolean
function buffers.isNothing(gradient)
   if kindOf(gradient) == 'tensor' then return gradient:nElement() == 0 end
   return gradient == nil or gradient == 0
end

local isNothing = buffers.isNothing

local function sumOfTables(buffer, a, b)
   if type(buffer) ~= 'table' then buffer = {} end
   for key in pairs(buffer) do
      if a[key] == nil and b[key] == nil then buffer[key] = nil end
   end
   for key, item in pairs(a) do
      buffer[key] = buffers.sum(buffer[key], item, b[key])
   end
   for key, item in pairs(b) do
      if a[key] == nil then buffer[key] = buffers.copy(buffer[key], item) end
   end
   return buffer
end

---The sum of two gradients, in `buffer`, which may be the first.
---@param buffer any
---@param a any
---@param b any
---@return any buffer
function buffers.sum(buffer, a, b)
   if isNothing(a) and b ~= nil then return buffers.copy(buffer, b) end
   if isNothing(b) then return rawequal(buffer, a) and a or buffers.copy(buffer, a) end
   local kind = kindOf(a)
   if kind ~= kindOf(b) or kind == 'tensor' and C.TH_count(a) ~= C.TH_count(b) then
      TH.raise('cannot add the gradients %s and %s', tree.describe(a), tree.describe(b))
   end
   if kind == 'table' then return sumOfTables(buffer, a, b) end
   if kind ~= 'tensor' then return a + b end
   return buffers.tensor(buffer, a):add(a, getmetatable(b) == getmetatable(a) and b or b:typeAs(a))
end

return buffers
