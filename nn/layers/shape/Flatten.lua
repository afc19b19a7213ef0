local F = require 'nn.functional'
local modern = require 'nn.layers.internal.modern'
local option = require 'torch.internal.options'

---Merges dimensions into one: by default all but the first, which is the batch.
---```lua
---print(nn.Flatten()(torch.randn(5, 3, 2, 2)):size()) --> {5, 12}
---```
---@class nn.Flatten: nn.Module
local Flatten, parent = modern.class('nn.Flatten', 'nn.Module')

Flatten.isView, Flatten.optionOrder = true, 'startDim endDim'

local DIM = option.numbers(
   'a dimension, counted from 1 or from the end',
   function(v) return v ~= 0 and option.whole.accepts(v) end
)

---@param options? { startDim?: integer, endDim?: integer } 2 and -1 by default
function Flatten:__init(options)
   parent.__init(self)
   options = modern.options(self, options, { startDim = { DIM, 2 }, endDim = { DIM, -1 } })
   self.startDim, self.endDim = options.startDim, options.endDim
end

function Flatten:compute(input)
   return F.flatten(input, { startDim = self.startDim, endDim = self.endDim })
end

function Flatten:__tostring__()
   return ('%s(%d to %d)'):format(torch.type(self), self.startDim, self.endDim)
end
