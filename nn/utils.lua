---Helpers for modules, mostly over tensors in nested tables.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

---Helpers for modules and for training.
---@class nn.utils
local utils = {}
nn.utils = utils

---As for a local tensor, the views of one storage stay so.
local function convertGlobal(x, converted, cache)
   local own, like = handles.header(x), handles.header(converted)
   local key = tostring(own.storage)
   cache[key] = cache[key]
      or { handles.apply(TH.C.TH_convertStorage, x, like.dtype, like.device), x:detach() }
   local storage = handles.header(cache[key][1]).storage
   TH.call(TH.C.TH_setStorage, TH.scope, converted, storage, own.offset, own.shape, own.stride)
   if like.device ~= TH.C.TH_CPU then require('torch.distributed.internal.job').reachesDevices() end
end

local function convertTensor(x, name, cache)
   if cache[x] then return cache[x] end
   if x:type() == name then return x end
   local converted, storage = x.new():type(name), not TH.C.TH_isGlobal(x) and x:storage()
   if TH.C.TH_isGlobal(x) then
      convertGlobal(x, converted, cache)
   elseif storage and x:nElement() > 0 then
      local key = torch.pointer(storage)
      -- The entry holds the old storage too, so that no other can come to have its address.
      cache[key] = cache[key] or { x.new(storage, 1):detach():type(name):storage(), storage }
      converted:set(cache[key][1], x:storageOffset(), x:size(), x:stride())
      if x:dim() == 0 then converted = x:detach():type(name) end
   end
   local grad = gradients.accumulator(x)
   if gradients.isHeld(x) and handles.isFloating(converted) then
      handles.become(x, converted)
      converted = x
   end
   cache[x] = converted
   if grad then gradients.attach(converted, convertTensor(grad, name, cache)) end
   return converted
end

---Converts the tensors in a value to the named type, in place within tables and modules. Those that
---shared a storage share one afterwards. One that has been tracked, or given to an optimizer, is
---itself changed; any other is replaced, as in Torch7.
---@param value any
---@param name string such as 'torch.FloatTensor'
---@param cache? table remembers what has been converted
---@return any
function utils.recursiveType(value, name, cache)
   cache = cache or {}
   if torch.isTensor(value) then return convertTensor(value, name, cache) end
   if type(value) ~= 'table' or cache[value] then return value end
   cache[value] = value
   if torch.isTypeOf(value, 'nn.Module') or torch.isTypeOf(value, 'nn.Criterion') then
      value:type(name, cache)
   elseif torch.type(value) == 'table' then
      for key, item in pairs(value) do
         value[key] = utils.recursiveType(item, name, cache)
      end
   end
   return value
end

---Makes `target` mirror the structure of `source`, and calls `visit` on each pair of tensors.
---@param trim boolean whether to drop what the target has beyond the source
local function mirror(name, trim, target, source, visit, ...)
   if torch.isTensor(source) then
      if not torch.isTensor(target) then target = source.new() end
      visit(target, source, ...)
      return target
   end
   if type(source) ~= 'table' then
      TH.raise('%s: expected nested tensors, got %s', name, tree.describe(source))
   end
   target = type(target) == 'table' and target or { target }
   for key, item in pairs(source) do
      target[key] = mirror(name, trim, target[key], item, visit, ...)
   end
   for key in pairs(trim and target or {}) do
      if source[key] == nil then target[key] = nil end
   end
   return target
end

local function resizeAs(target, source) target:resizeAs(source) end
local function copy(target, source) target:resizeAs(source):copy(source) end
local function add(target, source, factor) target:add(factor, source) end
local function fill(target, _, value) target:fill(value) end

---Gives `target`, which may be nil, the structure and the sizes of `source`.
---@return any target
---@return any source
function utils.recursiveResizeAs(target, source)
   return mirror('recursiveResizeAs', true, target, source, resizeAs), source
end

---Makes `target`, which may be nil, a copy of `source`.
---@return any target
---@return any source
function utils.recursiveCopy(target, source)
   return mirror('recursiveCopy', true, target, source, copy), source
end

---Adds `factor` times `source` to `target`.
---@param factor number
---@return any target
---@return any source
---@overload fun(target: any, source: any): any, any
function utils.recursiveAdd(target, factor, source)
   if source == nil then return utils.recursiveAdd(target, 1, factor) end
   return mirror('recursiveAdd', false, target, source, add, factor), source
end

---Fills every tensor in `target`.
---@param value number
---@return any target
function utils.recursiveFill(target, value)
   return mirror('recursiveFill', false, target, target, fill, value)
end

---A view of x with a dimension of size 1 inserted, by default at the front.
---@param x torch.Tensor
---@param dim? integer
---@return torch.Tensor
---@overload fun(result: torch.Tensor, x: torch.Tensor, dim?: integer): torch.Tensor
function utils.addSingletonDimension(x, dim, ...)
   local name = 'addSingletonDimension'
   if torch.isTensor(dim) then
      return x:set(utils.addSingletonDimension(dim --[[@as torch.Tensor]], ...))
   end
   return ops.unsqueeze(arguments.tensor(x, name), arguments.dim(dim or 1, name))
end

---Views `input` under other sizes, through a copy in `result` if it is not contiguous.
---@param result? torch.Tensor
---@param input torch.Tensor
---@param ... integer|torch.Storage
---@return torch.Tensor result
function utils.contiguousView(result, input, ...)
   return (result or input.new()):view(input:contiguous(), ...)
end

---Empties the named fields: a tensor becomes an empty one, a table an empty table, anything else
---nil.
---@generic T
---@param holder T
---@param ... string|string[]
---@return T holder
function utils.clear(holder, ...)
   local first = ...
   for _, name in ipairs(type(first) == 'table' and first or { ... }) do
      local value = holder[name]
      holder[name] = torch.isTensor(value) and value.new() or type(value) == 'table' and {} or nil
   end
   return holder
end
