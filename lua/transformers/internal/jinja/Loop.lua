---The state of a `for`, which a template sees as `loop`. The loop's condition is tried on an item
---only when that is needed, since it may read what the body has set.
local limits = require 'transformers.internal.jinja.limits'
local values = require 'transformers.internal.jinja.values'

---@class jinja.Loop
---@field kind 'loop'
---@field index integer of the present item, from 1
---@field private candidates jinja.Value[]
---@field private accepts? fun(item: jinja.Value): boolean
---@field private tried integer how many of the candidates
---@field private accepted jinja.Value[]
local Loop = { kind = 'loop' }
Loop.__index = Loop

---@param candidates jinja.Value[]
---@param accepts? fun(item: jinja.Value): boolean
---@return jinja.Loop
function Loop.new(candidates, accepts)
   limits.spend(8)
   local self = { index = 0, candidates = candidates, accepts = accepts, tried = 0, accepted = {} }
   return setmetatable(self, Loop)
end

---The items, at least as far as `index` if there are so many.
---@param index number
---@return jinja.Value[]
function Loop:upTo(index)
   if not self.accepts then return self.candidates end
   while #self.accepted < index and self.tried < #self.candidates do
      self.tried = self.tried + 1
      local item = self.candidates[self.tried]
      if self.accepts(item) then table.insert(self.accepted, item) end
   end
   return self.accepted
end

---@return jinja.Value? item nil after the last
function Loop:advance()
   self.index = self.index + 1
   return self:upTo(self.index)[self.index]
end

local function neighbour(loop, offset)
   local item = loop:upTo(loop.index + offset)[loop.index + offset]
   return item == nil and values.undefined('the loop has no such item') or item
end

local ATTRIBUTES = {
   index = function(loop) return loop.index end,
   index0 = function(loop) return loop.index - 1 end,
   revindex = function(loop) return #loop:upTo(math.huge) - loop.index + 1 end,
   revindex0 = function(loop) return #loop:upTo(math.huge) - loop.index end,
   length = function(loop) return #loop:upTo(math.huge) end,
   first = function(loop) return loop.index == 1 end,
   last = function(loop) return #loop:upTo(loop.index + 1) == loop.index end,
   previtem = function(loop) return neighbour(loop, -1) end,
   nextitem = function(loop) return neighbour(loop, 1) end,
   -- Only a recursive loop, which is not supported, goes deeper.
   depth = function() return 1 end,
   depth0 = function() return 0 end,
}

---@param name jinja.Value
---@return jinja.Value?
function Loop:attribute(name) return ATTRIBUTES[name] and ATTRIBUTES[name](self) end

return Loop
