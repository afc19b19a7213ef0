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

-- That each reduction of tensors of a type gives NaN where any one rank has it, and only there.
function check.passesNans(typeName)
   local dist = torch.distributed
   local rank, size = dist.rank(), dist.worldSize()
   local values = torch.range(2, size + 1)
   -- Each rank has a NaN in a column of its own. There are enough rows for MPI's vector loops.
   local own = torch.Tensor(40 * size, size + 1):fill(rank + 2)
   own:select(2, rank + 1):fill(0 / 0)
   for op, method in ('sum:sum avg:mean product:prod min:min max:max'):gmatch('(%w+):(%w+)') do
      local whole, part = own:clone():type(typeName), torch.Tensor(40, size + 1):type(typeName)
      dist.reduceScatter(part, whole, { op = op })
      dist.allReduce(whole, { op = op })
      for _, x in ipairs { whole:double(), part:double() } do
         check.equal(x:size(1) * size, x:ne(x):sum())
         check.equal(true, x:select(2, size + 1):eq(values[method](values)):all())
      end
   end
end

-- That sums and means of a 16-bit type are the exact ones, rounded, and that it moves as it is.
function check.reducesInFloat(typeName)
   local dist = torch.distributed
   local rank, size = dist.rank(), dist.worldSize()
   local function rounded(x) return x:type(typeName):double() end
   -- The sum of the first column is more than a half can hold.
   local all = torch.rand(size, 100 * size):add(1)
   all:select(2, 1):fill(60000)
   all = rounded(all)
   for op, method in ('sum:sum avg:mean'):gmatch('(%w+):(%w+)') do
      local own, part = all[rank + 1]:type(typeName), torch.Tensor(100):type(typeName)
      local expected = rounded(all[method](all, 1)[1])
      dist.reduceScatter(part, own, { op = op })
      dist.allReduce(own, { op = op })
      check.equal(true, own:double():equal(expected))
      check.equal(true, part:double():equal(expected:narrow(1, 100 * rank + 1, 100)))
   end
   local gathered = torch.Tensor(all:size()):type(typeName)
   dist.allGather(gathered, all:narrow(1, rank + 1, 1):type(typeName))
   check.equal(true, gathered:double():equal(all))
end

return check
