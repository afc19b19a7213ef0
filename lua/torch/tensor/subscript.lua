---The operators `x[key]` and `x[key] = value`. A key is one of:
---
---* a number, for a slice along the first dimension;
---* a table with an entry for each leading dimension: a number, `{}` for all of it, `{first, last}`
---  or `{only}`;
---* a LongStorage with a position in every dimension;
---* a ByteTensor, for the elements where it is 1.
---
---Negative positions count from the end, and a scalar of integers, as `argmin` gives, may stand for
---one. A single element is read as a number, unless x is tracked.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local classes = require 'torch.internal.classes'
local gradients = require 'torch.internal.gradients'
local handles = require 'torch.internal.handles'
local results = require 'torch.internal.results'

local C, scope, raise = TH.C, TH.scope, TH.raise
local header, kindOf = handles.header, handles.kindOf
local tensor, position, describe = arguments.tensor, arguments.position, arguments.describe

---@class torch.Tensor
local Tensor = handles.Tensor

---Whether a tensor stands for a position. One of bytes is a mask.
local function isPosition(key)
   local own = header(key)
   return own.dim == 0 and own.dtype ~= C.TH_BYTE and not handles.isFloating(key)
end

---Inside a `TH.call`: a position in a table, as TH counts it.
local function placeOf(entry)
   if kindOf(entry) == 'tensor' and isPosition(entry) then
      entry = C.TH_item(entry)
      TH.check(C.TH_status() == C.TH_OK)
   end
   return position(entry, 'index')
end

---Applies one entry of a table to dimension `d` of `part`.
---@return any part a THTensor *
---@return integer d the dimension for the next entry
local function step(part, d, entry)
   if part == nil then return part, d end
   if type(entry) ~= 'table' then return C.TH_select(scope, part, d, placeOf(entry)), d end
   if entry[3] ~= nil then raise('index: a range is {first, last}, but got %d numbers', #entry) end
   local first, last = entry[1] or 1, entry[2] or entry[1]
   if last == nil then return part, d + 1 end
   return C.TH_between(scope, part, d, placeOf(first), placeOf(last)), d + 1
end

---Inside a `TH.call`: the view that a number or a table stands for.
---@return any part a THTensor *
local function pick(x, key)
   if type(key) == 'number' then return C.TH_select(scope, x, 0, position(key, 'index')) end
   local part, d, count = header(x), 0, #key
   if count > part.dim then
      raise('index: got %d indices for a tensor of %d dimensions', count, Tensor.dim(x))
   end
   -- No loop for the usual few, as one would keep the caller's loop from being compiled.
   if count > 0 then
      part, d = step(part, d, key[1])
   end
   if count > 1 then
      part, d = step(part, d, key[2])
   end
   if count > 2 then
      part, d = step(part, d, key[3])
   end
   for i = 4, count do
      part, d = step(part, d, key[i])
   end
   return part
end

local function read(x, key)
   local part = pick(x, key)
   if part ~= nil and part.dim == 0 then return results.number(part) end
   -- A key that takes everything still gives a tensor of its own.
   return handles.adopt(part == header(x) and C.TH_view(scope, x, part.shape) or part)
end

local function write(x, key, value)
   if type(value) == 'number' then return C.TH_fill(scope, pick(x, key), value) end
   return C.TH_copy(scope, pick(x, key), value)
end

---@return integer[]
local function coordinates(x, storage)
   if arguments.storage(storage, 'index').dtype ~= C.TH_LONG then
      raise('index: a position must be a torch.LongStorage, not %s', describe(storage))
   elseif #storage ~= Tensor.dim(x) then
      raise('index: got %d indices for a tensor of %d dimensions', #storage, Tensor.dim(x))
   end
   return storage:totable()
end

---On a CUDA device a mask may also be of floats, or of the type of x.
local function checkMask(x, mask)
   local dtype, isCuda = header(mask).dtype, header(mask).device ~= C.TH_CPU
   local isCudaMask = isCuda and (dtype == C.TH_FLOAT or dtype == header(tensor(x, 'index')).dtype)
   if dtype == C.TH_BYTE or isCudaMask then return mask end
   local hint = require('torch.internal.hints').forNumber(mask)
   hint = hint ~= '' and hint or '; see the method index'
   raise('index: a mask must be a torch.ByteTensor, not %s%s', describe(mask), hint)
end

---The hook behind `x[key]`.
---@param key any
---@return any value
---@return boolean? found
function Tensor:__index__(key)
   local kind = kindOf(key)
   if kind == 'number' and header(tensor(self, 'index')).dim == 1 then
      local value = C.TH_tryGet(scope, self, position(key, 'index'))
      if value == value then return value, true end
   end
   if kind == 'number' or kind == 'table' then
      return TH.call(read, tensor(self, 'index'), key), true
   end
   if kind == 'storage' then return TH.call(read, self, coordinates(self, key)), true end
   if kind == 'tensor' and isPosition(key) then return self[key:item()], true end
   if kind == 'tensor' then return self:maskedSelect(checkMask(self, key)), true end
   if key == 'grad' then return gradients.get(self), true end
   local attribute = kind == 'string' and require('torch.tensor.attributes')[key]
   if attribute then return attribute(tensor(self, key)), true end
   return false
end

---The hook behind `x[key] = value`. A number fills the part, and a tensor is copied into it.
---@param key any
---@param value any
---@return boolean done
function Tensor:__newindex__(key, value)
   local x, kind = tensor(self, 'index'), kindOf(key)
   if key == 'grad' then
      gradients.set(x, value)
      return true
   elseif key == 'requires_grad' or key == 'requiresGrad' then
      raise('cannot set the field %s of a tensor; call x:requireGrad(%s)', key, describe(value))
   elseif kind ~= 'number' and kind ~= 'table' and kind ~= 'storage' and kind ~= 'tensor' then
      return false
   elseif kind == 'tensor' and isPosition(key) then
      key, kind = key:item(), 'number'
   end
   if kindOf(value) ~= 'tensor' then
      value = tonumber(value)
         or raise('index: expected a number or a tensor to assign, got %s', describe(value))
      if kind == 'number' and C.TH_trySet(scope, x, position(key, 'index'), value) then
         return true
      end
   end
   if kind ~= 'tensor' then
      TH.call(write, x, kind == 'storage' and coordinates(x, key) or key, value)
   elseif type(value) == 'number' then
      x:maskedFill(checkMask(x, key), value)
   else
      x:maskedCopy(checkMask(x, key), value)
   end
   return true
end

handles.forEachType(function(each) classes.connectUserdataHooks(each.Tensor) end)
