-- Assertions for the cases, which run outside busted.
local compare = require 'test.support.compare'

local check = {}

function check.close(expected, actual, tolerance)
   local difference = compare(expected, actual, tolerance or 1e-10)
   if difference then error(difference, 2) end
end

function check.equal(expected, actual)
   if expected ~= actual then error(('%s is not %s'):format(actual, expected), 2) end
end

function check.raises(f, ...)
   local ok, message = pcall(f)
   if ok then error('no error was raised', 2) end
   for _, word in ipairs { ... } do
      if not message:find(word, 1, true) then error('unexpected error: ' .. message, 2) end
   end
end

-- That every rank has the same values, to the last bit.
function check.identical(x)
   local first = x:detach():clone()
   torch.distributed.broadcast(first, 0)
   if not first:equal(x:detach()) then error('the ranks have different values', 2) end
end

return check
