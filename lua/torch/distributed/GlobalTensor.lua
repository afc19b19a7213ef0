---Tensors that span the ranks of a job.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local exchange = require 'torch.distributed.internal.exchange'
local global = require 'torch.distributed.internal.global'
local handles = require 'torch.internal.handles'
local job = require 'torch.distributed.internal.job'
local layouts = require 'torch.distributed.internal.layouts'
local options = require 'torch.internal.options'
local parts = require 'torch.distributed.internal.parts'
local rules = require 'torch.distributed.internal.rules'

---@class torch
local torch = require 'torch.internal.package'

local BROADCAST, raise = layouts.BROADCAST, TH.raise

---A layout of a global tensor, from `torch.sbp`. Layouts compare with `==`.
---@class torch.Sbp
---@field dim? integer the dimension that is split

---The layouts of global tensors.
torch.sbp = {}

---Every rank has the whole tensor.
---@type torch.Sbp
torch.sbp.broadcast = BROADCAST

---Every rank has a tensor of the whole shape, and the value is their sum.
---@type torch.Sbp
torch.sbp.partialSum = layouts.PARTIAL

local DIMENSION = options.numbers(
   'a dimension, which counts from 1',
   function(v) return v ~= 0 and v % 1 == 0 and math.abs(v) <= TH.C.TH_MAX_DIMS end
)

---Each rank has some slices along `dim`, in the order of the ranks. Where they cannot all have
---equally many, the first have one more.
---@param dim integer
---@return torch.Sbp
function torch.sbp.split(dim)
   options.check('split', 'dim', DIMENSION, dim)
   return layouts.split(dim)
end

local OPTIONS = { sbp = true }

local function layoutOf(given, sizes)
   local sbp = options.known(given, OPTIONS, 'toGlobal').sbp
   if not layouts.isLayout(sbp) then
      raise('toGlobal: sbp must be a layout from torch.sbp, not %s', arguments.describe(sbp))
   end
   if not sbp.dim then return sbp end
   if math.abs(sbp.dim) > #sizes then
      raise('toGlobal: a tensor of %d dimensions cannot be %s', #sizes, sbp)
   end
   return layouts.split(sbp.dim > 0 and sbp.dim or #sizes + 1 + sbp.dim)
end

---Checks that the ranks' pieces fit together, and gives the length of each along the split.
local function compare(x, sbp)
   local sizes = parts.shapeOf(x) --[[@as table]]
   local lengths = torch.LongTensor(job.world().size):zero()
   if sbp.dim then
      lengths[job.world().rank + 1], sizes[sbp.dim] = sizes[sbp.dim], 'N' --[[@as any]]
   end
   local description = ('toGlobal of %s, as %s'):format(parts.describe(x, sizes), sbp)
   exchange.run { kind = 'ALL_REDUCE', description = description, output = lengths }
   return lengths:totable(), lengths:sum()
end

---Pieces of other lengths than a split has are laid in zeros, as a partial sum.
local function evenOut(x, sbp, lengths, total)
   if table.concat(lengths, ' ') == table.concat(layouts.lengths(total), ' ') then return x end
   local sizes = parts.resized(parts.shapeOf(x), sbp.dim, total)
   local padded = parts.empty(x, sizes):zero()
   parts.cut(padded, sbp.dim, lengths)[job.world().rank + 1]:copy(x)
   return layouts.convert(padded, sizes, layouts.PARTIAL, sbp)
end

---@class torch.Tensor
local Tensor = handles.Tensor

---The global tensor of which each rank has given its piece. A broadcast one is a copy of rank 0's.
---```lua
---local x = torch.ones(2, 3):toGlobal { sbp = torch.sbp.split(1) }
---print(tostring(x.sbp), x:size(1) / torch.distributed.worldSize()) --> split(1) 2
---```
---@param given { sbp: torch.Sbp }
---@return torch.GlobalTensor
function Tensor:toGlobal(given)
   local sizes = parts.shapeOf(arguments.tensor(self, 'toGlobal'))
   local sbp = layoutOf(given, sizes)
   local lengths, total = compare(self, sbp)
   global.activate()
   if sbp.dim then return global.new(evenOut(self, sbp, lengths, total), sbp, total) end
   if sbp ~= BROADCAST then return global.new(self, sbp) end
   local copy = self:detach():clone()
   exchange.run { kind = 'BROADCAST', description = 'toGlobal', peer = 0, output = copy }
   return global.new(layouts.link(self, copy, sizes, BROADCAST, BROADCAST), sbp)
end

---One tensor, of which each rank holds a piece. It has the methods and operators of a local tensor,
---and the functions of `torch` and `nn.functional` take it. Every rank makes the same calls.
---@class torch.GlobalTensor
---@field sbp torch.Sbp its layout
---@field grad? torch.GlobalTensor
---@field [any] any
local GlobalTensor = global.Tensor

---The same value in another layout, by the collective that this takes. It is differentiable.
---@param given { sbp: torch.Sbp }
---@return torch.GlobalTensor
function GlobalTensor:toGlobal(given)
   local sbp = layoutOf(given, self.sizes)
   if sbp == self.sbp then return self end
   return global.new(global.pieceAs(self, sbp), sbp, self.sizes[sbp.dim])
end

---This rank's piece, which is not a copy.
---@return torch.Tensor
function GlobalTensor:toLocal() return self.piece end

---Starts, or with `false` stops, tracking the tensor.
---@param flag? boolean
---@return torch.GlobalTensor self
function GlobalTensor:requireGrad(flag)
   self.piece:requireGrad(flag)
   return self
end

---Adds the gradient of this tensor to the `grad` of every tracked tensor that it was computed from.
---@param gradient? torch.GlobalTensor the gradient of the loss for it, unless it has one element
---@param given? { retainGraph?: boolean }
function GlobalTensor:backward(gradient, given)
   if type(gradient) == 'table' and not global.is(gradient) then
      gradient, given = nil, gradient
   end
   if gradient == nil then
      return (self.sbp.dim and global.pieceAs(self, BROADCAST) or self.piece):backward(nil, given)
   end
   if not global.is(gradient) or parts.show(gradient.sizes) ~= parts.show(self.sizes) then
      raise('backward: the gradient must be a global tensor of the size %s', parts.show(self.sizes))
   end
   self.piece:backward(global.pieceAs(gradient, layouts.ofGradient(self.sbp)), given)
end

---Refuses to be saved, as one rank has only a piece.
function GlobalTensor:write()
   raise('a global tensor cannot be saved; save x:toGlobal{sbp = torch.sbp.broadcast}:toLocal()')
end

function GlobalTensor:__tostring__()
   local text = '[torch.GlobalTensor: %s, %s]'
   return text:format(parts.describe(self.piece, self.sizes), self.sbp)
end

-- The methods of local tensors

---Answers a question about the shape from a stand-in, without any communication.
local function ofShape(call)
   return call.f(
      parts.expand(parts.empty(call[1].piece, {}), call[1].sizes),
      unpack(call, 2, call.n)
   )
end

local function ofPiece(call) return call.f(call[1].piece) end

local OWN_RULES = { size = ofShape, dim = ofShape, nDimension = ofShape, nElement = ofShape }
OWN_RULES.numel, OWN_RULES.requiresGrad = ofShape, ofPiece

function OWN_RULES.type(call) return (call[2] and global.whole or ofPiece)(call) end

local function refuse(call)
   raise('%s: a global tensor has no memory or tape of its own; call it on toLocal()', call.name)
end

for name in ('data cdata storage set registerHook registerPostAccumulateGradHook'):gmatch('%S+') do
   OWN_RULES[name] = refuse
end

local function borrowed(name, like)
   local method = getmetatable(like)[name]
   if type(method) ~= 'function' then return nil end
   return global.overloaded(name, method, OWN_RULES[name] or rules.torch7[name])
end

for operator in ('add sub mul div mod pow unm'):gmatch('%S+') do
   local name = '__' .. operator .. '__'
   GlobalTensor[name] = borrowed(name, handles.newTensor(TH.C.TH_DOUBLE))
end

-- Lua passes the operand of a minus sign twice.
local negate = GlobalTensor.__unm__
function GlobalTensor:__unm__() return negate(self) end

local get = global.overloaded('x[]', function(x, key) return x[key] end)
local set = global.overloaded('x[]', function(x, key, value) x[key] = value end)

local OF_WHOLE = { shape = true, T = true, mT = true }

function GlobalTensor:__index__(key)
   if type(key) ~= 'string' then return get(self, key), true end
   if key == 'grad' then
      local grad = self.piece.grad
      if not grad and self.piece:nElement() == 0 and TH.C.TH_isLeaf(self.piece) then
         grad = parts.empty(self.piece, parts.shapeOf(self.piece))
      end
      return grad and global.new(grad, layouts.ofGradient(self.sbp), self.sizes[self.sbp.dim]), true
   end
   if GlobalTensor[key] == nil and not key:find('^__') then
      local attribute = require('torch.tensor.attributes')[key]
      if attribute then return attribute(OF_WHOLE[key] and self or self.piece), true end
      return borrowed(key, self.piece), true
   end
end

function GlobalTensor:__newindex__(key, value)
   if key == 'grad' then
      if value ~= nil then raise('grad: that of a global tensor can only be set to nil') end
      self.piece.grad = nil
   elseif type(key) ~= 'string' then
      set(self, key, value)
   end
   return key == 'grad' or type(key) ~= 'string'
end

global.overload(
   torch,
   rules.torch7,
   function(f, name) return handles.forms[f] or f == require('torch.math.modern')[name] end
)
global.overload(torch.linalg, rules.linalg)
