---How distributions read their arguments. They compute in float where those have 16 bits, and round
---once at the end. A `like` is an empty tensor that stands for a type and a device.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local autocast = require 'torch.autograd.autocast'
local handles = require 'torch.internal.handles'
local options = require 'torch.internal.options'
local results = require 'torch.internal.results'
local settings = require 'torch.internal.settings'
local torch = require 'torch'

local C, ops, raise, header = TH.C, torch.ops, TH.raise, handles.header

local operands = {}

operands.KIND = options.union(options.tensor, options.number)

-- Types

---The type and the device in which two tensors meet, by the rule of any op.
---@param name string
---@param a torch.Tensor
---@param b torch.Tensor
---@return torch.Tensor like
function operands.meet(name, a, b)
   local dtype = C.TH_promotedType(TH.scope, header(a).dtype, header(b).dtype)
   if dtype < 0 or header(a).device ~= header(b).device then
      local message = '%s: expected tensors of one type on one device, got a %s and a %s'
      raise(message, name, a:type(), b:type())
   end
   return handles.newTensor(dtype, header(a).device)
end

---That of the floating tensors among some numbers and tensors, or else the default.
---@param name string
---@param ... torch.Tensor|number
---@return torch.Tensor like
function operands.likeOf(name, ...)
   local like, device = nil, handles.default.device()
   for _, x in ipairs { ... } do
      if type(x) ~= 'number' then
         if handles.isFloating(x) then like = operands.meet(name, like or x, x) end
         device = header(x).device
      end
   end
   return like or handles.newTensor(settings.floating(), device)
end

---A tensor in the type of `like`, or a number as a scalar of that type on its device.
---@param x torch.Tensor|number
---@param like torch.Tensor
---@return torch.Tensor
function operands.as(x, like)
   local dtype, device = header(like).dtype, header(like).device
   if type(x) == 'number' then return handles.apply(C.TH_full, dtype, device, results.SCALAR, x) end
   return header(x).dtype == dtype and x or handles.apply(C.TH_cast, x, dtype)
end

---The same for the type in which `like` is computed.
---@param x torch.Tensor|number
---@param like torch.Tensor
---@return torch.Tensor
function operands.wide(x, like)
   if handles.isNarrow(like) then like = handles.newTensor(C.TH_FLOAT, header(like).device) end
   return operands.as(x, like)
end

---What was computed, in the type of `like`. Under an autocast it stays float, as a loss does.
---@param x torch.Tensor
---@param like torch.Tensor
---@return torch.Tensor
function operands.result(x, like) return autocast.current and x or operands.as(x, like) end

-- Shapes

---@param name string
---@param a integer[]
---@param b integer[]
---@return integer[] shape that to which both expand
function operands.broadcast(name, a, b)
   local shape, count = {}, math.max(#a, #b)
   for d = 1, count do
      local m, n = a[d - count + #a] or 1, b[d - count + #b] or 1
      if m ~= n and m ~= 1 and n ~= 1 then
         local message = '%s: the sizes %s and %s do not broadcast'
         raise(message, name, table.concat(a, 'x'), table.concat(b, 'x'))
      end
      shape[d] = m == 1 and n or m
   end
   return shape
end

---@param first integer[]
---@param second integer[]
---@return integer[]
function operands.join(first, second)
   return table.move(second, 1, #second, #first + 1, { unpack(first) })
end

local SIZES = options.listOf(options.count)

---A shape that is given as sizes, a list, a LongStorage, or the option `key`.
---@param name string
---@param key string
---@param ... any
---@return integer[]
function operands.shape(name, key, ...)
   local given = select('#', ...) == 1 and type(...) ~= 'number' and ... or { ... }
   if type(given) == 'table' and type(next(given)) == 'string' then
      return operands.shape(name, key, options.known(given, { [key] = true }, name)[key])
   end
   return options.check(name, key, SIZES, torch.isStorage(given) and given:totable() or given)
end

---Sums over the last dimension, and drops it.
---@param x torch.Tensor
---@return torch.Tensor
function operands.sumLast(x)
   local shape = handles.sizesOf(x)
   table.remove(shape)
   return ops.reshape(ops.sum(x, -1), shape)
end

-- Values

---Refuses x if `test` fails for an element. That waits for x's device, and a graph has no values.
---@param d torch.distributions.Distribution
---@param rule string
---@param x torch.Tensor
---@param test fun(x: torch.Tensor): torch.Tensor gives a mask
function operands.validate(d, rule, x, test)
   if not d.validateArgs or TH.isCapturing() or x:nElement() == 0 then return end
   local elements = ops.reshape(x:detach(), { x:nElement() })
   local isRight = test(elements)
   if isRight:all() then return end
   raise('%s: %s, not %s', torch.type(d), rule, elements:maskedSelect(isRight:eq(0))[1])
end

---@param x torch.Tensor
---@return torch.Tensor mask
function operands.isNumber(x) return x:eq(x) end

---@param x torch.Tensor
---@return torch.Tensor mask
function operands.isProbability(x) return x:ge(0):cmul(x:le(1)) end

local CHANCES = { probs = operands.KIND, logits = operands.KIND, validateArgs = true }

---Reads `({probs = p})`, `({logits = l})` or `(p, options)`.
---@param name string
---@param first any
---@param second any
---@return any options with `validateArgs`, and either `probs` or `logits`
function operands.chances(name, first, second)
   local isByPosition = first ~= nil and type(first) ~= 'table'
   if not isByPosition and second ~= nil then
      raise('%s: expected one table of options, but %s follows', name, arguments.describe(second))
   end
   local given = options.reader(name, CHANCES)(isByPosition and (second or {}) or first)
   if (isByPosition and 1 or 0) + (given.probs and 1 or 0) + (given.logits and 1 or 0) ~= 1 then
      raise('%s: give either probs or logits', name)
   end
   if isByPosition then given.probs = options.read(name, 'probs', operands.KIND, first) end
   return given
end

return operands
