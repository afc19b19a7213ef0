local branches = require 'nn.containers.internal.branches'
local joining = require 'nn.containers.internal.joining'

local function wiring(pads)
   return {
      input = branches.wholeInput,
      join = joining.join('dimension', pads),
      gradOutputs = joining.windows('dimension'),
      gather = branches.sum,
      callsBackward = true,
   }
end

---Feeds its input to each of its modules, and joins their outputs along a dimension.
---@class nn.Concat: nn.Container
local Concat, parent = torch.class('nn.Concat', 'nn.Container')

---@param dimension integer
function Concat:__init(dimension)
   parent.__init(self)
   self.dimension, self.outputSize = dimension, torch.LongStorage()
end

branches.define(Concat, wiring(false))

---The same for outputs that differ in their other dimensions too: the smaller are centred in zeros.
---@class nn.DepthConcat: nn.Concat
local DepthConcat = torch.class('nn.DepthConcat', 'nn.Concat')

branches.define(DepthConcat, wiring(true))
