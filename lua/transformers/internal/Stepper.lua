---A language model's pass over one more token of each text, as a graph. Such a pass takes about as
---long as reading the weights does, and calling its few hundred layers from Lua would double that.
local TH = require 'torch.internal.TH'
local autocast = require 'torch.autograd.autocast'
local caching = require 'transformers.internal.caching'
local calls = require 'transformers.internal.calls'
local markers = require 'nn.protocol.markers'
local ops = require 'nn.internal.ops'

---What the model's body sees in place of its `transformers.Sequences`.
---@class transformers.Step
---@field ids torch.Tensor
---@field position torch.Tensor
---@field store torch.Tensor
local Step = {}
Step.__index = Step

---@return torch.Tensor
function Step:positions() return self.position end

---@return torch.Tensor
function Step:attend(q, k, v, layer)
   local heads, store = layer.heads, self.store[layer.number]
   return ops.attendAt(q, k, v, heads.width, heads.scale, store, self.position)
end

---@class transformers.Stepper
---@field key string the sizes of the cache that it serves
---@field private graph nn.Graph
---@field private position torch.Tensor
local Stepper = {}
Stepper.__index = Stepper

---None of these copies a weight or changes a rounding.
local PASSES = { 'simplify', 'cse', 'dce', 'plan' }

---Whether a graph would do all that the model's calls do. It would not call hooks or a program's
---own code again.
---@param model transformers.Model
---@return boolean
function Stepper.suits(model)
   for _, module in ipairs(model:listModules()) do
      if module.forwardHooks or not markers.isBuiltIn(module) then return false end
   end
   return calls.deviceOf(model) == TH.C.TH_CPU and not autocast.current
end

---A model keeps one, for the sizes that it last had.
---@param model transformers.Model
---@param cache transformers.Cache
---@return transformers.Stepper
function Stepper.of(model, cache)
   local key = table.concat(cache.store:size():totable(), 'x')
   local kept = model.stepper
   -- One that has been captured again holds what the model has let go.
   if kept and kept.key == key and kept.graph.captures <= 1 then return kept end
   local function step(ids, position, store)
      local sequences = setmetatable({ ids = ids, position = position, store = store }, Step)
      return model.lm_head(model[model.prefix](sequences))
   end
   local graph = nn.modern.Graph(step, { passes = PASSES })
   model.stepper =
      setmetatable({ key = key, graph = graph, position = torch.LongTensor(1, 1) }, Stepper)
   return model.stepper
end

jit.off(Stepper.of, true) -- Compiled code would hold on to the closure, and so to the model.

---@param ids torch.Tensor batch x 1
---@param cache transformers.Cache
---@param isFirst boolean of a text, before which the model may have changed
---@return torch.Tensor logits batch x 1 x vocabulary
function Stepper:read(ids, cache, isFirst)
   local graph, position = self.graph, self.position:fill(cache.length + 1)
   local logits =
      torch.noGrad(isFirst and graph.forward or graph.runLatest, graph, ids, position, cache.store)
   caching.append(cache, ids)
   return logits
end

return Stepper
