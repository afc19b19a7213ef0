---What the models' `compute`s share: reading a call's arguments, and the losses.
local Sequences = require 'transformers.internal.Sequences'
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local tablex = require 'pl.tablex'

local F = nn.functional

local calls = {}

local VALUES = option.union(option.tensor, option.table)

---The kinds of the options that a call may have.
calls.OPTIONS = {
   attentionMask = VALUES,
   tokenTypeIds = VALUES,
   positionIds = VALUES,
   labels = VALUES,
   logitsToKeep = option.period,
   pastKeyValues = {
      text = 'a transformers.Cache',
      accepts = function(v) return torch.isTypeOf(v, 'transformers.Cache') end,
   },
}

---The check of a call's options, for a class that takes these.
---@param names string separated by spaces
---@return fun(model: transformers.Model, given?: table): table
function calls.optionsOf(names)
   local known = {}
   for name in names:gmatch('%S+') do
      known[name] = calls.OPTIONS[name]
   end
   local read = option.reader('the model', known)
   return function(model, given)
      local options = read(given)
      if options.labels and model.head == 'none' then
         TH.raise('labels need a model with a head; give `head` to transformers.load')
      end
      return options
   end
end

---The device of a model's first layer.
---@param model transformers.Model
---@return integer
function calls.deviceOf(model)
   local first = model.modules[1]
   while first.modules do
      first = first.modules[1]
   end
   return handles.header(first.weight or first.codes).device
end

---Takes the ids and the options of a call, or what a tokenizer has given in place of the ids.
---@param model transformers.Model
---@param read fun(model: transformers.Model, given?: table): table
---@param ids any
---@param options? table
---@return transformers.Sequences
---@return table options
function calls.sequencesOf(model, read, ids, options)
   if torch.type(ids) == 'table' and ids.inputIds then
      read(model, options)
      options = tablex.union(ids, options or {})
      ids, options.inputIds, options.wordIds = options.inputIds, nil, nil
   end
   options = read(model, options)
   local sequences = Sequences.new(ids, options, calls.deviceOf(model))
   sequences:checkLength(model.maxLength)
   return sequences, options
end

---In float also for logits of 16 bits, in which losses near 3 would lie 0.016 apart. Under an
---autocast that needs no copy of them.
local function crossEntropy(logits, labels)
   if not handles.isNarrow(logits) then return F.crossEntropy(logits, labels) end
   local name = handles.header(logits).dtype == TH.C.TH_HALF and 'half' or 'bfloat16'
   return torch.autocast(name, F.crossEntropy, logits, labels)
end

---The mean cross entropy of the tokens whose labels are not ignored.
---@param logits torch.Tensor batch x length x classes
---@param labels torch.Tensor batch x length
---@return torch.Tensor
function calls.tokenLoss(logits, labels)
   return crossEntropy(ops.flatten(logits, 0, 1), ops.flatten(labels, 0, 1))
end

---With one class, or if the model says so, the labels are a regression's targets. Otherwise a
---vector has each sample's class, and a matrix says for each class whether it applies.
---@param model transformers.Model
---@param logits torch.Tensor batch x classes
---@param labels torch.Tensor|table
---@return torch.Tensor
function calls.sampleLoss(model, logits, labels)
   local x = torch.isTensor(labels) and labels or torch.DoubleTensor(labels) --[[@as torch.Tensor]]
   local isRegression = logits:size(2) == 1 or model.config.problem_type == 'regression'
   if not isRegression and x:dim() < 2 then
      return crossEntropy(logits, Sequences.integers('labels', x, handles.header(logits).device))
   end
   logits = handles.widened(logits)
   x = ops.cast(handles.beside(x, logits), handles.header(logits).dtype)
   if not isRegression then return F.binaryCrossEntropyWithLogits(logits, x) end
   return F.mseLoss(ops.flatten(logits, 0, -1), ops.flatten(x, 0, -1))
end

return calls
