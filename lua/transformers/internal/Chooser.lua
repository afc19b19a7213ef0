---Chooses the next token from a model's scores. The steps come in Hugging Face's order: the
---penalty, the ban on stopping early, the temperature, top-k and top-p.
local TH = require 'torch.internal.TH'
local setOf = require('pl.tablex').makeset

---@class transformers.Chooser
---@field private how table the options of `generate`
---@field private stops table<integer, true>
---@field private seen? torch.Tensor[] the tokens that each text has
local Chooser = {}
Chooser.__index = Chooser

---@param how table
---@param prompts integer[][]
---@return transformers.Chooser
function Chooser.new(how, prompts)
   local self = { how = how, stops = setOf(how.stops) }
   if how.repetitionPenalty ~= 1 then
      self.seen = {}
      for row, prompt in ipairs(prompts) do
         self.seen[row] = torch.LongTensor(prompt)
      end
   end
   return setmetatable(self, Chooser)
end

---A token that has come several times is penalised once, as each write is of the same value.
local function penalise(scores, seen, penalty)
   local own = scores:index(1, seen)
   scores:indexCopy(1, seen, nn.functional.where(own:lt(0), own * penalty, own / penalty))
end

---@param scores torch.Tensor
---@param top number the largest of them
local function draw(scores, top, how)
   local count = how.topK > 0 and math.min(how.topK, scores:size(1)) or scores:size(1)
   local ids
   if count < scores:size(1) or how.topP < 1 then
      scores, ids = scores:topk(count, 1, true, true)
   end
   local weights = scores:double():csub(top):div(how.temperature):exp()
   if how.topP < 1 then
      local sums = weights:cumsum(1)
      weights = weights:narrow(1, 1, math.min(sums:lt(how.topP * sums[count]):sum() + 1, count))
   end
   local place = torch.multinomial(weights, 1)[1]
   return ids and ids[place] or place
end

---@param scores torch.Tensor a vector, which this changes
---@param row integer
---@param count integer how many tokens the text has been given
---@return integer id
---@return boolean isStop
function Chooser:choose(scores, row, count)
   local how, seen = self.how, self.seen and self.seen[row]
   if seen then penalise(scores, seen, how.repetitionPenalty) end
   for _, id in ipairs(count < how.minNewTokens and how.stops or {}) do
      if id <= scores:size(1) then scores[id] = -math.huge end
   end
   local tops, places = scores:max(1)
   local top, id = tops[1], places[1]
   if top - top ~= 0 then TH.raise('generate: the model gave the score %s', top) end
   if how.doSample and how.temperature > 0 then id = draw(scores, top, how) end
   if seen then seen:resize(seen:size(1) + 1)[-1] = id end
   return id, self.stops[id] or false
end

return Chooser
