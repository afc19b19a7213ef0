---What is timed, and how many times as fast as PyTorch each row should be.
---
---A row names a case, which moonflow/GROUP.lua and pytorch/GROUP.py both define, and gives the
---numbers that the case takes.

---@class bench.Row
---@field name string
---@field case string
---@field peerCase? string the other side's, if it is not the same
---@field arguments? integer[]
---@field memory? boolean whether to compare the peak of resident memory, not the time
---@field limit? number seconds, which stand in for the other side
---@field wanted number
---@field wantedOnGpu? number only the rows that have it run on a GPU

---@class bench.Group
---@field name string
---@field rows bench.Row[]
---@field ranks? integer how many processes each side has, of one thread each
---@field peer? 'moonflow' the other side, if it is not PyTorch
---@field file? string of the cases, if it is not named like the group
---@field wantedMean? number for the geometric mean of the rows' ratios

local TENSOR_CASES = [[add mul exp tanh sigmoid sum sumDim1 sumDim2 maxDim1 maxDim2 transposedCopy
   cast index cat sort mm bmm]]

-- A size is the number of elements in each operand. Operands are square matrices, so that mm
-- multiplies sides of 32, 316 and 3162. Those of bmm are batches of ten, with sides of 10, 100 and
-- 1000, and that of sort is a vector.
local function sizesOf(case, elements)
   if case == 'sort' then return { elements } end
   local side = math.floor(math.sqrt(case == 'bmm' and elements / 10 or elements) + 0.5)
   return case == 'bmm' and { 10, side, side } or { side, side }
end

local function tensorRows(wanted)
   local rows = {}
   for case in TENSOR_CASES:gmatch('%w+') do
      for _, power in ipairs { 3, 5, 7 } do
         local name, sizes = ('%s 1e%d'):format(case, power), sizesOf(case, 10 ^ power)
         table.insert(rows, { name = name, case = case, arguments = sizes, wanted = wanted })
      end
   end
   return rows
end

local function batchRows(name, batches, wanted, peerCase)
   local rows = {}
   for i, batch in ipairs(batches) do
      rows[i] = { name = name .. batch, case = 'resnet50', arguments = { batch } }
      rows[i].wanted, rows[i].peerCase = wanted, peerCase
   end
   return rows
end

local function versus(name, case, peerCase, batch, wanted, wantedOnGpu)
   local row = { name = name, case = case, peerCase = peerCase, arguments = { batch } }
   row.wanted, row.wantedOnGpu = wanted, wantedOnGpu
   return row
end

-- Nothing is asked of a single pass's share, which is only shown.
local function passRows()
   local rows = {
      { name = 'compiling a step, of 1 s', case = 'compile', limit = 1, wanted = 1 },
      versus('peak memory, against eager', 'step', 'eagerStep', 16, 1),
      versus('step, against eager', 'step', 'eagerStep', 16, 0),
      versus('U-Net, against eager', 'unet', 'eagerUnet', 1, 0),
      versus('small step, against eager', 'smallStep', 'eagerSmallStep', 8, 1),
      versus('plan check, against step', 'check', 'step', 1, 50),
   }
   rows[2].memory = true
   for pass in ('simplify cse group fuse nhwc pack chain plan'):gmatch('%w+') do
      table.insert(rows, versus('U-Net, against no ' .. pass, 'unet', 'without_' .. pass, 1, 0))
   end
   return rows
end

-- The work, its numbers, and how many times as fast as in float it should be. A product has rows,
-- depth and columns. A vector's matrix is too large for the cache, in any type.
local NARROW_WORK = {
   { 'mm', { 1, 8192, 8192 }, 1.7 },
   { 'linear', { 1, 8192, 8192 }, 1.7 },
   { 'linear', { 4, 8192, 8192 }, 1.2 },
   { 'mm', { 1024, 1024, 1024 }, 0.9 },
   { 'linear', { 512, 768, 3072 }, 0.9 },
   { 'transformer', { 4, 256, 8, 128, 16 }, 0.95, 'transformer, autocast' },
   { 'resnet18', { 16 }, 0.95, 'ResNet-18, autocast' },
}

local function rowsAgainstFloat(type)
   local rows = {}
   for _, work in ipairs(NARROW_WORK) do
      local case, numbers = work[1], work[2]
      local row = { name = work[4] or case .. ' ' .. table.concat(numbers, 'x'), wanted = work[3] }
      row.case, row.peerCase, row.arguments = case .. '_' .. type, case .. '_float', numbers
      table.insert(rows, row)
   end
   return rows
end

local function bfloat16Row(name, case, numbers, wanted)
   return { name = name, case = case .. '_bfloat16', arguments = numbers, wanted = wanted }
end

---@type bench.Group[]
return {
   {
      name = 'core',
      rows = {
         { name = 'x:add(y), 4 floats', case = 'addInPlace', arguments = { 4 }, wanted = 15 },
         { name = 'x + y, 4 floats', case = 'add', arguments = { 4 }, wanted = 3 },
         { name = 'convnet step, batch 64', case = 'convnet', arguments = { 64 }, wanted = 2 },
         { name = 'start-up with nn', case = 'startUp', wanted = 30 },
      },
   },
   {
      name = 'resnet',
      rows = {
         {
            name = 'step, batch 1',
            case = 'resnet50',
            arguments = { 1 },
            wanted = 1.4,
            wantedOnGpu = 1.8,
         },
         { name = 'step, batch 2', case = 'resnet50', arguments = { 2 }, wanted = 1.4 },
         { name = 'step, batch 4', case = 'resnet50', arguments = { 4 }, wanted = 1.4 },
         { name = 'step, batch 8', case = 'resnet50', arguments = { 8 }, wanted = 1.4 },
         {
            name = 'step, batch 16',
            case = 'resnet50',
            arguments = { 16 },
            wanted = 1.8,
            wantedOnGpu = 1.2,
         },
         {
            name = 'against channels_last',
            case = 'resnet50ChannelsLast',
            arguments = { 16 },
            wanted = 1.3,
         },
         {
            name = 'peak memory, batch 16',
            case = 'resnet50',
            arguments = { 16 },
            memory = true,
            wanted = 1.34,
         },
         { name = 'inference, batch 1', case = 'inference', arguments = { 1 }, wanted = 1.5 },
         {
            name = 'Torch7 style, batch 16',
            case = 'torch7Style',
            arguments = { 16 },
            wanted = 1.3,
         },
         { name = 'ResNet-18, batch 16', case = 'resnet18', arguments = { 16 }, wanted = 1.3 },
         { name = 'MobileNet, batch 16', case = 'mobilenet', arguments = { 16 }, wanted = 1.3 },
      },
   },
   {
      name = 'graph',
      rows = {
         versus('step, batch 1', 'step', 'step', 1, 1.5, 1.8),
         versus('step, batch 16', 'step', 'step', 16, 2, 1.2),
         versus('step, against channels_last', 'step', 'stepChannelsLast', 16, 1.5),
         versus('step, against torch.compile', 'step', 'stepCompiled', 16, 1.5),
         versus('inference, against frozen', 'inference', 'inferenceFrozen', 1, 1.5),
         versus('inference, against compiled', 'inference', 'inferenceCompiled', 1, 1.5),
         versus('inference, against ONNX RT', 'inference', 'inferenceOnnx', 1, 1),
         versus('U-Net block', 'unet', 'unet', 1, 1.5),
      },
   },
   { name = 'passes', file = 'graph', peer = 'moonflow', rows = passRows() },
   { name = 'distributed', ranks = 2, rows = batchRows('step, batch ', { 1, 2, 4, 8, 16 }, 1.7) },
   {
      -- The share of a step that is not spent on communication.
      name = 'scaling',
      file = 'distributed',
      ranks = 2,
      peer = 'moonflow',
      rows = batchRows('computing share, batch ', { 4, 8, 16 }, 0.9, 'resnet50Apart'),
   },
   { name = 'tensor', rows = tensorRows(0.9), wantedMean = 1.5 },
   {
      -- Small, since PyTorch is slow in bfloat16 unless the processor has instructions for it.
      name = 'bfloat16',
      file = 'precision',
      rows = {
         bfloat16Row('mm 1x8192x8192', 'mm', { 1, 8192, 8192 }, 1),
         bfloat16Row('linear 1x8192x8192', 'linear', { 1, 8192, 8192 }, 1),
         bfloat16Row('linear 512x768x3072', 'linear', { 512, 768, 3072 }, 1),
         bfloat16Row('transformer, autocast', 'transformer', { 1, 256, 8, 128, 2 }, 1),
      },
   },
   {
      name = 'bf16:float',
      file = 'precision',
      peer = 'moonflow',
      rows = rowsAgainstFloat 'bfloat16',
   },
   { name = 'half:float', file = 'precision', peer = 'moonflow', rows = rowsAgainstFloat 'half' },
   {
      name = 'loader',
      rows = {
         { name = 'Swin epoch, 1 worker', case = 'swin', arguments = { 1 }, wanted = 2.5 },
         { name = 'Swin epoch, 4 workers', case = 'swin', arguments = { 4 }, wanted = 2.5 },
         { name = 'Swin epoch, 8 workers', case = 'swin', arguments = { 8 }, wanted = 2.5 },
      },
   },
   {
      name = 'lstm',
      rows = {
         -- Layers, units, batch, time steps, vocabulary.
         {
            name = 'step, 2 x 128',
            case = 'step',
            arguments = { 2, 128, 50, 50, 65 },
            wanted = 1.5,
         },
         {
            name = 'the same in nn.Graph',
            case = 'compiled',
            peerCase = 'step',
            arguments = { 2, 128, 50, 50, 65 },
            wanted = 1.5,
         },
      },
   },
   {
      name = 'transformer',
      rows = {
         -- Layers, width, heads, tokens, batch.
         {
            name = 'encoder step, 4 x 256',
            case = 'step',
            arguments = { 4, 256, 8, 128, 16 },
            wanted = 1.3,
         },
      },
   },
   {
      name = 'gpt2',
      rows = {
         -- Layers, width, vocabulary, tokens in the prompt, tokens to write.
         {
            name = 'distilgpt2, 32 tokens',
            case = 'decode',
            arguments = { 6, 768, 50257, 8, 32 },
            wanted = 1.3,
         },
      },
   },
}
