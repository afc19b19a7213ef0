local process = require 'test.support.process'

local F = nn.functional

-- Four steps on rows that repeat, within a lookup and between two.
local function train(name, options, how)
   torch.manualSeed(2)
   local weight = torch.randn(50, 3):type(how.type or 'torch.DoubleTensor'):requireGrad()
   local optimizer = optim[name](weight, options)
   local function loss(rows)
      local settings = { sparse = how.sparse, paddingIdx = 2 }
      local a, b = F.embedding(rows[1], weight, settings), F.embedding(rows[2], weight, settings)
      return torch.sin(a):sum() + (b ^ 2):sum() + (how.tied and weight:sum() or 0)
   end
   local function clip() return how.clip and how.clip(weight) end
   local graph = nn.Graph(loss, { optimizer = optimizer, beforeStep = clip })
   for step = 1, 4 do
      local rows = torch.LongTensor(2, step < 3 and 6 or 5):random(4 * step)
      if how.compiled then
         graph(rows)
      else
         optimizer:zeroGrad()
         loss(rows):backward()
         clip()
         optimizer:step()
      end
   end
   return { weight:detach():double(), weight.grad:double() }
end

describe('a sparse gradient', function()
   local OPTIMIZERS = {
      { 'SGD', { lr = 0.1 } },
      { 'SGD', { lr = 0.1, momentum = 0.9 } },
      { 'SGD', { lr = 0.1, weightDecay = 0.1, maximize = true } },
      { 'Adagrad', { lr = 0.1, lrDecay = 0.1 } },
      { 'Adam', { lr = 0.1 } },
      { 'SparseAdam', { lr = 0.1 } },
   }
   local CLIPS = {
      function(weight) nn.utils.clipGradNorm(weight, 0.5) end,
      function(weight) nn.utils.clipGradValue(weight, 0.7) end,
   }

   for i, case in ipairs(OPTIMIZERS) do
      it(('steps as a dense one does, with optimizer %d, %s'):format(i, case[1]), function()
         for _, how in ipairs { {}, { clip = CLIPS[1] }, { clip = CLIPS[2] }, { tied = true } } do
            local expected = train(case[1], case[2], how)
            how.sparse = true
            assert.close(expected, train(case[1], case[2], how))
            how.compiled = true
            assert.close(expected, train(case[1], case[2], how))
         end
      end)
   end

   it('steps in 16 bits', function()
      local options = { lr = 0.05 }
      local how = { sparse = true, type = 'torch.BFloat16Tensor' }
      assert.close(train('SGD', options, {})[1], train('SGD', options, how)[1], 0.05)
   end)

   it('leaves the other rows and their moments alone under SparseAdam', function()
      local weight = torch.ones(3, 1):requireGrad()
      local optimizer = optim.SparseAdam(weight, { lr = 0.5, betas = { 0.5, 0.5 }, eps = 0 })
      for _, row in ipairs { 1, 2, 1 } do
         optimizer:zeroGrad()
         F.embedding(torch.LongTensor { row }, weight, { sparse = true }):sum():backward()
         optimizer:step()
      end
      -- Both moments are 1/2 after one visit and 3/4 after two, and are corrected by the step.
      local second, third = math.sqrt(0.5 / 0.75), math.sqrt(0.75 / 0.875)
      assert.close({ 0.5 - third / 2, 1 - second / 2, 1 }, weight:detach():view(-1))
   end)

   it('is an ordinary tensor to whatever reads or changes it', function()
      local weight = torch.zeros(4, 2):requireGrad()
      local function look(row)
         F.embedding(torch.LongTensor { row, row }, weight, { sparse = true }):sum():backward()
      end
      look(2)
      assert.close({ 0, 2, 0, 0 }, torch.deserialize(torch.serialize(weight.grad)):select(2, 1))
      weight.grad[4] = 7
      look(1)
      optim.SGD(weight, { lr = 1 }):step()
      assert.close({ -2, -2, 0, -7 }, weight:detach():select(2, 1))
   end)

   for _, name in ipairs { 'SGD', 'Adagrad', 'SparseAdam' } do
      it('takes no memory for the other rows, with ' .. name, function()
         local weight, rows = torch.zeros(2 ^ 18, 4):requireGrad(), torch.LongTensor { 5, 9, 5 }
         local optimizer = optim[name](weight)
         local function loss(at) return F.embedding(at, weight, { sparse = true }):sum() end
         local graph = nn.Graph(loss, { optimizer = optimizer })
         local before, moments =
            process.heldBytes(), ({ SGD = 0, Adagrad = 1, SparseAdam = 2 })[name]
         for _ = 1, 2 do
            graph(rows)
            optimizer:zeroGrad()
            loss(rows):backward()
            nn.utils.clipGradNorm(weight, 1)
            optimizer:step()
         end
         assert.is_true(process.heldBytes() - before < (moments + 0.25) * 2 ^ 23)
      end)
   end
end)
