local check = require 'test.ranks.check'

local F, sbp = nn.functional, torch.sbp
local B, P, S = sbp.broadcast, sbp.partialSum, sbp.split

local relu = F.relu

local cases = {}
local function case(name, run) table.insert(cases, { name, run }) end

-- x, which every rank has, in a layout. A partial sum has a share on each rank.
local function spread(x, layout)
   if layout ~= P then return x:toGlobal({ sbp = B }):toGlobal { sbp = layout } end
   local rank, size = torch.distributed.rank(), torch.distributed.worldSize()
   return (x / size + (rank - (size - 1) / 2)):toGlobal { sbp = P }
end

local function whole(x) return torch.isTensor(x) and x:fullTensor():detach() or x end

local function layoutsOf(x)
   local list = { B, P }
   for dim = 1, x:dim() do
      table.insert(list, S(dim))
   end
   return list
end

-- Compares the value and the gradients of f on global tensors with those on local ones.
local function compareIn(layouts, f, inputs)
   local alone, globals = {}, {}
   for i, x in ipairs(inputs) do
      alone[i], globals[i] = x:clone():requireGrad(), spread(x, layouts[i])
   end
   check.close(f(unpack(inputs)), whole(f(unpack(globals))))
   for _, x in ipairs(globals) do
      x:requireGrad()
   end
   local expected, actual = f(unpack(alone)), f(unpack(globals))
   check.close(expected:detach(), whole(actual))
   local seed = expected:detach():clone():normal()
   expected:backward(seed)
   actual:backward(spread(seed, B))
   for i, x in ipairs(globals) do
      check.close(alone[i].grad, whole(x.grad))
   end
end

-- The same in every combination of layouts, on inputs of these shapes.
local function compare(f, ...)
   local inputs = {}
   for i, shape in ipairs { ... } do
      inputs[i] = torch.randn(unpack(shape))
   end
   local function try(...)
      local x = inputs[select('#', ...) + 1]
      for _, layout in ipairs(x and layoutsOf(x) or {}) do
         try(unpack(require('pl.List')({ ... }):append(layout)))
      end
      if x then return end
      local ok, problem = pcall(compareIn, { ... }, f, inputs)
      if not ok then error(('%s, in %s'):format(problem, require('pl.List') { ... }), 0) end
   end
   try()
end

case('change between all layouts, also where a rank gets nothing', function()
   for _, to in ipairs { B, P, S(1), S(2), S(-1) } do
      compare(function(x) return x.toLocal and x:toGlobal { sbp = to } or x * 1 end, { 5, 2, 3 })
   end
end)

case('are made of pieces of any lengths, and share them out evenly', function(rank, size)
   local piece = torch.Tensor(rank + 1, 2):fill(rank):requireGrad()
   local x = piece:toGlobal { sbp = S(1) }
   check.close(({ { 0 }, { 0, 1, 1 }, { 0, 1, 1, 2, 2, 2 } })[size], whole(x):select(2, 1))
   check.equal(({ { 1 }, { 2, 1 }, { 2, 2, 2 } })[size][rank + 1], x:toLocal():size(1))
   check.equal(size * (size + 1), x:nElement())
   F.sum(x ^ 2):backward()
   check.close(piece:detach() * 2, piece.grad)
   check.close({ 0 }, torch.Tensor({ rank }):toGlobal({ sbp = B }):toLocal())
end)

case('multiply matrices', function()
   compare(function(a, b) return F.matmul(a, b) end, { 4, 5 }, { 5, 2 })
   compare(function(a, b) return F.matmul(a, b) end, { 3, 2, 5 }, { 1, 5, 4 })
   compare(function(a, b) return F.matmul(a, b) end, { 5 }, { 5, 4 })
   compare(function(a, b) return a:t() * b end, { 5, 4 }, { 5 })
   compare(function(x, w, b) return F.linear(x, w, { bias = b }) end, { 4, 5 }, { 2, 5 }, { 2 })
end)

case('apply pointwise functions', function()
   compare(function(a, b) return F.gelu(F.add(F.mul(a, b), 1)) end, { 2, 1 }, { 5 })
   compare(function(a, b) return F.sub(a, b, { alpha = 2 }) end, { 2, 5 }, { 5 })
   compare(function(a, b) return torch.cmul(torch.tanh(-a / 2 + b * 3 - 1), b) end, { 2, 5 }, { 5 })
   compare(function(a, b) return 2 / (a ^ 2 + 1) - b end, { 2, 3 }, { 3, 2 })
   compare(function(a, b) return a:clone():add(2, b):mul(2):add(1) end, { 4, 2 }, { 4, 2 })
end)

case('reduce', function()
   for _, name in ipairs { 'sum', 'mean', 'amax', 'var' } do
      for _, how in ipairs { {}, { dim = 1 }, { dim = { -1 }, keepdim = true } } do
         compare(function(x) return F[name](x, how) end, { 5, 2 })
      end
   end
   for _, ord in ipairs { 2, 1, 0, -1, math.huge } do
      compare(function(x) return torch.linalg.vectorNorm(x, { ord = ord }) end, { 5, 2 })
      compare(function(x) return torch.linalg.vectorNorm(x, { ord = ord, dim = 1 }) end, { 5, 2 })
   end
   compare(function(x) return F.logsumexp(x, 1) end, { 5, 2 })
   compare(function(x) return F.softmax(x, { dim = 2 }) end, { 5, 2 })
   compare(function(x) return x:sum() + x:mean() end, { 5, 2 })
   compare(function(x) return x:sum(1) + x:mean(1) + x:max(1) end, { 5, 2 })
end)

case('pass a NaN on from the piece of any rank', function(_, size)
   for place = 1, 2 * size do
      local values = torch.randn(2 * size)
      values[place] = 0 / 0
      local x = spread(values, S(1))
      local norm = torch.linalg.vectorNorm(x, { ord = math.huge })
      for _, y in ipairs { F.amax(x), F.amin(x), F.logsumexp(x, 1), F.sum(x), norm } do
         check.equal(true, y:item() ~= y:item())
      end
      check.equal(true, x:max() ~= x:max() and x:min() ~= x:min())
   end
end)

case('infer the layout that moves least', function()
   local function of(layout, ...) return spread(torch.randn(...), layout) end
   check.equal(S(1), F.matmul(of(S(1), 4, 5), of(B, 5, 3)).sbp)
   check.equal(S(2), F.linear(of(B, 4, 5), of(S(1), 3, 5), { bias = of(S(1), 3) }).sbp)
   check.equal(P, F.linear(of(S(2), 4, 5), of(S(2), 3, 5), { bias = of(B, 3) }).sbp)
   check.equal(S(2), F.matmul(of(S(1), 2, 5), of(S(2), 5, 9)).sbp)
   check.equal(S(2), F.relu(of(S(2), 4, 5) + of(B, 5)).sbp)
   check.equal(P, (of(P, 4) * 2 - of(P, 4)).sbp)
   check.equal(B, F.relu(of(P, 4)).sbp)
   check.equal(P, F.mean(of(S(1), 4, 5)).sbp)
   check.equal(S(1), F.sum(of(S(2), 4, 5), { dim = 1 }).sbp)
   check.equal(S(1), torch.linalg.vectorNorm(of(S(1), 4, 5), { dim = 2 }).sbp)
   check.equal(B, torch.linalg.vectorNorm(of(S(1), 4, 5)).sbp)
   check.equal(B, of(S(1), 4, 5):sort(1).sbp)
   check.equal(S(2), of(S(1), 4, 5):t().sbp)
   check.equal(S(1, { chunks = 7 }), of(S(2), 7, 6):view(-1).sbp)
end)

case('give every rank the whole of a loss', function()
   local x, target = torch.rand(5, 3), torch.rand(5, 3)
   for _, loss in ipairs { F.mseLoss, F.crossEntropy, F.binaryCrossEntropy, F.klDiv } do
      for _, layout in ipairs(layoutsOf(x)) do
         check.close(loss(x, target), loss(spread(x, layout), spread(target, B)):toLocal())
      end
   end
end)

case('give any other function the whole tensor', function()
   compare(function(a, b) return F.cat({ a, b }, { dim = 1 }) end, { 4, 2 }, { 1, 2 })
   compare(function(a, b) return torch.cat(a, b, 1):view(-1):sort() end, { 4, 2 }, { 1, 2 })
   compare(function(x, w) return F.layerNorm(x, 3, { weight = w }) end, { 4, 3 }, { 3 })
   local x = spread(torch.zeros(4, 2), S(1))
   x[{ 4, 1 }] = 7
   check.equal(7, x[4][1])
   check.equal(7, whole(x):sum())
   x[3]:fill(1)
   x:narrow(1, 2, 2):apply(function(value) return value + 2 end)
   check.close({ { 0, 0 }, { 2, 2 }, { 3, 3 }, { 7, 0 } }, x:totable())
   check.raises(function() x:resize(9) end, 'cannot change the shape')
end)

case('draw alike for a whole tensor, and apart for pieces', function(rank, size)
   torch.manualSeed(rank)
   check.identical(F.dropout(spread(torch.ones(100), B)):toLocal())
   torch.manualSeed(1)
   local piece = spread(torch.ones(100 * size), S(1)):normal():toLocal()
   check.equal(rank == 0, (pcall(check.identical, piece)))
end)

case("are drawn by the first rank, and keep the ranks' generators in step", function(rank)
   local x = spread(torch.zeros(4, 3), S(1)):normal()
   check.identical(torch.rand(2))
   torch.manualSeed(rank)
   nn.init.orthogonal(x)
   check.close(torch.eye(3), whole(x:t() * x))
   check.equal(6, nn.init.sparse(x, 0.5):eq(0):sum())
end)

case('clip gradients, and are stepped by an optimizer', function()
   for _, normType in ipairs { 2, 0, math.huge } do
      local alone = { torch.randn(5, 2), torch.randn(2), torch.randn(3) }
      local globals = { spread(alone[1], S(1)), spread(alone[2], S(1)), spread(alone[3], B) }
      local totals = {}
      for i, list in ipairs { alone, globals } do
         local optimizer = optim.Adam(list)
         for _, x in ipairs(list) do
            F.sum(x:requireGrad() ^ 3):backward()
         end
         totals[i] = nn.utils.clipGradNorm(list, 0.5, { normType = normType }):item()
         nn.utils.clipGradValue(list, 0.2)
         optimizer:step()
      end
      check.close(totals[1], totals[2])
      for i, x in ipairs(alone) do
         check.close({ x:detach(), x.grad }, { whole(globals[i]), whole(globals[i].grad) })
      end
   end
end)

case('are taken by a function that was looked up before there were any', function()
   check.equal(S(1), relu(spread(torch.ones(4), S(1))).sbp)
   check.equal('torch.GlobalTensor', torch.type(spread(torch.ones(4), B)))
end)

case('have second derivatives', function()
   compare(function(x, w)
      x = x:requiresGrad() and x or x:clone():requireGrad()
      local y = F.sum(torch.tanh(F.linear(x, w)))
      return torch.autograd.grad(y, x, { createGraph = true })[1] ^ 2
   end, { 4, 5 }, { 2, 5 })
end)

case('refuse what has no meaning', function(rank, size)
   local x = spread(torch.ones(4, 2), S(1))
   check.raises(function() x:toGlobal { sbp = S(3) } end, '2 dimensions', 'split(3)')
   check.raises(function() x:toGlobal { sbp = 'broadcast' } end, 'torch.sbp')
   check.raises(function() S(0) end, 'counts from 1')
   check.raises(function() F.matmul(x:t(), spread(torch.ones(5, 2), S(1))) end, '2x4', '5x2')
   check.raises(function() x:data() end, 'toLocal')
   check.raises(function() torch.serialize(x) end, 'cannot be saved')
   check.raises(function() optim.SGD(x:toGlobal { sbp = P }) end, 'partial sum')
   if size == 1 then return end
   check.raises(function() return x + torch.ones(4, 2) * rank end, 'cannot mix', 'toGlobal')
   check.raises(function() torch.ones(2, rank + 1):toGlobal { sbp = S(1) } end, 'Nx1', 'Nx2')
end)

return cases
