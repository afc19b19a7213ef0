---Checks and dimension rules that the modules over tables share.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local axes = require 'nn.layers.internal.axes'
local handles = require 'torch.internal.handles'
local narrow = require 'nn.layers.internal.narrow'
local passes = require 'nn.protocol.passes'
local tree = require 'torch.internal.tree'

local C, scope, kindOf = TH.C, TH.scope, handles.kindOf

local lists = {}

---Whether y is a tensor of as many elements as x, and of its type but for precision.
local function matches(x, y)
   return (getmetatable(x) == getmetatable(y) or kindOf(y) == 'tensor' and narrow.areAkin(x, y))
      and C.TH_count(x) == C.TH_count(y)
end

---Whether an autocast lets tensors of different types meet.
local function mayMix(x, y)
   if kindOf(x) ~= 'tensor' or kindOf(y) ~= 'tensor' then return false end
   x, y = handles.header(x), handles.header(y)
   return x.device == y.device and C.TH_promotedType(scope, x.dtype, y.dtype) >= 0
end

---Raises the error that `module` wanted something other than `value`.
---@param module nn.Module
---@param wanted string
---@param value any
function lists.refuse(module, wanted, value)
   TH.raise('%s: expected %s, got %s', torch.type(module), wanted, tree.describe(value))
end

---@param module nn.Module
---@param value any
---@param role? string 'input' by default
---@return table value
function lists.table(module, value, role)
   if type(value) ~= 'table' then
      lists.refuse(module, 'a table as ' .. (role or 'input'), value)
   end
   return value
end

---@param module nn.Module
---@param value any
---@param role? string 'input' by default
---@return torch.Tensor value
function lists.tensor(module, value, role)
   if kindOf(value) ~= 'tensor' then
      lists.refuse(module, 'a tensor as ' .. (role or 'input'), value)
   end
   return value
end

---Checks for a list of one or more tensors.
---@param module nn.Module
---@param list any
---@return integer count
---@return boolean tracked whether the pass on them is functional
function lists.tensors(module, list)
   local count, tracked = type(list) == 'table' and #list or 0, passes.isFunctional()
   for i = 1, math.max(count, 1) do
      if count == 0 or kindOf(list[i]) ~= 'tensor' then
         lists.refuse(module, 'a table of tensors as input', list)
      end
      tracked = tracked or C.TH_isTracked(scope, list[i])
   end
   return count, tracked
end

---Whether two tensors have one type and equally many elements.
---@param x torch.Tensor
---@param y any
---@return boolean
function lists.pairOff(x, y)
   return (getmetatable(x) == getmetatable(y) or mayMix(x, y)) and C.TH_count(x) == C.TH_count(y)
end

---Like `tensors`, for those whose elements must pair off.
---@param module nn.Module
---@param list any
---@return integer count
---@return boolean tracked
function lists.operands(module, list)
   local count, tracked = lists.tensors(module, list)
   for i = 2, count do
      if not lists.pairOff(list[1], list[i]) then
         lists.refuse(module, 'tensors of one type and size', list)
      end
   end
   return count, tracked
end

---Checks that `gradOutput` suits an output like the tensor `output`.
---@param module nn.Module
---@param output torch.Tensor
---@param gradOutput any
function lists.checkGradient(module, output, gradOutput)
   if not matches(output, gradOutput) then
      lists.refuse(module, tree.describe(output) .. ' as gradOutput', gradOutput)
   end
end

---The dimension of x that `module.dimension` means. A negative one counts from the end, and a
---positive one skips the batch if x has one dimension more than `module.nInputDims`.
---@param module nn.Module
---@param x torch.Tensor
---@return integer
function lists.dimension(module, x)
   local dim = arguments.integer(module.dimension, module.__typename)
   return axes.ofSample(module, x, dim, module.nInputDims)
end

---`type` for a module whose buffers hold the tables of others, which it must not convert.
---@param module nn.Module
---@param name string
---@param cache? table
---@return nn.Module module
function lists.typeWithoutBuffers(module, name, cache)
   if name then nn.utils.clear(module, 'output', 'gradInput') end
   return nn.Module.type(module, name, cache)
end

---`lists.operands` for a backward pass, whose forward one may have been under an autocast.
---@param module nn.Module
---@param list any
---@param gradOutput any
---@return integer count
function lists.checkGradients(module, list, gradOutput)
   local count = lists.tensors(module, list)
   for i = 2, count do
      if not matches(list[1], list[i]) then
         lists.refuse(module, 'tensors of one type and size', list)
      end
   end
   lists.checkGradient(module, list[1], gradOutput)
   return count
end

---@param list torch.Tensor[]
---@return boolean mixed whether they differ in type
function lists.isMixed(list)
   for i = 2, #list do
      if getmetatable(list[i]) ~= getmetatable(list[1]) then return true end
   end
   return false
end

---Whether a list's tensors are combined in float: they differ in type, or are narrow and would be
---rounded more than once.
---@param list torch.Tensor[]
---@return boolean
function lists.needsFloat(list) return lists.isMixed(list) or #list > 2 and narrow.is(list[1]) end

return lists
