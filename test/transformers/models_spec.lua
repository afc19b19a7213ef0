require 'optim'
local device = require 'test.support.device'
local tiny = require 'test.support.transformers'

local L = torch.LongTensor

-- The last four outputs of Hugging Face's transformers 5.27 for the same weights and input.
local MODELS = {
   { 'bert', 'none', { 1.43747, 2.44154, -0.75626, -0.12811 } },
   { 'bert', 'sequence', { -0.66057, 0.24245, -1.14167, 0.01648 } },
   { 'distilbert', 'sequence', { 0.76108, 0.04863, 0.40402, -0.02125 } },
   { 'distilbert', 'token', { 0.46219, 0.17796, 0.83778, -0.88294 } },
   { 'gpt2', 'language', { -1.04593, 1.56339, -0.12952, 1.33724 } },
   { 'llama', 'language', { -0.32812, -1.24411, -0.99716, 0.65439 } },
   { 'qwen2', 'language', { 0.51199, -0.81124, -0.84023, 0.57933 } },
   { 'roberta', 'sequence', { 0.36305, 1.30338, 0.36454, 1.15719 } },
   { 'vit', 'image', { 1.29304, -2.01017, 1.47118, -2.22314 } },
}

local function gradientsOf(model, loss)
   model:zeroGradParameters()
   loss():backward()
   local list = {}
   for i, x in ipairs(model:parameters()) do
      list[i] = x.grad:clone()
   end
   return list
end

for _, case in ipairs(MODELS) do
   local family, head, expected = unpack(case)
   local input = tiny.input(family)
   local labels = head == 'language' and input or head == 'token' and input % 2 + 1 or L { 2, 1 }

   describe(('%s with the head %s'):format(family, head), function()
      it(
         "gives Hugging Face's outputs",
         function()
            assert.close(
               expected,
               tiny.output(tiny.model(family, { head = head }), input):view(-1):sub(-4, -1)
            )
         end
      )

      it('gives the same as a clone, in a graph and in other types', function()
         local model = tiny.model(family, { head = head })
         local output = tiny.output(model, input)
         assert.close(output, tiny.output(model:clone(), input), 0)
         assert.close(output, nn.Graph(function(x) return tiny.output(model, x) end)(input))
         assert.close(output, tiny.output(model:clone():double(), input):float())
         assert.close(output, torch.autocast('half', tiny.output, model, input):float(), 2e-2)
         assert.close(output, tiny.output(model:half(), input):float(), 2e-2)
      end)

      it('gives the same on a device #cuda', function()
         require 'cunn'
         local model = tiny.model(family, { head = head })
         local options = family ~= 'vit'
               and { attentionMask = { { 0, 1, 1, 1, 1 }, { 1, 1, 1, 0, 0 } } }
            or nil
         local output = tiny.output(model, input, options)
         assert.close(output, device.fetch(tiny.output(model:cuda(), input, options)), 1e-2)
      end)

      if head == 'none' then return end

      it('learns, and has the same gradients in a graph', function()
         local model = tiny.model(family, { head = head }):requireGrad()
         local function loss() return model(input, { labels = labels }).loss end
         assert.close(gradientsOf(model, loss), gradientsOf(model, nn.Graph(loss)))
         local optimizer, first = optim.Adam(model, { lr = 0.01 }), loss():item()
         model:training()
         for _ = 1, 15 do
            optimizer:zeroGrad()
            loss():backward()
            optimizer:step()
         end
         model:evaluate()
         assert.is_true(loss():item() < first / 2)
      end)
   end)
end

describe('padding', function()
   local TEXTS = { { 9, 4, 30 }, { 7, 7, 12, 50, 3, 8 }, { 11 }, { 5, 6, 79 } }

   -- RoBERTa's padding is token 2.
   local function padded(side)
      local ids, mask = L(#TEXTS, 7):fill(2), torch.ByteTensor(#TEXTS, 7):zero()
      for row, text in ipairs(TEXTS) do
         local first = side == 'left' and 8 - #text or 1
         ids[row]:narrow(1, first, #text):copy(L(text))
         mask[row]:narrow(1, first, #text):fill(1)
      end
      return { inputIds = ids, attentionMask = mask }
   end

   for _, case in ipairs { unpack(MODELS, 1, #MODELS - 1) } do
      local family, head = unpack(case)
      it(('on either side changes nothing in %s with the head %s'):format(family, head), function()
         local model = tiny.model(family, { head = head })
         local graph = nn.Graph(function(batch) return tiny.output(model, batch) end)
         for _, side in ipairs { 'left', 'right' } do
            local batch = padded(side)
            local all = tiny.output(model, batch)
            assert.close(all, graph(batch))
            for row, text in ipairs(TEXTS) do
               local own = all:dim() == 2 and all[row]
                  or all[row]:narrow(1, side == 'left' and 8 - #text or 1, #text)
               assert.close(tiny.output(model, text)[1], own)
            end
         end
      end)
   end

   it('has no part in the loss or the gradients', function()
      for family, head in pairs { bert = 'token', llama = 'language' } do
         local model, batch = tiny.model(family, { head = head }):requireGrad(), padded 'left'
         local function lossOf(ids, options) return model(ids, options).loss end
         local function apart()
            local sum, count = 0, 0
            for _, text in ipairs(TEXTS) do
               local share = head == 'token' and #text or #text - 1
               if share > 0 then sum = lossOf(text, { labels = L(text) % 2 + 1 }) * share + sum end
               count = count + share
            end
            return sum / count
         end
         local function together() return lossOf(batch, { labels = batch.inputIds % 2 + 1 }) end
         assert.close(gradientsOf(model, apart), gradientsOf(model, together))
      end
   end)

   it("costs an encoder's layers no rows, and gets zeros", function()
      local model, rows = tiny.model 'bert', nil
      model.bert['encoder.layer'][1]['intermediate.dense']:registerForwardHook(
         function(_, x) rows = x:nElement() / 16 end
      )
      local hidden = model(padded 'right').lastHiddenState
      assert.are.equal(13, rows)
      assert.are.equal(0, hidden[3]:narrow(1, 2, 6):norm())
   end)

   it('may have any size in a dynamic graph', function()
      for _, family in ipairs { 'bert', 'llama' } do
         local model = tiny.model(family, nil, { num_hidden_layers = 1 })
         local function run(ids, mask) return tiny.output(model, ids, { attentionMask = mask }) end
         local graph, batch = nn.Graph(run, { dynamic = { { 1, 2 }, { 1, 2 } } }), padded 'right'
         for _, size in ipairs { { 4, 7 }, { 2, 4 } } do
            local function cut(x) return x:sub(1, size[1], 1, size[2]):clone() end
            local ids, mask = cut(batch.inputIds), cut(batch.attentionMask)
            assert.close(run(ids, mask), graph(ids, mask))
         end
         assert.are.equal(1, graph:stats().captures)
      end
   end)
end)

describe("a model's call", function()
   it('takes floating labels for a regression, or for classes that may come together', function()
      local ids = tiny.input 'bert'
      local result = tiny.model('bert', { labels = 1 })(ids, { labels = { 0.5, 2 } })
      assert.close(
         (result.logits:view(-1) - torch.FloatTensor { 0.5, 2 }):pow(2):mean(),
         result.loss:item(),
         1e-5
      )
      local flags = torch.FloatTensor { { 1, 0, 1 }, { 0, 0, 1 } }
      result = tiny.model('bert', { labels = 3 })(ids, { labels = flags })
      assert.close(nn.functional.binaryCrossEntropyWithLogits(result.logits, flags), result.loss)
      result = tiny.model('bert', { labels = 3 }, { problem_type = 'regression' })(
         ids,
         { labels = flags }
      )
      assert.close((result.logits - flags):pow(2):mean(), result.loss:item(), 1e-5)
   end)

   it('has its loss in float when it is in 16 bits', function()
      for _, weights in ipairs { 'bfloat16', 'half' } do
         local result = tiny.model('llama', { weights = weights })(
            { 3, 9, 4 },
            { labels = { 3, 9, 4 } }
         )
         local logits = result.logits[1]:narrow(1, 1, 2):float()
         assert.close(nn.functional.crossEntropy(logits, L { 9, 4 }), result.loss, 1e-5)
         result = tiny.model('bert', { weights = weights, labels = 3 })(
            { 3, 9 },
            { labels = { 2 } }
         )
         assert.close(nn.functional.crossEntropy(result.logits:float(), L { 2 }), result.loss, 1e-5)
      end
   end)

   it('names what is wrong with its input', function()
      local bert, llama = tiny.model 'bert', tiny.model 'llama'
      assert.raises(function() llama(L(65):fill(1)) end, 'up to 64 tokens, not 65')
      assert.raises(function() tiny.model 'roberta'(L(63):fill(5)) end, 'up to 62 tokens')
      assert.raises(function() bert { 3, 0 } end, 'count from 1')
      assert.raises(function() bert({ 3, 1 }, { attentionMask = { 0, -1e4 } }) end, '0 for padding')
      assert.raises(function() bert { 1.5 } end, 'whole numbers')
      assert.raises(function() bert { { 1, 2 }, { 3 } } end, 'equally long')
      assert.raises(function() tiny.model('llama', nil, { is_causal = false }) end, 'is_causal')
      assert.raises(function() bert 'text' end, 'inputIds')
      assert.raises(
         function() bert({ 1, 2 }, { attentionMask = { 1 } }) end,
         'attentionMask must be 1x2'
      )
      assert.raises(function() bert({ 1 }, { attention_mask = { 1 } }) end, 'write attentionMask')
      assert.raises(function() bert({ 1 }, { labels = { 1 } }) end, 'a model with a head')
      assert.raises(function() tiny.model 'vit'(torch.zeros(1, 3, 4, 4)) end, 'images of 3x8x8')
      assert.raises(function() tiny.model 'vit'(torch.zeros(3)) end, 'images of 3x8x8')
   end)
end)
