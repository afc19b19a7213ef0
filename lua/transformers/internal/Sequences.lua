---A batch of sequences on its way through a model: where each token stands, and what it may see.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local caching = require 'transformers.internal.caching'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'

local C = TH.C

---How a layer attends.
---@class transformers.Heads
---@field width integer of each
---@field scale number of the scores
---@field dropout number
---@field isCausal boolean

---@class transformers.Sequences
---@field ids torch.Tensor batch x length, of longs
---@field length integer
---@field device integer
---@field mask? torch.Tensor of bytes, for the cached tokens too. It is nil if none is padding
---@field types? torch.Tensor
---@field cache? transformers.Cache
---@field cached integer how many tokens of each come before these
---@field given? torch.Tensor the positions, if the caller has chosen them
---@field private visible torch.Tensor|false the mask, as attention takes it
local Sequences = {}
Sequences.__index = Sequences

---The label of what has no loss.
Sequences.IGNORED = -100

---Whether reading x's values would cost nothing: it is neither on a GPU nor in a graph.
---@param x torch.Tensor
---@return boolean
function Sequences.isAtHand(x)
   local isOnCpu = handles.header(x).device == C.TH_CPU
   return isOnCpu and not TH.isCapturing()
end

---Whole numbers as longs, on a device.
---@param name string
---@param value any a tensor, or a list of numbers or of such lists
---@param device integer
---@return torch.Tensor
function Sequences.integers(name, value, device)
   if torch.type(value) == 'table' then
      local ok, x = pcall(torch.DoubleTensor, value)
      value = ok and x or TH.raise('%s must be numbers, or equally long lists of them', name)
   end
   if not torch.isTensor(value) or value:nElement() == 0 then
      local got = torch.isTensor(value) and 'empty' or arguments.describe(value)
      TH.raise('%s must be a tensor or a list with elements, and cannot be %s', name, got)
   end
   local longs = ops.cast(value, C.TH_LONG)
   if handles.isFloating(value) then
      local isExact = Sequences.isAtHand(value) and not handles.isNarrow(value)
      if not (isExact and longs:typeAs(value):equal(value)) then
         TH.raise('%s must be whole numbers, such as those of a LongTensor', name)
      end
   end
   return handles.toDevice(longs, device)
end

---A vector is a batch of one.
local function asBatch(name, x, batch, length)
   if x:dim() == 1 then x = ops.unsqueeze(x, 0) end
   if x:dim() ~= 2 or batch and (x:size(1) ~= batch or x:size(2) ~= length) then
      local wanted = batch and ('%dx%d'):format(batch, length) or 'batch x length'
      TH.raise('%s must be %s, not %s', name, wanted, table.concat(handles.sizesOf(x), 'x'))
   end
   return x
end

---@param name string
---@param value any
---@param device integer
---@param batch? integer
---@param length? integer
---@return torch.Tensor longs batch x length
function Sequences.matrix(name, value, device, batch, length)
   return asBatch(name, Sequences.integers(name, value, device), batch, length)
end

---@param value any
---@param device integer
---@param batch integer
---@param length integer
---@return torch.Tensor bytes batch x length
function Sequences.maskOf(value, device, batch, length)
   local x = torch.isTensor(value) and value or Sequences.integers('attentionMask', value, device)
   if Sequences.isAtHand(x) and x:nElement() > 0 and x:min() < 0 then
      TH.raise('attentionMask must have 1 for a token and 0 for padding, not %g', x:min())
   end
   return handles.toDevice(ops.neScalar(asBatch('attentionMask', x, batch, length), 0), device)
end

---The mask of the cached tokens and the new ones. A cache remembers its own part.
local function wholeMask(self, given)
   local batch, cache, cached = self.ids:size(1), self.cache, self.cached
   if given and not torch.isTensor(given) then
      given = Sequences.integers('attentionMask', given, self.device)
   end
   local remembers = cached > 0 and cache.ids:size(1) == batch
   if not remembers or given and given:nElement() ~= self.ids:nElement() then
      return given and Sequences.maskOf(given, self.device, batch, cached + self.length)
   end
   if not (given or cache.isPadded) then return nil end
   local new = Sequences.maskOf(given or self.ids, self.device, batch, self.length)
   return nn.functional.cat({ ops.neScalar(cache.ids:narrow(2, 1, cached), 0), new }, { dim = 2 })
end

---@param ids any
---@param options table those of the model's call
---@param device integer
---@return transformers.Sequences
function Sequences.new(ids, options, device)
   ids = Sequences.matrix('inputIds', ids, device)
   if Sequences.isAtHand(ids) and ids:min() < 1 then
      TH.raise("token ids count from 1, so they are Hugging Face's plus 1; got %d", ids:min())
   end
   local batch, length, cache = ids:size(1), ids:size(2), options.pastKeyValues
   local self = { ids = ids, length = length, cache = cache, cached = cache and cache.length or 0 }
   local function matrix(name)
      return options[name] and Sequences.matrix(name, options[name], device, batch, length)
   end
   self.types, self.given, self.device = matrix 'tokenTypeIds', matrix 'positionIds', device
   self.mask = wholeMask(self, options.attentionMask)
   if self.mask and Sequences.isAtHand(self.mask) and self.mask:all() then self.mask = nil end
   self.visible = self.mask ~= nil and ops.unsqueeze(ops.unsqueeze(self.mask, 1), 1)
   return setmetatable(self, Sequences)
end

---In a graph, a position that is too large is found by the table that it indexes.
---@param limit integer the most tokens that the model reads
function Sequences:checkLength(limit)
   local length = self.cached + self.length
   if length > limit and not self.given and not TH.isCapturing() then
      TH.raise('the model reads up to %d tokens, not %d', limit, length)
   end
end

---Where each token stands, counted from 1 after any padding on the left. So a sequence means the
---same however it is padded. With a cache, that also goes for the padding between its pieces.
---@return torch.Tensor positions batch x length, or with one row for all
function Sequences:positions()
   if self.given then return self.given end
   local all = handles.apply(C.TH_range, C.TH_LONG, self.device, self.cached + 1, 1, self.length)
   if not self.mask then return ops.unsqueeze(all, 0) end
   local counts = ops.cumsum(ops.cast(self.mask, C.TH_LONG), 1)
   if self.cache then return counts:narrow(2, self.cached + 1, self.length):cmax(1) end
   return ops.sub(all, ops.cast(ops.eqScalar(counts, 0), C.TH_LONG):sum(2)):cmax(1)
end

---The features of each sequence's first token, after any padding on the left.
---@param x torch.Tensor batch x length x features
---@return torch.Tensor
function Sequences:first(x)
   if not self.mask then return x:select(2, 1) end
   local _, places = self.mask:max(2)
   return x:gather(2, ops.unsqueeze(places, 2):expand(x:size(1), 1, x:size(3))):select(2, 1)
end

---A label for each token, with that of the padding ignored.
---@param given any
---@return torch.Tensor
function Sequences:labels(given)
   local labels = Sequences.matrix('labels', given, self.device, self.ids:size(1), self.length)
   local mask = self.mask and self.mask:narrow(2, self.cached + 1, self.length)
   return mask and ops.maskedFill(labels, ops.eqScalar(mask, 0), Sequences.IGNORED) or labels
end

---@param q torch.Tensor batch x length x all the heads side by side, as are the other two
---@param k torch.Tensor
---@param v torch.Tensor
---@param layer { heads: transformers.Heads, train: boolean, number?: integer }
---@return torch.Tensor
function Sequences:attend(q, k, v, layer)
   local how, store = layer.heads, self.cache and caching.storeOf(self.cache, layer, k)
   local dropout, width, visible = layer.train and how.dropout or 0, how.width, self.visible
   return ops.attendByHeads(
      q,
      k,
      v,
      width,
      visible,
      how.scale,
      how.isCausal,
      dropout,
      store or false,
      self.cached
   )
end

---For an encoder's sake, these have the methods of `transformers.Packed`.
---@param x torch.Tensor
---@return torch.Tensor
function Sequences.pack(_, x) return x end

---x with zeros for the padding.
---@param x torch.Tensor
---@return torch.Tensor
function Sequences:unpack(x)
   if not self.mask then return x end
   return ops.maskedFill(x, ops.unsqueeze(ops.eqScalar(self.mask, 0), 2):expandAs(x), 0)
end

---Sequences that have no ids and no padding, as the patches of images are.
Sequences.WHOLE = setmetatable({ cached = 0, visible = false }, Sequences)

return Sequences
