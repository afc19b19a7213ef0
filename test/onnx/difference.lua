-- How a tensor differs from the one that is wanted, beyond rounding; or nil.
local sizesOf = require('torch.internal.handles').sizesOf

local TOLERANCES = { ['torch.HalfTensor'] = 4e-3, ['torch.BFloat16Tensor'] = 3e-2 }

local function describe(x) return ('%s {%s}'):format(x:type(), table.concat(sizesOf(x), ', ')) end

local function elementsOf(x) return torch.ops.reshape(x:detach():double(), { -1 }):totable() end

return function(found, wanted, tolerance)
   if describe(found) ~= describe(wanted) then
      return ('is a %s, not a %s'):format(describe(found), describe(wanted))
   end
   local count = wanted:nElement()
   if count == 0 then return nil end
   tolerance = tolerance or TOLERANCES[wanted:type()] or 1e-4
   local x, y = elementsOf(found), elementsOf(wanted)
   for i = 1, count do
      local isClose = math.abs(y[i]) < math.huge
         and math.abs(x[i] - y[i]) <= tolerance * (1 + math.abs(y[i]))
      if not (isClose or x[i] == y[i] or x[i] ~= x[i] and y[i] ~= y[i]) then
         return ('has %.9g, not %.9g, at %d of %s'):format(x[i], y[i], i, describe(wanted))
      end
   end
end
