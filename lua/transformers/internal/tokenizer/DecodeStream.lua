---Decodes ids one at a time. Its pieces of text add up to what `decode` gives for all.
---@class transformers.DecodeStream
---@field private engine transformers.Engine
---@field private state any
---@field private skipsSpecial boolean
local DecodeStream = {}
DecodeStream.__index = DecodeStream

---@param engine transformers.Engine
---@param skipsSpecial boolean
---@return transformers.DecodeStream
function DecodeStream.new(engine, skipsSpecial)
   local self = { engine = engine, state = engine:newStream(), skipsSpecial = skipsSpecial }
   return setmetatable(self, DecodeStream)
end

---Takes the next id.
---@param id integer
---@return string text that is newly complete, which may be none, and is never part of a character
function DecodeStream:step(id)
   local how = { count = 1, skipSpecial = self.skipsSpecial, isLast = false }
   return self.engine:decode({ id }, how, 'step', self.state)
end

---Ends the text. The next id begins another.
---@return string text that was held back
function DecodeStream:flush()
   return self.engine:decode({}, { count = 0, isLast = true }, 'flush', self.state)
end

return DecodeStream
