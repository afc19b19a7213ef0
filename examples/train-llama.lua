---Trains a Llama on the bytes of a text, in any layout of the ranks, and to the same losses in
---each:
---
---    th --nproc 4 examples/train-llama.lua FILE --layout sharded=2,tensor=2
---
---After a kill the same command goes on from its checkpoint, and so does one with other ranks.
require 'optim'
local transformers = require 'transformers'
local text = paths.dofile('text.lua')
local training = paths.dofile('training.lua')

local cmd = torch.CmdLine()
cmd:argument('file', 'the text to learn from')
cmd:option('--layout', 'sharded', 'any of pipeline, data, sharded and tensor, each with its ranks')
cmd:option('--steps', 300, 'training steps')
cmd:option('--batch', 16, 'passages in a step, on all ranks together')
cmd:option('--length', 128, 'bytes in a passage')
cmd:option('--layers', 4, 'layers of the model')
cmd:option('--heads', 4, 'heads in each, of 32 features')
cmd:option('--report', 10, 'steps between two lines')
cmd:option('--every', 50, 'steps between two checkpoints')
cmd:option('--out', 'runs/llama', 'folder for the checkpoint and the log, which all ranks see')
local options = cmd:parse(arg)
text.insistOnCounts(options, 'steps', 'batch', 'length', 'layers', 'heads', 'report', 'every')

local distributed, F = torch.distributed, nn.functional
local isFirst = distributed.rank() == 0

-- The ranks. Neighbours share the last dimension, so the kind that exchanges most comes last.

local KINDS = { 'pipeline', 'data', 'sharded', 'tensor' }

---From such as 'sharded=2,tensor', where the last kind without a number takes the ranks that are
---left.
local function readLayout(layout)
   local sizes, left, open =
      { pipeline = 1, data = 1, sharded = 1, tensor = 1 }, distributed.worldSize(), nil
   for word in layout:gmatch('[^,]+') do
      local kind, size = word:match('^(%a+)=?(%d*)$')
      text.insist(sizes[kind], '--layout: %s is none of %s', word, table.concat(KINDS, ', '))
      sizes[kind], open = tonumber(size) or 1, size == '' and kind or open
      left = left / sizes[kind]
   end
   text.insist(
      left % 1 == 0 and (open or left == 1),
      '--layout %s does not fit %d ranks',
      layout,
      distributed.worldSize()
   )
   if open then sizes[open] = left end
   return { sizes.pipeline, sizes.data, sizes.sharded, sizes.tensor }
end

local mesh = distributed.initDeviceMesh(readLayout(options.layout), { meshDimNames = KINDS })
local replicas = mesh[{ 'data', 'sharded' }]
local share = options.batch / replicas:size()
local place = mesh:getLocalRank('data') * mesh:size('sharded') + mesh:getLocalRank('sharded')
text.insist(share % 1 == 0, '--batch must be a multiple of the %d replicas', replicas:size())

-- The text

local bytes, problem = text.read(options.file)
text.insist(bytes, '%s', problem)
text.insist(#bytes > options.length, '%s: needs more than %d bytes', options.file, options.length)
local passages =
   torch.ByteTensor(torch.ByteStorage():string(bytes)):unfold(1, options.length + 1, 1)

---This rank's part of a step's batch, which depends on nothing but the step.
local function batchAt(step)
   local generator = torch.Generator()
   torch.manualSeed(generator, step)
   local starts = torch.LongTensor(options.batch):random(generator, passages:size(1))
   local ids = passages:index(1, starts:narrow(1, place * share + 1, share)):long():add(1)
   return ids:narrow(2, 1, options.length), ids:narrow(2, 2, options.length)
end

-- The model. Each kind of parallelism lays its parameters out along one dimension of the mesh.

torch.manualSeed(1)
local model = transformers
   .fromConfig({
      model_type = 'llama',
      vocab_size = 256,
      hidden_size = 32 * options.heads,
      intermediate_size = 96 * options.heads,
      num_attention_heads = options.heads,
      num_hidden_layers = options.layers,
      max_position_embeddings = options.length,
      tie_word_embeddings = true,
   })
   :requireGrad()

local function lossOf(logits, labels)
   return F.crossEntropy(F.flatten(logits, { endDim = 2 }), F.flatten(labels))
end

if mesh:size('tensor') > 1 then model:splitLayers(mesh.tensor) end
if replicas:size() > 1 then nn.FullyShardedDataParallel(model, { mesh = replicas }) end
local pipeline = mesh:size('pipeline') > 1
   and nn.Pipeline(model:asChain(), { mesh = mesh.pipeline, loss = lossOf })

---Adds to the gradients, and gives the loss of this rank's part of the batch.
local function backward(ids, labels)
   if pipeline then return pipeline:step(ids, labels) end
   local loss = lossOf(model(ids).logits, labels)
   loss:backward()
   return loss:item()
end

-- Training

local state = { model = model, optimizer = optim.AdamW(model, { lr = 0.002 }), step = 0 }
local folder = paths.concat(options.out, 'checkpoint')
if distributed.checkpoint.exists(folder) then
   distributed.checkpoint.load(state, folder)
   if isFirst then print(('resumed after step %d'):format(state.step)) end
end
text.insist(paths.mkdir(folder) or paths.dirp(folder), 'cannot make the folder %s', folder)
local log = training.log(options.out, state.step + 1)

while state.step < options.steps do
   state.step = state.step + 1
   state.optimizer:zeroGrad()
   local loss = torch.Tensor { backward(batchAt(state.step)) }
   nn.utils.clipGradNorm(model, 1)
   state.optimizer:step()

   distributed.allReduce(loss, { op = 'avg' })
   log:addScalar('loss', loss[1], state.step)
   local isLast = state.step == options.steps
   if isFirst and (isLast or state.step % options.report == 0) then
      text.write(('step %d | loss %.5f\n'):format(state.step, loss[1]))
   end
   if isLast or state.step % options.every == 0 then distributed.checkpoint.save(state, folder) end
end
log:close()
