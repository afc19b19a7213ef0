---What the layers that follow PyTorch share: their definition, and the checks of their arguments.
local TH = require 'torch.internal.TH'
local added = require 'nn.internal.added'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local settings = require 'torch.internal.settings'
local option = require 'torch.internal.options'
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

return modern
