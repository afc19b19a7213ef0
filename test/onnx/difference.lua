-- How a tensor differs from the one that is wanted, beyond rounding; or nil.
local sizesOf = require('torch.internal.handles').sizesOf

local TOLERANCES = { ['torch.HalfTensor'] = 4e-3, ['torch.BFloat16Tensor'] = 3e-2 }

local function describe(x) return ('%s {%s}'):format(x:type(), table.concat(sizesOf(x), ', ')) end

return function(found, wanted, tolerance)
   if describe(found) ~= describe(wanted) then
      return ('is a %s, not a %s'):format(describe(found), describe(wanted))
   end
   local count = wanted:nElement()
   if count == 0 then return nil end
   tolerance = tolerance or TOLERANCES[wanted:type()] or 1e-4
   local a, b = found:detach():double():contiguous(), wanted:double():contiguous()
   local x, y = a:data(), b:data()
   for i = 0, count - 1 do
      local isClose = math.abs(y[i]) < math.huge
         and math.abs(x[i] - y[i]) <= tolerance * (1 + math.abs(y[i]))
      if not (isClose or x[i] == y[i] or x[i] ~= x[i] and y[i] ~= y[i]) then
         return ('has %.9g, not %.9g, at %d of %s'):format(x[i], y[i], i + 1, describe(wanted)),
            a,
            b
      end
   end
end
