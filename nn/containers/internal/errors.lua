---Says in which of a container's modules an error arose.
local tree = require 'torch.internal.tree'

local errors = {}

---Takes what `pcall` gave for the module at `index`, and returns its result or raises its error.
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
