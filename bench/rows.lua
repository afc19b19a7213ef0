---What is timed, and how many times as fast as PyTorch each row should be.
---
---A row names a case, which moonflow/GROUP.lua and pytorch/GROUP.py both define, and gives the
---arguments that the case takes.
local tablex = require 'pl.tablex'

---@class bench.Row
---@field name string
---@field case string
---@field peerCase? string the other side's, if it is not the same
---@field arguments? (integer|string)[]
---@field mode? 'default'|'tuned'|'captured' PyTorch's, if not the faster of the first two
---@field memory? boolean whether to compare the peak of resident memory, not the time
---@field limit? number seconds, which stand in for the other side
---@field wanted? number only the rows that have it run on the CPU
---@field wantedOnGpu? number likewise on a GPU, where a step must train and give its loss

---@class bench.Group
---@field name string
---@field rows bench.Row[]
---@field ranks? integer how many processes each side has, of one thread each
---@field peer? 'moonflow'|'llama' the other side, if it is not PyTorch
---@field mode? 'default'|'tuned' for all its rows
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

---@param name string
---@param case string
---@param arguments (integer|string)[]
---@param wanted? number
---@param more? table the row's other fields
---@return bench.Row
local function row(name, case, arguments, wanted, more)
   return tablex.update(
      { name = name, case = case, arguments = arguments, wanted = wanted },
      more or {}
   )
end

local function batchRows(name, batches, wanted, more)
   local rows = {}
   for i, batch in ipairs(batches) do
      rows[i] = row(name:format(batch), 'resnet50', { batch }, wanted, more)
   end
   return rows
end

local function versus(name, case, peerCase, batch, wanted)
   return row(name, case, { batch }, wanted, { peerCase = peerCase })
end

local DEFAULT = { mode = 'default' }

---A row for a GPU alone.
local function gpuRow(name, case, arguments, wanted, peerCase)
   local more = { wantedOnGpu = wanted, peerCase = peerCase, mode = 'tuned' }
   return row(name, case, arguments, nil, more)
end

---Follows each row of nn.Graph on a GPU with the same against PyTorch's CUDA graphs.
---@param case string the one that uses nn.Graph
---@param rows bench.Row[]
---@return bench.Row[]
local function withCudaGraphs(case, rows)
   local all = {}
   for _, eager in ipairs(rows) do
      table.insert(all, eager)
      if eager.case == case and eager.wantedOnGpu then
         local captured = tablex.copy(eager)
         captured.name = eager.name .. ', against CUDA graphs'
         captured.mode, captured.wanted = 'captured', nil
         table.insert(all, captured)
      end
   end
   return all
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
   for i, work in ipairs(NARROW_WORK) do
      local case, numbers = work[1], work[2]
      local name = work[4] or case .. ' ' .. table.concat(numbers, 'x')
      rows[i] = row(name, case .. '_' .. type, numbers, work[3], { peerCase = case .. '_float' })
   end
   return rows
end

local GPT = { 6, 384, 2, 256, 8192 } -- layers, width, batch, tokens, vocabulary
local GPT2 = { 12, 768, 8, 1024, 50257, 'bfloat16' } -- likewise, and the autocast's type
local CELLS = { 2, 128, 50, 50, 65 } -- layers, units, batch, time steps, vocabulary
local SMOL = 'HuggingFaceTB/SmolLM2-135M-Instruct'

---@type bench.Group[]
return {
   {
      name = 'core',
      rows = {
         row('x:add(y), 4 floats', 'addInPlace', { 4 }, 15, DEFAULT),
         row('x + y, 4 floats', 'add', { 4 }, 3, DEFAULT),
         row('convnet step, batch 64', 'convnet', { 64 }, 1.3),
         row('start-up with nn', 'startUp', {}, 30, DEFAULT),
      },
   },
   {
      name = 'resnet',
      rows = {
         row('step, batch 1', 'resnet50', { 1 }, 1.3, { wantedOnGpu = 1.8 }),
         row('step, batch 16', 'resnet50', { 16 }, 1.3, { wantedOnGpu = 1.2 }),
         gpuRow('autocast step, batch 1', 'resnet50', { 1, 'bfloat16' }, 1.8),
         gpuRow('autocast step, batch 16', 'resnet50', { 16, 'bfloat16' }, 1.2),
         row('inference, batch 1', 'inference', { 1 }, 1.3),
         row('Torch7 style, batch 16', 'torch7Style', { 16 }, 1.3),
         row('ResNet-18, batch 16', 'resnet18', { 16 }, 1.3),
         row('MobileNet, batch 16', 'mobilenet', { 16 }, 1.3),
         row(
            'peak memory, batch 16',
            'resnet50',
            { 16 },
            1.34,
            { memory = true, mode = 'default' }
         ),
      },
   },
   {
      name = 'untuned',
      file = 'resnet',
      mode = 'default',
      rows = batchRows('ResNet-50 step, batch %d', { 1, 2, 4, 8, 16 }, 2),
   },
   {
      name = 'graph',
      rows = withCudaGraphs('step', {
         row('step, batch 1', 'step', { 1 }, 1.5, { wantedOnGpu = 1.8 }),
         row('step, batch 16', 'step', { 16 }, 1.5, { wantedOnGpu = 1.2 }),
         gpuRow('autocast step, batch 1', 'step', { 1, 'bfloat16' }, 1.8),
         gpuRow('autocast step, batch 16', 'step', { 16, 'bfloat16' }, 1.2),
         row(
            'step, against torch.compile',
            'step',
            { 16 },
            1.5,
            { peerCase = 'stepCompiled', mode = 'tuned' }
         ),
         row('U-Net block', 'unet', { 1 }, 1.5),
      }),
   },
   {
      name = 'serving',
      file = 'graph',
      mode = 'default', -- each of these cases is tuned in its own way
      rows = {
         versus('against frozen TorchScript', 'inference', 'inferenceFrozen', 1, 1.5),
         versus('against torch.compile', 'inference', 'inferenceCompiled', 1, 1.5),
         versus('against ONNX Runtime', 'inference', 'inferenceOnnx', 1, 1.2),
      },
   },
   { name = 'passes', file = 'graph', peer = 'moonflow', rows = passRows() },
   {
      name = 'sequences',
      rows = withCudaGraphs('compiledGpt', {
         row('GPT step', 'gpt', GPT, 1.35, { wantedOnGpu = 1 }),
         row(
            'GPT step in nn.Graph',
            'compiledGpt',
            GPT,
            1.45,
            { peerCase = 'gpt', wantedOnGpu = 1 }
         ),
         row('BERT, 4 layers, inference', 'bert', { 4, 8, 128 }, 1.25, DEFAULT),
         row('causal attention', 'attention', { 4, 4096, 64 }, 1.3, DEFAULT),
         row('nn.LSTM step', 'lstm', { 2, 256, 32, 100 }, 1.35, { wantedOnGpu = 1 }),
         row('nn.GRU step', 'gru', { 2, 256, 32, 100 }, 1.35),
         row('1-D convolutions, step', 'sound', { 16, 8000 }, 1.3),
      }),
   },
   {
      name = 'pictures',
      rows = {
         row('Swin-T step', 'swin', { 2 }, 1.35),
         row('ViT step', 'vit', { 6, 192, 8 }, 1.3),
         row('ConvNeXt step', 'convnext', { 4 }, 1.3),
         row('3-D convolutions, step', 'volumes', { 8, 32 }, 1.3),
         row('DCGAN step', 'dcgan', { 32, 32 }, 1.3),
         row('gradient penalty, step', 'penalty', { 32, 32 }, 1.3),
      },
   },
   {
      name = 'numeric',
      rows = {
         row('sparse embedding, step', 'recommender', { 1e6, 32, 4096, 16 }, 1.5, DEFAULT),
         row('graph network, step', 'graphNetwork', { 20000, 200000, 64 }, 1.3),
         row('second derivatives, step', 'equation', { 4096, 64 }, 1.3),
         row('oscillators', 'oscillators', { 1e5, 200 }, 1, DEFAULT),
         row(
            'oscillators in nn.Graph',
            'compiledOscillators',
            { 1e5, 200 },
            3,
            { peerCase = 'oscillators', mode = 'default' }
         ),
      },
   },
   {
      name = 'distributed',
      ranks = 2,
      rows = batchRows('step, batch %d', { 1, 2, 4, 8, 16 }, 1.7, DEFAULT),
   },
   {
      -- The share of a step that is not spent on communication.
      name = 'scaling',
      file = 'distributed',
      ranks = 2,
      peer = 'moonflow',
      rows = batchRows(
         'computing share, batch %d',
         { 4, 8, 16 },
         0.9,
         { peerCase = 'resnet50Apart' }
      ),
   },
   {
      name = 'sharded',
      file = 'distributed',
      ranks = 2,
      mode = 'default',
      rows = {
         row('GPT of 100M, 1x128', 'shardedGpt', { 14, 768, 1, 128 }, 1.3),
         row('GPT of 100M, 4x256', 'shardedGpt', { 14, 768, 4, 256 }, 1.3),
         row('GPT of 3M, 8x64', 'shardedGpt', { 4, 256, 8, 64 }, 1.3),
      },
   },
   { name = 'tensor', mode = 'default', rows = tensorRows(0.9), wantedMean = 1.5 },
   {
      -- Small, since PyTorch is slow in bfloat16 unless the processor has instructions for it.
      name = 'bfloat16',
      file = 'precision',
      mode = 'tuned',
      rows = {
         row('mm 1x8192x8192', 'mm_bfloat16', { 1, 8192, 8192 }, 1),
         row('linear 1x8192x8192', 'linear_bfloat16', { 1, 8192, 8192 }, 1),
         row('linear 512x768x3072', 'linear_bfloat16', { 512, 768, 3072 }, 1),
         row('transformer, autocast', 'transformer_bfloat16', { 1, 256, 8, 128, 2 }, 1),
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
      mode = 'default',
      rows = {
         row('Swin epoch, 1 worker', 'swin', { 1 }, 2.5),
         row('Swin epoch, 4 workers', 'swin', { 4 }, 2.5),
         row('Swin epoch, 8 workers', 'swin', { 8 }, 2.5),
      },
   },
   {
      name = 'lstm',
      rows = {
         row('step, 2 x 128', 'step', CELLS, 1.5),
         row('the same in nn.Graph', 'compiled', CELLS, 1.5, { peerCase = 'step' }),
      },
   },
   {
      -- Layers, width, heads, tokens, batch.
      name = 'transformer',
      rows = { row('encoder step, 4 x 256', 'step', { 4, 256, 8, 128, 16 }, 1.3) },
   },
   {
      name = 'llama',
      file = 'text',
      peer = 'llama',
      rows = {
         row('decoding, 16 bits', 'decode', { SMOL, 'bfloat16', 128 }, 1.3),
         row('decoding, 8 bits', 'decode', { SMOL, 'int8', 128 }, 1.3),
         row('decoding, 4 bits', 'decode', { SMOL, 'int4', 128 }, 1.3),
         row('prompt of 128, 8 bits', 'prompt', { SMOL, 'int8', 128 }, 1.5),
         row('prompt of 128, 4 bits', 'prompt', { SMOL, 'int4', 128 }, 1.5),
      },
   },
   {
      name = 'bert',
      file = 'text',
      mode = 'default',
      rows = {
         row('8 bits, 1 x 16, against ONNX Runtime', 'bert', { 1, 16 }, 1),
         row('8 bits, 1 x 128, against ONNX Runtime', 'bert', { 1, 128 }, 1),
         row('8 bits, 8 x 128, against ONNX Runtime', 'bert', { 8, 128 }, 1),
      },
   },
   {
      name = 'gpt2',
      rows = withCudaGraphs('compiledStep', {
         -- Layers, width, vocabulary, tokens in the prompt, tokens to write.
         row('distilgpt2, 32 tokens', 'decode', { 6, 768, 50257, 8, 32 }, 1.3, DEFAULT),
         gpuRow('124M step', 'step', GPT2, 1.2),
         gpuRow('124M step in nn.Graph', 'compiledStep', GPT2, 1.2, 'step'),
      }),
   },
}
