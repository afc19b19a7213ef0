-- Says how two numbers, tensors or nested lists of them differ, or returns nil if they are close.

local function listOf(x)
   local list = {}
   for i = 1, x:dim() > 0 and x:size(1) or 0 do
      list[i] = x[i]
   end
   return list
end

local function compare(expected, actual, tolerance, path)
   if torch.isTensor(actual) then
      if torch.isTensor(expected) and expected:type() ~= actual:type() then
         return ('%s: expected a %s, got a %s'):format(path, expected:type(), actual:type())
      end
      tolerance = tolerance or (actual:type() == 'torch.FloatTensor' and 1e-4 or 1e-9)
      actual = actual:dim() == 0 and actual:nElement() == 1 and actual:item()
         or listOf(actual:detach())
   end
   if torch.isTensor(expected) then
      local scalar = expected:dim() == 0 and expected:nElement() == 1
      expected = scalar and expected:item() or listOf(expected:detach())
   end
   if torch.isStorage(expected) then expected = expected:totable() end
   if torch.isStorage(actual) then actual = actual:totable() end
   if type(expected) == 'table' and type(actual) == 'table' then
      if #expected ~= #actual then
         return ('%s: expected %d elements, got %d'):format(path, #expected, #actual)
      end
      for i = 1, #expected do
         local difference = compare(expected[i], actual[i], tolerance, ('%s[%d]'):format(path, i))
         if difference then return difference end
      end
      return nil
   end
   if type(expected) == 'number' and type(actual) == 'number' then
      local allowed = (tolerance or 1e-9) * (1 + math.abs(expected))
      if expected == actual or (expected ~= expected and actual ~= actual) then return nil end
      if allowed < math.huge and math.abs(expected - actual) <= allowed then return nil end
   end
   return ('%s: expected %s, got %s'):format(path, tostring(expected), tostring(actual))
end

return function(expected, actual, allowed) return compare(expected, actual, allowed, 'value') end
