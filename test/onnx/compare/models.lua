-- Exports whole models with sizes that vary, and has ONNX Runtime run them at other sizes. A real
-- one, which is downloaded, is also loaded.
package.path = './?.lua;' .. package.path
require 'nn'
local Runtime = require 'test.onnx.compare.Runtime'
local hub = require 'torch.hub'
local tiny = require 'test.support.transformers'
local transformers = require 'transformers'
local vision = require 'vision'

local options = require 'pl.lapp' [[
Compares whole models in ONNX Runtime and in Moonflow.
  --python (default python3)  a Python that has onnx and onnxruntime
  --keep (default "")         a folder in which to leave the models
]]

local runtime = Runtime.new(options.python, options.keep ~= '' and options.keep or nil)

local function tensorsIn(...) return (require('nn.graph.packing').flatten(...)) end

local function compare(name, model, example, arguments, dynamic)
   torch.onnx.export(model, example, runtime:path(), { dynamic = dynamic })
   model:evaluate()
   local wanted = tensorsIn(torch.noGrad(model, unpack(arguments)))
   runtime:add { name = name, inputs = tensorsIn(unpack(arguments)), wanted = wanted }
end

local function images(batch, ...) return { torch.randn(batch, 3, ...):float() } end

local function text(batch, length, words)
   local mask = torch.ByteTensor(batch, length):fill(1)
   mask[batch][length] = 0
   return { torch.LongTensor(batch, length):random(3, words), { attentionMask = mask } }
end

torch.manualSeed(1)
local ANY_IMAGE, ANY_TEXT = { { 1, 3, 4 } }, { { 1, 2 }, { 1, 2 } }
local resnet, swin = vision.models.resnet50():float(), vision.models.swinTiny():float()
compare('ResNet-50', resnet, images(1, 224, 224), images(2, 96, 130), ANY_IMAGE)
compare('Swin-T', swin, images(1, 224, 224), images(3, 224, 224), { { 1 } })

for family in require('pl.tablex').sort(tiny.CONFIGS) do
   if family ~= 'vit' then
      compare(family, tiny.model(family), text(2, 5, 80), text(3, 11, 80), ANY_TEXT)
   end
end
compare('vit', tiny.model('vit'), images(1, 8, 8), images(4, 8, 8), { { 1 } })

local bert = transformers.load('google-bert/bert-base-uncased')
compare('BERT', bert, text(1, 16, 9000), text(3, 40, 9000), ANY_TEXT)

for _, class in ipairs { 'LSTM', 'GRU' } do
   local layer = nn[class](20, 30, { numLayers = 2, bidirectional = true }):float()
   local function sequences(...) return { torch.randn(...):float() } end
   compare(class, layer, sequences(7, 1, 20), sequences(50, 4, 20), { { 1, 2 } })
end

local path, bytes = runtime:path(), hub.text('Xenova/all-MiniLM-L6-v2', 'onnx/model.onnx')
local ids = text(3, 21, 9000)
local inputs = { ids[1], ids[2].attentionMask:long(), torch.zerosLike(ids[1]) }
assert(require('pl.utils').writefile(path, bytes, true))
runtime:add { name = 'MiniLM', inputs = inputs, wanted = { torch.onnx.load(path)(unpack(inputs)) } }

local failures = runtime:compare()
if options.keep == '' then paths.rmall(runtime.folder, 'yes') end
print(('%d models, of which %d differ'):format(#runtime.cases, failures))
os.exit(failures == 0 and 0 or 1)
