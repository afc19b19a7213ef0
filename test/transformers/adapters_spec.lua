require 'optim'
local cjson = require 'cjson'
local safetensors = require 'torch.safetensors'
local tablex = require 'pl.tablex'
local tiny = require 'test.support.transformers'
local transformers = require 'transformers'
local utils = require 'pl.utils'

local function train(model, input, labels)
   local optimizer, losses = optim.Adam(model, { lr = 0.02 }), {}
   for step = 1, 15 do
      optimizer:zeroGrad()
      local loss = model(input, { labels = labels }).loss
      loss:backward()
      optimizer:step()
      losses[step] = loss:item()
   end
   return losses[15] / losses[1]
end

local function outputOf(model, input) return torch.noGrad(tiny.output, model, input):float() end

describe('an adapter', function()
   for _, case in ipairs {
      { 'llama', 'float' },
      { 'llama', 'int4' },
      { 'qwen2', 'bfloat16' },
      { 'gpt2', 'int8' },
      { 'roberta', 'float', 2 },
      { 'bert', 'int8', 2 },
      { 'vit', 'float', 2 },
   } do
      local family, weights, labels = unpack(case)
      it(
         ('learns over %s in %s, and is saved, loaded and merged'):format(family, weights),
         function()
            tiny.inFolder(function(folder)
               tiny.model(family):save(folder)
               local function load()
                  return transformers.load(folder, { weights = weights, labels = labels })
               end
               local model, input = load(), tiny.input(family)
               local before = outputOf(model, input)
               model:addAdapter { r = 4, loraAlpha = 8, targetModules = 'all-linear' }
               assert.close(before, outputOf(model, input), 0)
               assert.is_true(train(model:requireGrad(), input, labels and { 2, 1 } or input) < 0.7)
               local after, tolerance = outputOf(model, input), weights == 'float' and 1e-4 or 0.2
               model:saveAdapter(folder .. '/adapter')
               assert.close(after, outputOf(load():loadAdapter(folder .. '/adapter'), input), 0)
               model:save(folder .. '/merged')
               assert.close(
                  after,
                  outputOf(transformers.load(folder .. '/merged'), input),
                  tolerance
               )
               assert.close(after, outputOf(model:mergeAdapter(), input), tolerance)
               assert.are.same({}, (model:findModules 'transformers.LoRA'))
            end)
         end
      )
   end

   it("has PEFT's files", function()
      tiny.inFolder(function(folder)
         tiny
            .model('distilbert', { labels = 2 }, { n_layers = 1 })
            :addAdapter({ r = 2, targetModules = { 'lin1' } })
            :saveAdapter(folder)
         local config = cjson.decode(utils.readfile(folder .. '/adapter_config.json'))
         assert.are.same({ 'LORA', 'SEQ_CLS', 2 }, { config.peft_type, config.task_type, config.r })
         assert.are.same({ 'distilbert.transformer.layer.0.ffn.lin1' }, config.target_modules)
         assert.are.same({ 'classifier', 'pre_classifier' }, config.modules_to_save)
         local tensors = safetensors.load(folder .. '/adapter_model.safetensors')
         assert.are.equal(6, tablex.size(tensors))
         local up =
            tensors['base_model.model.distilbert.transformer.layer.0.ffn.lin1.lora_B.weight']
         assert.are.same({ 40, 2 }, up:size():totable())
      end)
   end)

   it(
      'is all that a container of its model trains, and all that may be trained for its files',
      function()
         tiny.inFolder(function(folder)
            tiny.model('llama'):addAdapter():saveAdapter(folder)
            local function load() return tiny.model('llama'):loadAdapter(folder) end
            local told, added = load(), load()
            nn.Sequential(told):requireGrad()
            nn.Sequential():requireGrad():add(added):parameters()
            for _, model in ipairs { told, added } do
               for name, x in model:namedParameters() do
                  assert.are.equal(name:find 'lora_' ~= nil, x:requiresGrad())
               end
            end
            told.model.norm:requireGrad()
            assert.raises(function() told:saveAdapter(folder) end, 'model.norm is tracked')
         end)
      end
   )

   it('never shares a folder with a model', function()
      tiny.inFolder(function(folder)
         local model = tiny.model('llama'):addAdapter()
         model:saveAdapter(folder .. '/a')
         model:save(folder .. '/m')
         assert.raises(function() model:save(folder .. '/a') end, 'their own folder')
         assert.raises(function() model:saveAdapter(folder .. '/m') end, 'their own folder')
         assert.raises(function() transformers.load(folder .. '/a') end, 'loadAdapter')
      end)
   end)

   it('that does not fit is refused, and changes nothing', function()
      tiny.inFolder(function(folder)
         local model = tiny.model 'llama'
         assert.raises(
            function() model:addAdapter { targetModules = { 'proj' } } end,
            'ends with "proj"'
         )
         assert.raises(function() model:saveAdapter(folder) end, 'no adapter')
         tiny.model('qwen2'):addAdapter():saveAdapter(folder)
         assert.raises(function() model:loadAdapter(folder) end, 'lora_B.weight is', 'needs')
         tiny.model('llama', nil, { num_hidden_layers = 3 }):addAdapter():saveAdapter(folder)
         assert.raises(function() model:loadAdapter(folder) end, 'no place for', 'layers.2')
         assert(utils.writefile(folder .. '/adapter_config.json', '{"use_dora": true}'))
         assert.raises(function() model:loadAdapter(folder) end, 'use_dora')
         assert.are.same({}, (model:findModules 'transformers.LoRA'))
         assert.raises(function() model:addAdapter():addAdapter() end, 'already')
      end)
   end)
end)
