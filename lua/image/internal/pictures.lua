---What the functions of `image` share: checks of their arguments, and the way to TH. Each takes the
---name to blame in an error.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C, raise, describe = TH.C, TH.raise, arguments.describe

local pictures = {}

---A tensor's sizes, as in '3x4x5'.
---@param x torch.Tensor
---@return string
function pictures.shape(x)
   return x:dim() > 0 and table.concat(x:size():totable(), 'x') or 'no dimensions'
end

---Checks an image, and measures it.
---@param x any
---@param name string
---@return integer height
---@return integer width
---@return integer channels
function pictures.size(x, name)
   local dim = arguments.tensor(x, name):dim()
   if dim ~= 2 and dim ~= 3 or x:nElement() == 0 then
      raise('%s: expected [channels x] height x width, got %s', name, pictures.shape(x))
   end
   return x:size(dim - 1), x:size(dim), dim == 3 and x:size(1) or 1
end

---The part of an image whose corner is at (left, top), counting from 0.
---@param x torch.Tensor
---@return torch.Tensor view
function pictures.region(x, left, top, width, height)
   return x:narrow(x:dim() - 1, top + 1, height):narrow(x:dim(), left + 1, width)
end

---An image of the type and the channels of `like`, whose pixels are not set.
---@param like torch.Tensor
---@param height integer
---@param width integer
---@return torch.Tensor
function pictures.new(like, height, width)
   return like:dim() == 3 and like.new(like:size(1), height, width) or like.new(height, width)
end

---@param x torch.Tensor
---@return boolean
function pictures.isBytes(x) return handles.header(x).dtype == C.TH_BYTE end

---What `choices` holds for the word that the caller gave.
---@param word any
---@param choices table<string, any>
---@param what string what the word stands for
---@param name string
---@return any
function pictures.choose(word, choices, what, name)
   if choices[word] ~= nil then return choices[word] end
   local words = {}
   for each in pairs(choices) do
      words[#words + 1] = each
   end
   table.sort(words)
   raise(
      '%s: the %s must be one of %s, not %s',
      name,
      what,
      table.concat(words, ', '),
      describe(word)
   )
end

---Arguments that come either in order or in a table by name, as a table by name.
---@param names string[] in their order
---@return table<string, any>
function pictures.named(names, ...)
   local first = ...
   local isTable = type(first) == 'table' and not torch.typename(first)
   if select('#', ...) == 1 and isTable and first[1] == nil then return first end
   local named = {}
   for i, name in ipairs(names) do
      named[name] = select(i, ...)
   end
   return named
end

---Gives a result argument, if there is one, the shape and the values of `value`.
---@param result torch.Tensor?
---@param value torch.Tensor
---@param name string
---@return torch.Tensor
function pictures.deliver(result, value, name)
   if not result then return value end
   if result:type() ~= value:type() then
      raise('%s: the result must be a %s, not a %s', name, value:type(), result:type())
   end
   return result:resizeAs(value):copy(value)
end

---Makes `f([result,] source, ...)` of `compute(result or nil, source, ...)`, which returns a new
---tensor. So a result may overlap the source.
---@param name string
---@param compute function
---@param tensors? integer how many tensors the arguments start with, without a result; 1 by default
---@return function
function pictures.withResult(name, compute, tensors)
   return function(...)
      if not torch.isTensor((select((tensors or 1) + 1, ...))) then return compute(nil, ...) end
      return pictures.deliver(arguments.tensor((...), name), compute(...), name)
   end
end

local function attempt(work, ...)
   local value = work(...)
   if C.TH_status() == C.TH_INVALID then return false, ffi.string(C.TH_takeError()) end
   return value
end

---Like `TH.call` for one result, but an error starts with `name`.
---@param name string
---@param work function
---@return any
function pictures.call(name, work, ...)
   local value, problem = TH.call(attempt, work, ...)
   if problem then raise('%s: %s', name, problem) end
   return value
end

local function applyOp(op, ...) return handles.adopt(op(TH.scope, ...)) end

---Calls a function of TH that takes a scope and returns a tensor. The arguments must be checked.
---@param name string
---@param op any
---@return torch.Tensor
function pictures.apply(name, op, ...) return pictures.call(name, applyOp, op, ...) end

---Checks a tensor for TH's pixel work, through which no gradient passes.
---@param x any
---@param name string
---@return torch.Tensor
function pictures.untracked(x, name)
   if C.TH_staysTracked(TH.scope, arguments.tensor(x, name)) then
      raise('%s: has no gradient, so it cannot take a tracked tensor; detach it', name)
   end
   return x
end

---Checks a tensor, and fetches it if it is on another device.
---@param x any
---@param name string
---@return torch.Tensor
function pictures.onHost(x, name)
   return handles.header(arguments.tensor(x, name)).device == C.TH_CPU and x
      or handles.toDevice(x, C.TH_CPU)
end

---Like `pictures.apply`, for pixel work on x. That runs on the CPU, but the result lies beside x.
---@param name string
---@param op any
---@param x any
---@return torch.Tensor
function pictures.process(name, op, x, ...)
   local y = pictures.apply(name, op, pictures.onHost(pictures.untracked(x, name), name), ...)
   local device = handles.header(x).device
   return device == C.TH_CPU and y or handles.toDevice(y, device)
end

return pictures
