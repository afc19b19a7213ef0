---What the layers that follow PyTorch share: their definition, and the checks of their arguments.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local settings = require 'nn.functional.internal.settings'
local option = require 'torch.internal.options'
local setOf = require 'torch.internal.setOf'
local tree = require 'torch.internal.tree'

local modern = {}

---Defines a class under a name that Torch7 left free, and that programs have therefore used for
---classes of their own. This one refuses a file that holds the program's.
---@param name string
---@param parentName string
---@return any class
---@return any parent
function modern.class(name, parentName)
   local class, parent = torch.class(name, parentName)
   class.isModern = true
   function class:__init()
      parent.__init(self)
      self.builtIn = true
   end
   function class:read(file)
      parent.read(self, file)
      if torch.type(self) == name and not self.builtIn then
         TH.raise(
            'the file holds an %s that is not the built-in one: '
               .. 'first require the code that defines that class',
            name
         )
      end
   end
   return class, { __init = class.__init }
end

---Raises the error for a bad argument of a constructor.
---@param module nn.Module
---@param name string
---@param wanted string
---@param value any
function modern.refuse(module, name, wanted, value)
   TH.raise(
      '%s: %s must be %s, not %s',
      torch.type(module),
      name,
      wanted,
      arguments.describe(value)
   )
end

---@param module nn.Module
---@param name string
---@param value any
---@return integer
function modern.count(module, name, value)
   return option.read(torch.type(module), name, option.period, value)
end

---@param module nn.Module
---@param name string
---@param value any
---@return number
function modern.probability(module, name, value)
   return option.read(torch.type(module), name, option.share, value)
end

---A constructor's options, with the defaults filled in. Each must have the type of its default.
---@param module nn.Module
---@param given? table
---@param defaults table<string, any>
---@return table
function modern.options(module, given, defaults)
   if given ~= nil and type(given) ~= 'table' then
      TH.raise(
         'the built-in %s takes a table of options, not %s; '
            .. 'to use another class of that name, first require the code that defines it',
         torch.type(module),
         arguments.describe(given)
      )
   end
   return option.resolve(torch.type(module), defaults, given)
end

---The parts of an input that is a tensor, or a table of tensors and named options.
---@param module nn.Module
---@param input any
---@param known table the keys that a table may have, with 'flag' for those that are such
---@return table parts
function modern.parts(module, input, known)
   if torch.isTensor(input) then return { input } end
   local name = torch.type(module)
   if type(input) ~= 'table' or not input[1] then
      TH.raise(
         '%s: expected a tensor or a list of them as input, got %s',
         name,
         tree.describe(input)
      )
   end
   for key, value in pairs(option.known(input, known, name)) do
      if type(key) == 'number' then
         arguments.tensor(value, name)
      elseif known[key] == 'flag' and type(value) ~= 'boolean' then
         modern.refuse(module, key, 'true or false', value)
      end
   end
   return input
end

---The same from PyTorch's arguments: `count` tensors, and then options by position or in a last
---table.
---@param module nn.Module
---@param count integer
---@param names string[] of the options, in their order
---@param ... any
---@return table input as `modern.parts` takes it
function modern.byPosition(module, count, names, ...)
   local given = { ... }
   local input, last = { unpack(given, 1, count) }, table.maxn(given)
   local options = last > count and torch.type(given[last]) == 'table' and given[last] or nil
   last = options and last - 1 or last
   if last > count + #names then
      TH.raise('%s takes up to %d arguments, not %d', torch.type(module), count + #names, last)
   end
   for i = 1, count do
      arguments.tensor(input[i], torch.type(module))
   end
   for i = count + 1, last do
      input[names[i - count]] = given[i]
   end
   for key, value in
      pairs(option.known(options, setOf(table.concat(names, ' ')), torch.type(module)))
   do
      if input[key] ~= nil then TH.raise('%s: %s is given twice', torch.type(module), key) end
      input[key] = value
   end
   return input
end

---x under other sizes, without a copy where that is possible.
---@param x torch.Tensor
---@param ... integer
---@return torch.Tensor
function modern.reshape(x, ...) return ops.reshape(x, arguments.shape('reshape', ...)) end

---Applies dropout if the module is training.
---@param module nn.Module
---@param x torch.Tensor
---@return torch.Tensor
function modern.dropout(module, x)
   return module.train and module.dropout > 0 and ops.keyedDropout(x, module.dropout) or x
end

---x with zeros for the NaNs and infinities in its padding. That has a gradient of zero, but in the
---gradient of a weight a zero would not cancel them. A mask that does not fit is left to be
---refused.
---@param x torch.Tensor a sequence, or a batch of them
---@param mask any batch x length: ones of a ByteTensor, or else minus infinity, mark the padding
---@param batchFirst boolean
---@return torch.Tensor
function modern.tamePadding(x, mask, batchFirst)
   if not torch.isTensor(mask) or x:dim() < 2 or x:nElement() == 0 then return x end
   if mask:dim() == 2 and not batchFirst then mask = mask:t() end
   if not mask:isSameSizeAs(x:select(x:dim(), 1)) then return x end
   if not mask:type():find('Byte') then mask = ops.eqScalar(mask, -math.huge) end
   return ops.fillNonFinite(x, ops.unsqueeze(settings.maskFor(x, mask), mask:dim()), 0)
end

return modern
