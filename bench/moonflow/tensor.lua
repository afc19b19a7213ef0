---Tensor functions, each of which makes a new result. A case takes the sizes of its operands.
local read = require('bench.moonflow.device').read

local OPERATIONS = {
   add = function(x, y) return torch.add(x, y) end,
   mul = function(x, y) return torch.cmul(x, y) end,
   exp = function(x) return torch.exp(x) end,
   tanh = function(x) return torch.tanh(x) end,
   sigmoid = function(x) return torch.sigmoid(x) end,
   sum = function(x) return x:sum() end,
   sumDim1 = function(x) return x:sum(1) end,
   sumDim2 = function(x) return x:sum(2) end,
   maxDim1 = function(x) return x:max(1) end,
   maxDim2 = function(x) return x:max(2) end,
   transposedCopy = function(x) return x:t():contiguous() end,
   cast = function(x) return x:double() end,
   index = function(x, _, order) return x:index(1, order) end,
   cat = function(x, y) return torch.cat(x, y, 2) end,
   sort = function(x) return torch.sort(x) end,
   mm = function(x, y) return torch.mm(x, y) end,
   bmm = function(x, y) return torch.bmm(x, y) end,
}

local cases = {}

for name, operation in pairs(OPERATIONS) do
   cases[name] = function(...)
      local x, y = torch.randn(...), torch.randn(...)
      local order = torch.LongTensor():randperm(x:size(1))
      return function() read((operation(x, y, order))) end
   end
end

return cases
