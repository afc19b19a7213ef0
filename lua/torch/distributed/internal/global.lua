---Calls functions of local tensors on global ones.
---
---A rule names the dimensions of the operands and of the result by labels, as `einsum` does. One
---label is chosen to be split, the operands are converted to suit, and each rank calls the function
---on its pieces. The result is split along that label, or is a partial sum if it lacks it. A
---function without a rule gets whole tensors.
local TH = require 'torch.internal.TH'
local classes = require 'torch.internal.classes'
local exchange = require 'torch.distributed.internal.exchange'
local generators = require 'torch.internal.generators'
local handles = require 'torch.internal.handles'
local job = require 'torch.distributed.internal.job'
local layouts = require 'torch.distributed.internal.layouts'
local parts = require 'torch.distributed.internal.parts'
local product = require 'torch.internal.product'
local tree = require 'torch.internal.tree'

local BROADCAST, PARTIAL, kindOf = layouts.BROADCAST, layouts.PARTIAL, handles.kindOf

local global = {}

-- `torch.save` asks only a class that has a factory to write itself, which this one refuses to do.
global.Tensor = classes.define('torch.GlobalTensor', nil, nil, function() return {} end)

---@param value any
---@return boolean
function global.is(value) return getmetatable(value) == global.Tensor end

---@param piece torch.Tensor
---@param sbp torch.Sbp
---@param length? integer the whole size of the dimension that is split
---@return torch.GlobalTensor
function global.new(piece, sbp, length)
   local sizes = parts.shapeOf(piece)
   if sbp.dim then sizes[sbp.dim] = length end
   local x = { piece = piece, sbp = sbp, sizes = sizes } --[[@as any]]
   return classes.instantiate(x, global.Tensor)
end

---This rank's piece of x in a layout.
---@param x torch.GlobalTensor
---@param sbp torch.Sbp
---@return torch.Tensor
function global.pieceAs(x, sbp) return layouts.convert(x.piece, x.sizes, x.sbp, sbp) end

---Whether a value, or an item of a plain table, is a global tensor.
---@param value any
---@return boolean
function global.isIn(value)
   if not tree.isBranch(value) then return global.is(value) end
   for _, item in pairs(value) do
      if global.is(item) then return true end
   end
   return false
end

local function isTensor(value) return global.is(value) or kindOf(value) == 'tensor' end

---A copy of `value` with `change(x)` for each tensor, local or global, in one order on every rank.
local function map(value, change)
   local tensors, places = tree.find(value, isTensor)
   for i, x in ipairs(tensors) do
      tensors[i] = change(x) or false
   end
   return tree.place(value, places, tensors)
end

---A call with global tensors among its arguments, which are its items.
---@class torch.internal.GlobalCall
---@field name string
---@field f function
---@field n integer
---@field [integer] any

local function checkGlobal(x, name)
   if global.is(x) then return x end
   TH.raise('%s: cannot mix a global tensor with a local one; call toGlobal on that', name)
end

---The call's tensors, in order.
---@param call torch.internal.GlobalCall
---@return torch.GlobalTensor[]
function global.operands(call)
   local list = {}
   for i = 1, call.n do
      map(call[i], function(x) table.insert(list, checkGlobal(x, call.name)) end)
   end
   return list
end

---Calls the function with these pieces in place of the operands.
local function callWith(call, pieces)
   local values, taken = {}, 0
   local function take()
      taken = taken + 1
      return pieces[taken]
   end
   for i = 1, call.n do
      values[i] = map(call[i], take)
   end
   return table.pack(call.f(unpack(values, 1, call.n)))
end

---After a function has written to `piece`, which stood for x in the layout `sbp`.
local function writeBack(x, piece, sbp, name)
   if x.isCopy then
      TH.raise('%s: this is a view of a gathered copy, so a write would be lost; clone it', name)
   end
   if rawequal(piece, x.piece) then
      x.sizes = sbp.dim and x.sizes or parts.shapeOf(piece)
      return
   end
   if not sbp.dim and parts.show(parts.shapeOf(piece)) ~= parts.show(x.sizes) then
      TH.raise('%s: cannot change the shape of a tensor that is %s', name, x.sbp)
   end
   x.piece:copy(layouts.convert(piece, x.sizes, sbp, x.sbp))
end

local function storageOf(x) return handles.header(x).storage end

---Makes the results global. One that is an operand's piece stands for the operand, as when a method
---returns its tensor.
local function deliver(results, operands, pieces, wrap)
   local function convert(result)
      local isCopy = false
      for i, piece in ipairs(pieces) do
         if rawequal(result, piece) then return operands[i] end
         local isView = storageOf(result) ~= nil and storageOf(result) == storageOf(piece)
         isCopy = isCopy
            or isView and (operands[i].isCopy or not rawequal(piece, operands[i].piece))
      end
      local x = wrap(result)
      x.isCopy = isCopy or nil
      return x
   end
   return unpack(map(results, convert), 1, results.n)
end

local function stateOf(x)
   local storage = storageOf(x)
   return ('%s %s'):format(storage ~= nil and storage.version, parts.show(parts.shapeOf(x)))
end

local function asBroadcast(piece) return global.new(piece, BROADCAST) end

---The rule for any function: every rank calls it on the whole tensors.
---@param call torch.internal.GlobalCall
---@return any ...
function global.whole(call)
   local operands, pieces, states, wholeOf = global.operands(call), {}, {}, {}
   for i, x in ipairs(operands) do
      wholeOf[x] = wholeOf[x] or global.pieceAs(x, BROADCAST)
      pieces[i], states[i] = wholeOf[x], stateOf(wholeOf[x])
   end
   local results = callWith(call, pieces)
   for i, x in ipairs(operands) do
      if stateOf(pieces[i]) ~= states[i] then writeBack(x, pieces[i], BROADCAST, call.name) end
   end
   return deliver(results, operands, pieces, asBroadcast)
end

---Calls the function on the operands' pieces in these layouts. It may write to the first, and then
---returns it.
local function onPieces(call, operands, chosen, sbp, length)
   local pieces = {}
   for i, x in ipairs(operands) do
      pieces[i] = global.pieceAs(x, chosen[i])
      if chosen[i] == BROADCAST then pieces[i] = layouts.shared(pieces[i]) end
      if call.fit then pieces[i] = call.fit(pieces[i], sbp) end
   end
   local results = callWith(call, pieces)
   if rawequal(results[1], pieces[1]) and not call.keeps then
      writeBack(operands[1], pieces[1], chosen[1], call.name)
   end
   return deliver(results, operands, pieces, function(x) return global.new(x, sbp, length) end)
end

local function positionOf(labels, label)
   for dim, each in ipairs(labels) do
      if each == label then return dim end
   end
end

local function layoutFor(labels, label, otherwise)
   local dim = positionOf(labels, label)
   return dim and layouts.split(dim) or otherwise
end

---The label along which the largest operand that has one is split, so that the least is moved.
local function chooseLabel(operands, labels)
   local most, label, length = -1, nil, nil
   for i, x in ipairs(operands) do
      local own = x.sbp.dim and labels[i][x.sbp.dim]
      if own and product(x.sizes) > most then
         most, label, length = product(x.sizes), own, x.sizes[x.sbp.dim]
      end
   end
   return label, length
end

---Whether the dimensions with that label have one size. If not, it is for the function to complain.
local function agree(operands, labels, label, length)
   for i, x in ipairs(operands) do
      local dim = positionOf(labels[i], label)
      if dim and x.sizes[dim] ~= length then return false end
   end
   return true
end

---Follows a rule that is given by labels.
---@param call torch.internal.GlobalCall
---@param labels (string|integer|false)[][] for each operand. False marks what may not be split
---@param resultLabels (string|integer|false)[]
---@param isAdditive? boolean whether f(x + x', y + y') = f(x, y) + f(x', y')
---@return any ...
function global.byLabels(call, labels, resultLabels, isAdditive)
   local operands, chosen = global.operands(call), {}
   local label, length = chooseLabel(operands, labels)
   if label and agree(operands, labels, label, length) then
      for i = 1, #operands do
         chosen[i] = layoutFor(labels[i], label, BROADCAST)
      end
      return onPieces(call, operands, chosen, layoutFor(resultLabels, label, PARTIAL), length)
   end
   local hasPartial = false
   for i, x in ipairs(operands) do
      chosen[i], hasPartial = PARTIAL, hasPartial or x.sbp == PARTIAL
   end
   if label or not (isAdditive and hasPartial) then return global.whole(call) end
   return onPieces(call, operands, chosen, PARTIAL)
end

local function restore(state, ok, ...)
   generators.restore(state)
   if not ok then error((...), 0) end
   return ...
end

local function seeded(seed, stream, rule, call)
   local state, cutorch = generators.state(), package.loaded.cutorch
   torch.manualSeed(seed + stream)
   if cutorch then cutorch.manualSeedAll(seed + stream) end
   return restore(state, pcall(rule, call))
end

---A rule for a function that draws random numbers. The ranks then draw alike for a whole tensor,
---and each for itself for its piece, whatever their own seeds.
---@param rule function
---@return function
function global.random(rule)
   return function(call)
      local seed = torch.LongTensor(1):random()
      exchange.run { kind = 'BROADCAST', description = call.name, peer = 0, output = seed }
      local isOwn = rule ~= global.whole and global.operands(call)[1].sbp.dim
      return seeded(seed[1], isOwn and job.world().rank or 0, rule, call)
   end
end

-- Teaching functions to take global tensors

---f, but with the rule for calls that have a global tensor.
---@param name string
---@param f function
---@param rule? fun(call: torch.internal.GlobalCall): ...
---@return function
function global.overloaded(name, f, rule)
   return function(...)
      for i = 1, select('#', ...) do
         if global.isIn((select(i, ...))) then
            return (rule or global.whole) { name = name, f = f, n = select('#', ...), ... }
         end
      end
      return f(...)
   end
end

---What is to be overloaded when the first global tensor is made. Until then, no call pays for it.
---@type function[]?
local waiting = {}

---Has the functions of a package take global tensors.
---@param functions table<string, any>
---@param rules table<string, function>
---@param isTaken? fun(f: function, name: string): any which of them, if not all
function global.overload(functions, rules, isTaken)
   local function install()
      for name, f in pairs(functions) do
         if type(f) == 'function' and (not isTaken or isTaken(f, name)) then
            functions[name] = global.overloaded(name, f, rules[name])
         end
      end
   end
   if not waiting then return install() end
   table.insert(waiting, install)
end

function global.activate()
   for _, install in ipairs(waiting or {}) do
      install()
   end
   waiting = nil
end

return global
