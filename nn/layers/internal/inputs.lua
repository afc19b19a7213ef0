---The input of a layer that takes several tensors. In a container that is one table, which holds
---the options too. In a call it is PyTorch's arguments.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local modern = require 'nn.layers.internal.modern'
local option = require 'torch.internal.options'
local setOf = require 'torch.internal.setOf'
local tree = require 'torch.internal.tree'

local inputs = {}

---The parts of an input that is a tensor, or a table of tensors and named options.
---@param module nn.Module
---@param input any
---@param known table the keys that a table may have, with 'flag' for those that are such
---@return table parts
function inputs.parts(module, input, known)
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
---@return table input as `inputs.parts` takes it
function inputs.byPosition(module, count, names, ...)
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
   options = option.known(options, setOf(table.concat(names, ' ')), torch.type(module))
   for key, value in pairs(options) do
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
function inputs.reader(count, tensors, flags)
   local known, names, isFlag = {}, {}, setOf(flags)
   for name in (tensors .. ' ' .. flags):gmatch('%S+') do
      known[name], names[#names + 1] = isFlag[name] and 'flag' or true, name
   end
   for i = 1, count do
      known[i] = true
   end
   return function(module, input, ...)
      if table.maxn { ... } > 0 then input = inputs.byPosition(module, count, names, input, ...) end
      input = inputs.parts(module, input, known)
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

return inputs
