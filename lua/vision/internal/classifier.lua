---What the constructors of `vision.models` share: their options, their type and their weights.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local tree = require 'torch.internal.tree'

local classifier = {}

---@class vision.ModelOptions
---@field numClasses? integer by default 1000, or as many as the pretrained weights have. If they
---have another number, the last layer is left untrained
---@field pretrained? string a name on the Hugging Face hub, a folder, or a file of safetensors
---or of PyTorch
---@field revision? string the branch, tag or commit of `pretrained` on the hub

local OPTIONS = { numClasses = true, pretrained = true, revision = true }
local IMAGENET_CLASSES = 1000

---Calls `make` with float as the default type, which spares converting a model made in double.
local function inFloat(make, ...)
   local before = torch.getdefaulttensortype()
   torch.setdefaulttensortype('torch.FloatTensor')
   local ok, model = pcall(make, ...)
   torch.setdefaulttensortype(before)
   if not ok then error(model, 0) end
   return model
end

---What PyTorch's DataParallel and `compile` put before every key of the model that they wrap.
local WRAPPERS = { module = true, _orig_mod = true }

---@param state table<string, torch.Tensor>
local function unwrapped(state)
   local inner = {}
   for key, x in pairs(state) do
      local first, rest = key:match('^([^.]*)%.(.*)')
      if not WRAPPERS[first] or inner[rest] then return state end
      inner[rest] = x
   end
   return next(inner) and unwrapped(inner) or state
end

---@param name string the constructor's, for messages
---@param options? vision.ModelOptions
---@param head string the field that holds the last layer
---@param make fun(numClasses: integer): nn.Module
---@return nn.Module
function classifier.build(name, options, head, make)
   options = option.known(options, OPTIONS, name)
   local classes = options.numClasses
   if classes ~= nil and not (type(classes) == 'number' and classes >= 1 and classes % 1 == 0) then
      TH.raise('%s: numClasses cannot be %s', name, arguments.describe(classes))
   elseif options.revision ~= nil and not options.pretrained then
      TH.raise('%s: a revision needs the option pretrained', name)
   end
   if not options.pretrained then return inFloat(make, classes or IMAGENET_CLASSES) end

   local state =
      unwrapped((require('torch.hub').weights(options.pretrained, { revision = options.revision })))
   local weight, bias = head .. '.weight', head .. '.bias'
   local trained = state[bias] and state[bias]:nElement()
   local model = inFloat(make, classes or trained or IMAGENET_CLASSES)
   if classes and classes ~= trained then
      state[weight], state[bias] = model[head].weight, model[head].bias
   end
   local ok, problem = pcall(model.loadStateDict, model, state)
   if not ok then
      TH.raise('%s: the weights in %s do not fit: %s', name, options.pretrained, problem)
   end
   return model
end

---Refuses anything but a batch of RGB images, and lays that out as its device convolves fastest.
---@param model nn.Module
---@param images any
---@return torch.Tensor
function classifier.takeImages(model, images)
   if not torch.isTensor(images) or images:dim() ~= 4 or images:size(2) ~= 3 then
      local format = '%s: expected images of batch x 3 x height x width, got %s'
      TH.raise(format, torch.type(model), tree.describe(images))
   end
   return ops.convolvable(images)
end

return classifier
