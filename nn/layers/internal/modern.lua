---What the layers that follow PyTorch share: their definition, and the checks of their arguments.
local TH = require 'torch.internal.TH'
local added = require 'nn.internal.added'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local settings = require 'torch.internal.settings'
local option = require 'torch.internal.options'
local setOf = require 'torch.internal.setOf'
local tree = require 'torch.internal.tree'

local modern = {}

---Defines a class under a name that Torch7 left free, and that programs have therefore used for
---classes of their own. This one refuses a file that holds the program's, or a later version.
---@param name string
---@param parentName string
---@return any class
---@return any parent
function modern.class(name, parentName)
   -- By the time that a deferred class is loaded, its place in `nn` may be the program's.
   local home = added.deferred[name:match('[^.]*$')] and added.modern
   local class, parent = torch.class(name, parentName, home)
   class.isModern, class.__version = true, 1
   function class:__init(...)
      parent.__init(self, ...)
      self.builtIn = true
   end
   function class:read(file, version)
      local read = parent.read or nn.Module.read -- A criterion has none.
      read(self, file)
      if torch.type(self) ~= name then return end
      if not self.builtIn then
         TH.raise(
            'the file holds an %s that is not the built-in one: '
               .. 'first require the code that defines that class',
            name
         )
      elseif (version or 0) > class.__version then
         TH.raise('the file holds version %d of %s, which needs a later Moonflow', version, name)
      end
   end
   return class, { __init = class.__init, read = class.read }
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

---A window's setting as a list with an entry for each dimension, which one number may stand for.
---@param module nn.Module
---@param name string
---@param kind torch.OptionKind of an entry
---@param dims integer
---@param value any
---@return any[]
function modern.perDimension(module, name, kind, dims, value)
   option.read(torch.type(module), name, option.union(kind, option.listOf(kind, dims)), value)
   local list = {}
   for d = 1, dims do
      list[d] = value
      if type(value) == 'table' then list[d] = value[d] end
   end
   return list
end

---A layer's `tostring`: its class, `text`, and the fields that differ from their defaults.
---@param module nn.Module
---@param text string
---@param defaults table<string, any> that of a list is that of each of its entries
---@return string
function modern.describe(module, text, defaults)
   local parts = { text }
   for _, name in ipairs(tree.keys(defaults)) do
      local shown, differs = {}, false
      for i, value in ipairs(settings.list(module[name])) do
         shown[i], differs = tostring(value), differs or value ~= defaults[name]
      end
      if differs then table.insert(parts, name .. ' ' .. table.concat(shown, ',')) end
   end
   return ('%s(%s)'):format(torch.type(module), table.concat(parts, ', '))
end

---A constructor's options, with the defaults filled in. Each must have the type of its default.
---@param module nn.Module|nn.Criterion
---@param given? table
---@param defaults table<string, any>
---@return table
function modern.options(module, given, defaults)
   if given ~= nil and type(given) ~= 'table' then
      local names = table.concat(tree.keys(defaults), ', ')
      TH.raise(
         'the built-in %s has no use for %s, as it takes %s. '
            .. 'To use another class of that name, first require the code that defines it',
         torch.type(module),
         arguments.describe(given),
         names == '' and 'no options' or ('its options by name, in a last table (%s)'):format(names)
      )
   end
   return option.resolve(torch.type(module), defaults, given)
end

---Refuses a field that was set to what the layer's parameters or parts contradict.
---@param module nn.Module
---@param name string of an option that only a constructor can apply
---@param actual any
function modern.checkFixed(module, name, actual)
   local value = module[name]
   if value == nil or value == actual then return end
   TH.raise(
      '%s: the field %s is %s, but the layer was built with %s; make a new layer to change it',
      torch.type(module),
      name,
      arguments.describe(value),
      arguments.describe(actual)
   )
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

---Makes a function that gives the parts of a module's input from the arguments of a call, in any of
---those forms.
---@param count integer how many tensors come first
---@param tensors string the names of the optional ones that follow, separated by spaces
---@param flags string and of the flags after those
---@return fun(module: nn.Module, ...: any): table
function modern.inputReader(count, tensors, flags)
   local known, names, isFlag = {}, {}, setOf(flags)
   for name in (tensors .. ' ' .. flags):gmatch('%S+') do
      known[name], names[#names + 1] = isFlag[name] and 'flag' or true, name
   end
   for i = 1, count do
      known[i] = true
   end
   return function(module, input, ...)
      if table.maxn { ... } > 0 then input = modern.byPosition(module, count, names, input, ...) end
      input = modern.parts(module, input, known)
      if not input[count] then
         TH.raise(
            '%s: expected %d tensors, got %s',
            torch.type(module),
            count,
            tree.describe(input)
         )
      end
      return input
   end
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
