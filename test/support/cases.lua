-- Cases for test/support/layers.lua, for layers that take one tensor of any values.
local layers = require 'test.support.layers'

local cases = {}

-- Such as Narrow(2, 1).
function cases.title(class, arguments)
   local words = {}
   for i = 1, table.maxn(arguments) do
      local value = arguments[i]
      words[i] = (torch.isTensor(value) or type(value) == 'table') and '...' or tostring(value)
   end
   return ('%s(%s)'):format(class, table.concat(words, ', '))
end

-- A row is a class, its arguments, and then the sizes of each input to try.
function cases.check(family, rows)
   local list = {}
   for _, row in ipairs(rows) do
      local class, arguments = row[1], row[2]
      for i = 3, #row do
         list[#list + 1] = {
            cases.title(class, arguments) .. ' of ' .. table.concat(row[i], 'x'),
            function()
               return nn[class](unpack(arguments, 1, table.maxn(arguments))),
                  layers.T(unpack(row[i]))
            end,
            gradient = row.gradient,
         }
      end
   end
   layers.check(family, list)
end

return cases
