---A model on several ranks: each layer shared out among them, or the layers as a chain for a
---pipeline.
local Sequences = require 'transformers.internal.Sequences'
local TH = require 'torch.internal.TH'
local families = require 'transformers.internal.families'
local handles = require 'torch.internal.handles'
local layers = require 'transformers.internal.layers'

---@class transformers.Model
local Model = torch.getmetatable('transformers.Model')

---@param model transformers.Model
---@param ability string a field of its family
local function familyOf(model, ability, name)
   local kind = model.config.model_type
   if not families[kind][ability] or model.head ~= 'language' then
      TH.raise(
         '%s: it needs a Llama, Qwen2 or GPT-2 with its language head, not a %s with the head %q',
         name,
         kind,
         model.head
      )
   end
   return families[kind]
end

---Gives each rank of a mesh some of every layer's heads and hidden units, and some of the tokens of
---the embedding and of the head. A pass through a layer then takes two sums, and gathers nothing.
---Every rank calls it, and gives the model the same input.
---@param mesh? torch.distributed.DeviceMesh one of one dimension, by default all the ranks
---@return transformers.Model self
function Model:splitLayers(mesh)
   local family, body = familyOf(self, 'splits', 'splitLayers'), self[self.prefix]
   local splits = family.splits(body, self.config)
   splits['lm_head.weight'] = torch.sbp.split(1)
   splits[('%s.%s.weight'):format(self.prefix, family.words)] = torch.sbp.split(1)
   -- An adapter's own matrices are small, and stay whole.
   local function layoutOf(name)
      if name:find('%.lora_') then return nil end
      local own = name:gsub('%.base_layer', '')
      for key, sbp in pairs(splits) do
         if require('nn.distributed.sharding').matches(key, own) then return sbp end
      end
   end
   self:toGlobal { sbp = layoutOf, mesh = mesh }
   -- Otherwise the ranks would compare the angles at each use.
   local rotary = body.rotary_emb
   if rotary then
      rotary.frequencies = rotary.frequencies:toGlobal { sbp = torch.sbp.broadcast, mesh = mesh }
   end
   return self
end

---One step of a chain. It has some of the model's modules, and passes on the hidden states with the
---ids.
---@class transformers.Link: nn.Block
local Link, parent = layers.class 'Link'

Link.takesTables = '...'

---@param step fun(x: torch.Tensor?, sequences: transformers.Sequences, ...: any): torch.Tensor
---@param ... any the modules and the settings that it takes
function Link:__init(step, ...)
   parent.__init(self)
   self.step, self.own = step, { ... }
end

function Link:compute(input)
   local ids = torch.type(input) == 'table' and input.ids or input
   local device = handles.header(self:parameters()[1]).device
   local sequences = Sequences.new(ids, {}, device)
   local x = self.step(ids ~= input and input.hidden or nil, sequences, unpack(self.own))
   return self.isLast and x or { hidden = x, ids = sequences.ids }
end

---The model as an `nn.Sequential` from token ids to logits, for `nn.Pipeline`: the embedding, each
---layer, and the head. It has the model's own parameters.
---@return nn.Sequential
function Model:asChain()
   local chain = nn.Sequential()
   local family = familyOf(self, 'links', 'asChain')
   for _, link in ipairs(family.links(self[self.prefix], self.lm_head)) do
      chain:add(Link.__constructor(unpack(link)))
   end
   chain.modules[#chain.modules].isLast = true
   return chain
end
