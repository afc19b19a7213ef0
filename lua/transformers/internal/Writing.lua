---The texts that a language model is writing, side by side. Shorter prompts are padded on the left,
---so that all get their next token at the same place.
local Chooser = require 'transformers.internal.Chooser'
local Stepper = require 'transformers.internal.Stepper'
local TH = require 'torch.internal.TH'
local caching = require 'transformers.internal.caching'
local calls = require 'transformers.internal.calls'
local ffi = require 'ffi'
local rerun = require 'torch.autograd.rerun'
local transformers = require 'transformers.internal.package'

local C = TH.C

---@class transformers.Writing
---@field cache transformers.Cache
---@field private model transformers.Model
---@field private how table the options of `generate`
---@field private prompts integer[][]
---@field private ids torch.Tensor batch x length: those, with 0 for padding
---@field private mask? torch.Tensor the same for the whole texts, as bytes
---@field private rooms integer[] how many tokens each may get
---@field private most integer of those
---@field private stepper? transformers.Stepper
---@field private scores torch.Tensor batch x vocabulary: those of the next token, in float
local Writing = {}
Writing.__index = Writing

---Tokens that are read at once. More would be no faster, and would need more memory.
local MOST_AT_ONCE = 192

---For fewer tokens than this, a graph would not repay its capture.
local FEWEST_FOR_GRAPH = 16

---Garbage may otherwise grow to a quarter of the weights before it is collected.
local MOST_GARBAGE = 4 * 2 ^ 20

---@type any
local stats = ffi.new 'THMemoryStats'
local settled = math.huge

local function liveBytes()
   C.TH_memoryStats(C.TH_CPU, stats)
   return tonumber(stats.liveBytes)
end

local function limitGarbage()
   if liveBytes() > settled + MOST_GARBAGE then
      TH.collect()
      settled = math.huge
   end
   settled = math.min(settled, liveBytes())
end

local function padded(model, prompts)
   local longest = 0
   for _, prompt in ipairs(prompts) do
      if #prompt > model.maxLength then
         local message = 'generate: the model reads up to %d tokens, and the prompt has %d'
         TH.raise(message, model.maxLength, #prompt)
      end
      longest = math.max(longest, #prompt)
   end
   local ids = torch.LongTensor(#prompts, longest):zero()
   for row, prompt in ipairs(prompts) do
      local own = ids[row]:narrow(1, longest - #prompt + 1, #prompt):copy(torch.LongTensor(prompt))
      if own:min() < 1 then TH.raise('generate: token ids count from 1') end
   end
   return ids
end

---On the CPU spare room costs nothing, and lets one graph serve texts of many lengths.
local function newCache(model, length)
   if calls.deviceOf(model) ~= C.TH_CPU then return transformers.Cache(length) end
   length = math.max(length, math.min(model.maxLength, 4096))
   return transformers.Cache(2 ^ math.ceil(math.log(length, 2)))
end

---@param model transformers.Model
---@param prompts integer[][]
---@param how table
---@return transformers.Writing
function Writing.new(model, prompts, how)
   local ids, cache, rooms = padded(model, prompts), how.pastKeyValues, {}
   local longest = ids:size(2)
   local spare = cache and cache.capacity - longest or math.huge
   if spare < 0 then
      TH.raise(
         'generate: the cache has room for %d tokens, and the prompt has %d',
         cache.capacity,
         longest
      )
   end
   for row, prompt in ipairs(prompts) do
      rooms[row] = math.min(how.maxNewTokens, model.maxLength - #prompt, spare)
      if how.maxLength then
         rooms[row] = math.max(math.min(rooms[row], how.maxLength - #prompt), 0)
      end
   end
   local self = { model = model, how = how, prompts = prompts, ids = ids, rooms = rooms }
   self.most = torch.LongTensor(rooms):max()
   self.cache, self.scores = cache or newCache(model, longest + self.most), torch.FloatTensor()
   if ids:min() == 0 then
      self.mask = torch.ByteTensor(#prompts, longest + self.most):fill(1)
      self.mask:narrow(2, 1, longest):copy(ids:ne(0))
   end
   return setmetatable(self, Writing)
end

---Takes the scores from some logits, whose memory is then free for the next.
---@private
---@param logits torch.Tensor batch x 1 x vocabulary
function Writing:keep(logits)
   self.scores:resize(logits:size(1), logits:size(3)):copy(logits)
   logits:set()
   limitGarbage()
end

---Has the model read some more tokens of each text.
---@private
---@param ids torch.Tensor
---@return torch.Tensor logits
function Writing:read(ids)
   local cache, count = self.cache, ids:size(2)
   local options = { pastKeyValues = cache, logitsToKeep = 1 }
   if self.mask then
      options.attentionMask = self.mask:narrow(2, 1, cache.length + count)
      local positions = options.attentionMask:long():cumsum(2):narrow(2, cache.length + 1, count)
      -- A text that has reached the model's length stays there while the others go on.
      options.positionIds = positions:clamp(1, self.model.maxLength)
   end
   return torch.noGrad(rerun.amongModules, self.model, ids, options).logits:detach()
end

---@private
function Writing:readPrompts()
   local ids, cache, length = self.ids, self.cache, self.ids:size(2)
   caching.dropStale(cache, self.model)
   cache:crop(math.min(caching.sharedWith(cache, ids), length - 1))
   local most = math.max(math.floor(MOST_AT_ONCE / ids:size(1)), 16)
   local pieces = math.ceil((length - cache.length) / most)
   for left = pieces, 1, -1 do
      local count = math.ceil((length - cache.length) / left)
      self:keep(self:read(ids:narrow(2, cache.length + 1, count):clone():cmax(1)))
      -- The next piece or prompt needs blocks of other sizes, so these would pile up unused.
      C.TH_emptyCacheOf(C.TH_CPU)
   end
end

---@private
---@param ids torch.Tensor batch x 1
---@param isFirst boolean
function Writing:readNext(ids, isFirst)
   local model, cache = self.model, self.cache
   if isFirst and self.most >= FEWEST_FOR_GRAPH and not self.mask and Stepper.suits(model) then
      self.stepper = Stepper.of(model, cache)
   end
   self:keep(self.stepper and self.stepper:read(ids, cache, isFirst) or self:read(ids))
end

---@param isBatch boolean whether `onToken` is to be told the row
---@return integer[][] texts the new tokens of each
function Writing:write(isBatch)
   local rooms, onToken, chooser = self.rooms, self.how.onToken, Chooser.new(self.how, self.prompts)
   local texts, last = {}, torch.LongTensor(#rooms, 1):fill(1)
   for row = 1, #rooms do
      texts[row] = {}
   end
   if self.most > 0 then self:readPrompts() end
   for count = 1, self.most do
      local goesOn, changes = false, self.cache.changes
      for row, new in ipairs(texts) do
         if count <= rooms[row] then
            local id, isStop = chooser:choose(self.scores[row], row, count - 1)
            new[count], last[row][1] = id, id
            local isEnded = onToken and onToken(unpack { id, isBatch and row or nil }) == false
            if isStop or isEnded then rooms[row] = count end
            goesOn = goesOn or count < rooms[row]
         end
      end
      if not goesOn then break end
      if self.cache.changes ~= changes then
         TH.raise('generate: its cache was changed while onToken ran; give each text its own')
      end
      self:readNext(last, count == 1)
   end
   return texts
end

return Writing
