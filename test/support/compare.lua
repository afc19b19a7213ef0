-- Says how two numbers, tensors or nested lists of them differ, or returns nil if they are close.
local difference = require('torch.assertions').difference

return function(expected, actual, tolerance)
   -- A last argument such as x:sort() brings its indices along.
   return difference(expected, actual, not torch.isTensor(tolerance) and tolerance or nil)
end
