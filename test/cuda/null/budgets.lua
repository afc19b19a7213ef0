-- Holds a steady step to a budget of launches, with no waits, no memory from the driver and hardly
-- a collection. Under autocast, all that cuDNN runs must be on the tensor cores.
-- `make test-cuda-budgets` runs it on the null device.
local counter = dofile('test/cuda/null/counter.lua')

local WARM_UP, STEPS, MOST_COLLECTIONS = 10, 20, 0.1

local function underAutocast(...)
   local step = counter.case(...)
   return function() torch.autocast('bfloat16', step) end
end

local GPT2 = { 12, 768, 8, 1024, 50257, 'bfloat16' }

-- The name, the most launches, and how to make the step.
local BUDGETS = {
   { 'ResNet-50, batch 16', 600, counter.case, 'resnet', 'resnet50', 16 },
   { 'ResNet-50, batch 1', 600, counter.case, 'resnet', 'resnet50', 1 },
   { 'ResNet-50, batch 16, autocast', 700, counter.case, 'resnet', 'resnet50', 16, 'bfloat16' },
   { 'ResNet-50 in nn.Graph', 20, counter.case, 'graph', 'step', 16 },
   { 'ResNet-50 in nn.Graph, inference', 5, counter.case, 'graph', 'inference', 1 },
   { 'LSTM, 2 x 128, 50 steps', 500, counter.case, 'sequences', 'lstm', 2, 128, 50, 50 },
   { 'LSTM, autocast', 500, underAutocast, 'sequences', 'lstm', 2, 128, 50, 50 },
   { 'GRU, autocast', 500, underAutocast, 'sequences', 'gru', 2, 128, 50, 50 },
   { 'GPT-2, autocast', 920, counter.case, 'gpt2', 'step', unpack(GPT2) },
}

local LINE = '%-34s %8s %6s %6s %11s %11s %16s'
print(
   LINE:format(
      'for each step',
      'launches',
      'budget',
      'waits',
      'cudaMallocs',
      'collections',
      'off tensor cores'
   )
)
for _, row in ipairs(BUDGETS) do
   local name, budget, step = row[1], row[2], row[3](unpack(row, 4))
   -- Until the views that moving the model has left are collected, its gradients are zeroed in
   -- full.
   counter.count(step, 1)
   collectgarbage()
   counter.count(step, WARM_UP)
   local each = counter.count(step, STEPS)
   -- The cache may grow once more, when a cycle of Lua's collector keeps a temporary for a step.
   if each.allocations > 0 then each = counter.count(step, STEPS) end
   local passed = each.launches > 0
      and each.launches <= budget
      and (each.offCores == 0 or not name:find('autocast'))
      and each.waits == 0
      and each.allocations == 0
      and each.collections <= MOST_COLLECTIONS
   counter.report(
      passed,
      LINE,
      name,
      each.launches,
      budget,
      each.waits,
      each.allocations,
      each.collections,
      each.offCores
   )
   collectgarbage()
   cutorch.emptyCache()
end
counter.finish()
