local check = require 'test.ranks.check'

local dist = torch.distributed

local cases = {}
local function case(name, run) table.insert(cases, { name, run }) end

local function eachRank(size, make)
   local list = {}
   for rank = 0, size - 1 do
      list[rank + 1] = make(rank)
   end
   return list
end

case('number the ranks and share out the cores', function(rank, size)
   local all = torch.zeros(size)
   dist.allGather(all, torch.Tensor { rank })
   check.close(torch.range(0, size - 1), all)
   local hosts =
      require('torch.distributed.internal.exchange').gatherTexts(sys.execute('uname -n'), '')
   local first = require('pl.tablex').find(hosts, hosts[rank + 1])
   check.equal(rank + 1 - first, dist.localRank())
   if size > 1 and hosts[1] == hosts[size] then
      check.equal(math.max(1, math.floor(torch.getnumcores() / size)), torch.getnumthreads())
   end
end)

case('reduce with each op', function(rank, size)
   local values = torch.range(2, size + 1)
   for op, method in ('sum:sum avg:mean product:prod min:min max:max'):gmatch('(%w+):(%w+)') do
      local x = torch.Tensor(2, 3):fill(rank + 2)
      dist.allReduce(x, { op = op })
      check.close(torch.Tensor(2, 3):fill(values[method](values)), x)
   end
end)

case('move and reduce every type', function(rank, size)
   for name in ('Byte Char Short Int Long Float Double Half BFloat16'):gmatch('%w+') do
      local x = torch.Tensor({ rank + 1, 7 }):type('torch.' .. name .. 'Tensor')
      dist.broadcast(x, size - 1)
      dist.allReduce(x)
      check.close(torch.Tensor { size, 7 } * size, x:double())
   end
end)

case('pass a NaN on from any rank', function()
   for name in ('Float Double Half BFloat16'):gmatch('%w+') do
      check.passesNans('torch.' .. name .. 'Tensor')
   end
end)

case('reduce 16-bit types in float, and round once', function()
   check.reducesInFloat('torch.HalfTensor')
   check.reducesInFloat('torch.BFloat16Tensor')
end)

case('put -0 below 0, whichever rank has it', function(rank, size)
   for op, sign in ('min:-1 max:1'):gmatch('(%w+):(%S+)') do
      local x = torch.zeros(size):mul(-tonumber(sign))
      x[rank + 1] = 0 * tonumber(sign)
      dist.allReduce(x, { op = op })
      check.equal(true, torch.ones(size):cdiv(x):eq(sign * math.huge):all())
   end
end)

case('reduce a tensor of many pieces to the same bits on every rank', function(rank, size)
   local all = torch.randn(size, 400003):float()
   local x = all[rank + 1]:clone()
   dist.allReduce(x, { op = 'avg' })
   check.close(all:mean(1)[1], x, 1e-5)
   check.identical(x)
end)

case('take strided, empty and overlapping tensors', function(rank, size)
   local x = torch.Tensor(3, 2):fill(rank + 1)
   dist.allReduce(x:select(2, 1), { op = 'max' })
   check.close(torch.Tensor({ { size, rank + 1 } }):expand(3, 2), x)
   dist.allReduce(torch.Tensor())
   local all = torch.Tensor(size):fill(rank)
   dist.allGather(all, all:narrow(1, 1, 1))
   check.close(torch.range(0, size - 1), all)
end)

case('gather and scatter parts of any sizes', function(rank, size)
   local function part(r) return r > 0 and torch.range(1, 2 * r):view(r, 2) or torch.Tensor() end
   local gathered = eachRank(size, function(r) return part(r):zero() end)
   dist.allGather(gathered, part(rank))
   check.close(eachRank(size, part), gathered)
   local own = part(rank):zero()
   dist.reduceScatter(own, gathered)
   check.close(part(rank) * size, own)
   own = torch.Tensor(2)
   dist.reduceScatter(own, torch.range(1, 2 * size), { op = 'avg' })
   check.close({ 2 * rank + 1, 2 * rank + 2 }, own)
end)

case('send a part from each rank to each', function(rank, size)
   local function part(from, to) return torch.Tensor(from + 2 * to + 1):fill(10 * from + to) end
   local received = eachRank(size, function(from) return part(from, rank):zero() end)
   dist.allToAll(received, eachRank(size, function(to) return part(rank, to) end))
   check.close(eachRank(size, function(from) return part(from, rank) end), received)
   local whole = torch.Tensor(size)
   dist.allToAll(whole, torch.range(0, size - 1) + 10 * rank)
   check.close(torch.range(0, size - 1) * 10 + rank, whole)
end)

case('go on while the program does something else', function(_, size)
   local x = torch.ones(1e5)
   local work = dist.allReduce(x, { asyncOp = true })
   dist.allReduce(torch.ones(1e5), { asyncOp = true }) -- which is dropped unfinished
   collectgarbage()
   while not work:isCompleted() do
      sys.sleep(0.001)
   end
   work:wait()
   work:wait()
   check.equal(size * 1e5, x:sum())
end)

case('pass messages round a ring, in order', function(rank, size)
   if size == 1 then
      return check.raises(function() dist.send(torch.ones(1), 0) end, 'itself')
   end
   local after, before, works = (rank + 1) % size, (rank - 1) % size, {}
   for i = 1, 3 do
      works[i] = dist.send(torch.Tensor(1e5):fill(10 * rank + i), after, { asyncOp = true })
   end
   dist.barrier()
   for i = 1, 3 do
      local x = torch.Tensor(1e5)
      dist.recv(x, before)
      check.equal(10 * before + i, x:mean())
   end
   works[3]:wait()
end)

case('refuse arguments that do not fit', function(_, size)
   local x = torch.ones(2)
   check.raises(function() dist.broadcast(x, size) end, 'broadcast', 'from 0 to ' .. size - 1)
   check.raises(function() dist.allReduce(x, { op = 'mean' }) end, 'op must be', 'avg')
   check.raises(function() dist.allReduce(x:long(), { op = 'avg' }) end, 'LongTensor')
   check.raises(function() dist.allReduce(x:clone():requireGrad()) end, 'torch.noGrad')
   check.raises(function() dist.allGather({}, x) end, 'for each of ' .. size)
   check.raises(function() dist.allGather(torch.ones(3 * size), x) end, '3 elements')
   check.raises(function() dist.allGather(torch.ones(2 * size):float(), x) end, 'cannot mix')
   check.raises(function() dist.barrier { async = true } end, 'unknown option')
   check.raises(function() dist.init { timeout = 0 } end, 'above 0')
end)

case('tell ranks that disagree, and carry on', function(rank, size)
   if size == 1 then return end
   local isLast = rank == size - 1
   check.raises(
      function() dist.allReduce(isLast and torch.ones(3, 2) or torch.ones(2, 3)) end,
      'rank 0 is at allReduce (sum) of a 2x3 DoubleTensor',
      ('rank %d at allReduce (sum) of a 3x2'):format(size - 1)
   )
   check.raises(function() dist.broadcast(torch.ones(1), rank) end, 'disagree', 'from rank 1')
   check.raises(isLast and dist.barrier or function() dist.allReduce(torch.ones(1)) end, 'barrier')
   local x = torch.ones(isLast and 2 * size or size)
   check.raises(
      function() dist.allToAll(x:clone(), x) end,
      '2 elements for rank 0, which expects 1'
   )
   if rank == 0 then check.raises(function() dist.send(x:float(), 1) end, 'sends', 'expects') end
   if rank == 1 then check.raises(function() dist.recv(x, 0) end, 'FloatTensor') end
   x = torch.ones(1)
   dist.allReduce(x)
   check.equal(size, x[1])
end)

return cases
