---The errors that concern a position in a container.
local TH = require 'torch.internal.TH'
local tree = require 'torch.internal.tree'

local errors = {}

---Checks that the method `name` was given a position from 1 to `last`.
---@param index any
---@param last integer
---@param name string
---@return integer index
function errors.checkIndex(index, last, name)
   if type(index) ~= 'number' or index < 1 or index > last or index % 1 ~= 0 then
      TH.raise('%s: the index must be from 1 to %d, not %s', name, last, tostring(index))
   end
   return index
end

---Takes what `pcall` gave for the module at `index`, and returns its result. Its error is raised
---again, saying in which module it arose.
---@param container nn.Module
---@param module nn.Module
---@param index integer
---@param input any
---@param ok boolean
---@param result any
---@return any result
function errors.located(container, module, index, input, ok, result)
   if ok then return result end
   if type(result) ~= 'string' then error(result, 0) end
   error(
      ('%s\n   in module %d of %s, %s, whose input is %s'):format(
         result,
         index,
         torch.type(container),
         torch.type(module),
         tree.describe(input)
      ),
      0
   )
end

return errors
