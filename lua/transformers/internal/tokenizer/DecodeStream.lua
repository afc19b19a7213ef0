---Decodes ids one at a time. Its pieces of text add up to what `decode` gives for all.
---@class transformers.DecodeStream
---@field private vocabulary transformers.Vocabulary
---@field private stages transformers.Stage[]
---@field private skipsSpecial boolean
---@field private pieces string[] of which the first `count` are the text that is ready
---@field private count integer
---@field private push fun(token: string)
---@field private finishers function[]
local DecodeStream = {}
DecodeStream.__index = DecodeStream

---@param vocabulary transformers.Vocabulary
---@param stages transformers.Stage[]
---@param skipsSpecial boolean
---@return transformers.DecodeStream
function DecodeStream.new(vocabulary, stages, skipsSpecial)
   local self = {
      vocabulary = vocabulary,
      stages = stages,
      skipsSpecial = skipsSpecial,
      pieces = {},
      count = 0,
   }
   return setmetatable(self, DecodeStream)
end

---Connects fresh stages, for a new text.
---@private
function DecodeStream:start()
   local push = function(piece)
      self.count = self.count + 1
      self.pieces[self.count] = piece
   end
   self.finishers = {}
   for i = #self.stages, 1, -1 do
      push, self.finishers[i] = self.stages[i](push)
   end
   self.push = push
end

---@private
---@return string
function DecodeStream:take()
   local text = table.concat(self.pieces, '', 1, self.count)
   self.count = 0
   return text
end

---Takes an id, and keeps the text for later.
---@param id integer
---@param name string what to blame
function DecodeStream:put(id, name)
   local token = self.vocabulary:tokenOf(id, name)
   if self.skipsSpecial and self.vocabulary.special[id] then return end
   if not self.push then self:start() end
   self.push(token)
end

---Takes the next id.
---@param id integer
---@return string text that is newly complete, which may be none, and is never part of a character
function DecodeStream:step(id)
   self:put(id, 'step')
   return self:take()
end

---Ends the text. The next id begins another.
---@return string text that was held back
function DecodeStream:flush()
   for i = 1, self.push and #self.stages or 0 do
      if self.finishers[i] then self.finishers[i]() end
   end
   self.push = nil
   return self:take()
end

return DecodeStream
