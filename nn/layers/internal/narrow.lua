---Half and bfloat16 in layers. One of several arithmetic steps computes in float and rounds its
---result once, and whole numbers that name rows or planes never pass through 16 bits.
local TH = require 'torch.internal.TH'
local autocast = require 'torch.autograd.autocast'
local handles = require 'torch.internal.handles'
local precision = require 'nn.protocol.precision'
local tree = require 'torch.internal.tree'

local C, header = TH.C, handles.header

local narrow = {}

local function typeOf(x) return handles.typeOf(header(x)) end

narrow.is, narrow.widened = handles.isNarrow, handles.widened
narrow.areAkin, narrow.like = precision.areAkin, precision.fitted

---A number as an element of x would hold it.
---@param number number
---@param x torch.Tensor
---@return number
function narrow.rounded(number, x)
   return narrow.is(x) and C.TH_rounded(typeOf(x).dtype, number) or number
end

---A result that was computed in float, in the type of the tensors in `input` if they have but one.
---@param result torch.Tensor
---@param input any
---@return torch.Tensor
function narrow.result(result, input)
   local first
   local isMixed = tree.any(input, function(x)
      first = first or x
      return getmetatable(x) ~= getmetatable(first)
   end)
   return isMixed and result or narrow.like(result, first)
end

---Calls `f(module, ...)` with its other arguments widened, and with no op making them narrow again.
---@param f function
---@param module nn.Module
---@param ... any
---@return any ...
function narrow.inFloat(f, module, ...)
   return autocast.within(autocast.FLOAT, f, module, unpack(tree.map({ ... }, narrow.widened)))
end

---A layer's `compute` that runs `formula` in float and rounds its result. Under an autocast the
---result stays a float where PyTorch's does: on a device, or anywhere if `alwaysFloat`.
---@param formula fun(module: nn.Module, input: any): torch.Tensor
---@param alwaysFloat? boolean
---@return fun(module: nn.Module, input: any): torch.Tensor
function narrow.formula(formula, alwaysFloat)
   return function(module, input)
      if not (autocast.current or tree.any(input, narrow.is)) then return formula(module, input) end
      local result = narrow.inFloat(formula, module, input)
      if autocast.current and (alwaysFloat or handles.isOnDevice(result)) then return result end
      return narrow.result(result, input)
   end
end

---Refuses a narrow tensor of whole numbers up to `last` if it cannot tell those apart.
---@param module nn.Module
---@param x torch.Tensor
---@param last integer
---@return torch.Tensor x
function narrow.checkHolds(module, x, last)
   local most = 2 ^ typeOf(x).digits
   if narrow.is(x) and last > most then
      local text = '%s: a %s holds whole numbers only up to %d, not up to %d'
      TH.raise(text, module.__typename, x:type(), most, last)
   end
   return x
end

---A layer's method `type` that makes longs of the named fields, which hold whole numbers, where it
---would make them narrow.
---@param ... string
---@return fun(module: nn.Module, name?: string, cache?: table): any
function narrow.keepingWhole(...)
   local fields = { ... }
   return function(module, name, cache)
      local before = {}
      for _, field in ipairs(fields) do
         before[field] = module[field]
      end
      local result = nn.Module.type(module, name, cache)
      for field, whole in pairs(name and before or {}) do
         if narrow.is(module[field]) then module[field] = whole:long() end
      end
      return result
   end
end

return narrow
