-- Has the real cuDNN finalise a plan for each convolution in the benchmark's models, and for fused
-- attention. `make test-cuda-budgets` runs it on the null device.
local counter = dofile('test/cuda/null/counter.lua')

local F = nn.functional

-- The benchmark's files that have convolutions, and their cases that do not.
local FILES =
   { core = true, resnet = true, graph = true, sequences = true, pictures = true, precision = true }
local WITHOUT = require('pl.Set')(require('pl.stringx').split [[
   add addInPlace startUp compile check smallStep gpt compiledGpt bert attention lstm gru
   mm linear transformer
]])

local function check(name, work, field, least)
   local ran, counts = pcall(counter.count, work, 1)
   if not ran then return counter.report(false, '%-44s %s', name, counts) end
   local passed = counts[field] >= least
   counter.report(passed, '%-44s %4d %s, %3d new plans', name, counts[field], field, counts.plans)
end

local seen = {}
for _, group in ipairs(require 'bench.rows') do
   local file = group.file or group.name
   for _, row in ipairs(FILES[file] and group.rows or {}) do
      local name = ('%s %s %s'):format(file, row.case, table.concat(row.arguments or {}, ' '))
      if not seen[name] and not WITHOUT[row.case:match('^[^_]*')] then
         seen[name] = true
         local function run() counter.case(file, row.case, unpack(row.arguments or {}))() end
         check(name, run, 'convolutions', 1)
         collectgarbage()
      end
   end
end

-- The type, the heads of the keys, the queries, the keys, the width of a head, and causality.
for _, case in ipairs {
   { 'cudaBFloat16', 8, 1024, 1024, 64, true },
   { 'cudaHalf', 2, 300, 300, 128, true },
   { 'cudaBFloat16', 1, 197, 77, 40, false },
} do
   local type, keyHeads, queries, keys, width, isCausal = unpack(case)
   local function heads(count, length)
      local x = torch.zeros(2, length, count, width)
      return x[type](x):requireGrad():transpose(2, 3)
   end
   local function attend()
      local q, k, v = heads(8, queries), heads(keyHeads, keys), heads(keyHeads, keys)
      F.sum(F.scaledDotProductAttention(q, k, v, { isCausal = isCausal, enableGqa = true }))
         :backward()
   end
   check('attention ' .. table.concat(case, ' ', 1, 5), attend, 'attentions', 2)
end
counter.finish()
