---Makes what a pickle of PyTorch's asks for, out of a fixed list of constructors.
local Entry = require 'torch.pytorch.internal.Entry'
local Unpickler = require 'torch.pytorch.internal.Unpickler'
local constructors = require 'torch.pytorch.internal.constructors'
local handles = require 'torch.internal.handles'
local setOf = require 'torch.internal.setOf'
local types = require 'torch.pytorch.internal.types'

---@class torch.pytorch.ObjectBuilder: torch.pytorch.Builder
---@field tensors torch.pytorch.Tensors
---@field private resolve? fun(from: torch.pytorch.Unpickler, id: any): any
---@field private waiting table<table, function>
---@field private others table<table, true> the objects of classes that are not on the list
local Builder = {}
Builder.__index = Builder

---Names that files have as values alone.
local NEVER_CALLED = setOf [[
   torch.Tensor numpy.ndarray builtins.int builtins.long builtins.float builtins.str builtins.bool
]]

---Modules that have had other names.
local MOVED = {
   ['^__builtin__%.'] = 'builtins.',
   ['^numpy%._core%.'] = 'numpy.core.',
   ['^torch%.tensor%.'] = 'torch._tensor.',
}

local REMEDIES = {
   ['torch._utils._rebuild_sparse_tensor'] = 'Make its sparse tensors dense there',
   ['torch._utils._rebuild_qtensor'] = 'Dequantise its tensors there',
   ['torch._utils._rebuild_meta_tensor_no_storage'] = 'Its tensors were saved without values',
}

---@private
function Builder:checkOther(name)
   if not self.tensors.settings.strict then return end
   local remedy = REMEDIES[name] or 'Save a state_dict() and plain values there'
   self.tensors:lack(
      ('it needs %q, which only Python can run. %s'):format(name:sub(1, 200), remedy)
   )
end

---@param name string
---@return string
function Builder:find(name)
   local known = name
   for old, new in pairs(MOVED) do
      known = known:gsub(old, new)
   end
   if
      constructors[known]
      or NEVER_CALLED[known]
      or types.ofDtype[known]
      or types.ofStorage[known]
   then
      return known
   end
   self:checkOther(name)
   return name
end

local MOST_ARGUMENTS = 8

---@param from torch.pytorch.Unpickler
local function itemsOf(from, tuple)
   return unpack(tuple, 1, math.min(from:lengthOf(tuple), MOST_ARGUMENTS))
end

---@param from torch.pytorch.Unpickler
---@param name any
---@param arguments any
---@return any
function Builder:call(from, name, arguments)
   if constructors[name] then return constructors[name](self, from, itemsOf(from, arguments)) end
   if type(name) ~= 'string' and not self.others[name] then
      from:damaged('it calls a %s', type(name))
   end
   self:checkOther(name)
   local object = { class = name, arguments = arguments }
   self.others[object] = true
   from:allowItems(object)
   return object
end

---What stands for an object until the pickle gives its state.
---@param complete function
---@return table
function Builder:awaiting(complete)
   local object = {}
   self.waiting[object] = complete
   return object
end

---The state of a dictionary or a tensor is its attributes, such as `_metadata`, which are not kept.
---@param from torch.pytorch.Unpickler
---@param object any
---@param state any
---@return any
function Builder:build(from, object, state)
   local complete = self.waiting[object]
   if complete then
      self.waiting[object] = nil
      return complete(self, from, itemsOf(from, state)) or from:damaged('an object has no state')
   elseif self.others[object] then
      object.state = state
   elseif not (from:isDict(object) or Builder.isTensor(object)) then
      from:damaged('a %s cannot have a state', type(object))
   end
   return object
end

---Whether a value is a tensor, or an entry for one.
---@param value any
---@return boolean
function Builder.isTensor(value)
   return handles.kindOf(value) == 'tensor' or getmetatable(value) == Entry
end

---@param from torch.pytorch.Unpickler
---@param id any
---@return any
function Builder:persistent(from, id)
   if not self.resolve then from:damaged('it refers to a storage out of place') end
   return self.resolve(from, id)
end

---Reads the next pickle of a range.
---@param range torch.internal.Range
---@param tensors torch.pytorch.Tensors
---@param resolve? fun(from: torch.pytorch.Unpickler, id: any): any gives what lies outside it
---@return any value
---@return torch.pytorch.Unpickler
function Builder.unpickle(range, tensors, resolve)
   local self =
      setmetatable({ tensors = tensors, resolve = resolve, waiting = {}, others = {} }, Builder)
   local value, from = Unpickler.load(range, self)
   if next(self.waiting) then from:damaged('an object has no state') end
   return value, from
end

return Builder
