-- Random sequences of calls that change what a few tensors view, write to them and differentiate
-- them, so that each call meets tensors in states that no spec has thought of.
local draw = require 'test.support.draw'
local misuse = require 'test.support.misuse'

local F = nn.functional

local function size() return draw.oneOf { 0, 1, 1, 2, 2, 3, 3, 4, 9, 70 } end
local function dim() return draw.integer(1, 2) end

-- Each is given three of the tensors, and what it returns takes the place of one.
local STEPS = {
   fresh = function() return draw.tensor { 3, 3 } end,
   leaf = function() return draw.tensor({ 3, 3 }):requireGrad() end,
   resize = function(x) return x:resize(size(), size()) end,
   resizeAs = function(x, y) return x:resizeAs(y) end,
   resizeStorage = function(x) x:storage():resize(size()) end,
   fillStorage = function(x) x:storage():fill(1) end,
   set = function(x, y) return x:set(y) end,
   clear = function(x) return x:set() end,
   setTo = function(x, y) return x:set(y:storage(), size(), size(), size(), size(), size()) end,
   storageView = function(x) return x.new(x:storage().new(x:storage(), size(), size())) end,
   narrow = function(x) return x:narrow(dim(), size(), size()) end,
   select = function(x) return x[size()] end,
   transpose = function(x) return x:t() end,
   view = function(x) return x:view(size(), -1) end,
   expand = function(x) return x:narrow(1, 1, 1):expand(size(), x:size(2)) end,
   unfold = function(x) return x:unfold(dim(), size(), size()) end,
   detach = function(x) return x:detach() end,
   clone = function(x) return x:clone() end,
   requireGrad = function(x) return x:requireGrad(draw.boolean()) end,
   grad = function(x) return x.grad end,
   setGrad = function(x, y) x.grad = y end,
   product = function(x, y) return F.mul(x, y):tanh() end,
   add = function(x, y) return x:add(y) end,
   cmul = function(x, y, z) return x:cmul(y, z) end,
   copy = function(x, y) return x:copy(y) end,
   element = function(x) x[{ size(), size() }] = 2 end,
   mm = function(x, y, z) return x:mm(y, z) end,
   addmm = function(x, y, z) return x:addmm(y, z) end,
   cat = function(x, y, z) return torch.cat(x, y, z, dim()) end,
   sum = function(x, y) return torch.sum(x, y, dim()) end,
   sort = function(x, y) return (torch.sort(x, torch.LongTensor(), y)) end,
   indexCopy = function(x, y) return x:indexCopy(1, torch.LongTensor { size(), 1, 2 }, y) end,
   untracked = function(x, y) return torch.noGrad(x.add, x, y) end,
   apply = function(x, y)
      return x:apply(function() y:storage():resize(size()) end)
   end,
   hook = function(x, y)
      x:registerHook(function(gradient) (draw.boolean() and y or gradient):resize(size()) end)
   end,
   backward = function(x) F.sum(x):backward { retainGraph = draw.boolean() } end,
   seeded = function(x, y) x:backward(y, { createGraph = draw.boolean() }) end,
   collect = function() collectgarbage('step') end,
}

local NAMES = require('pl.tablex').keys(STEPS)
table.sort(NAMES)

local function withGraph(tensors)
   local weight = tensors[1]
   local graph = nn.Graph(function(x) return F.mul(x, weight):tanh(), x:t() end)
   local layer = nn.Linear(3, 3)
   layer.weight = tensors[2]
   return {
      graph = function(x) return (graph(x)) end,
      forward = function(x) return layer:forward(x) end,
      layerBackward = function(x, y) return layer:backward(x, y) end,
   }
end

-- Runs one sequence of so many steps, and returns how many of them worked.
return function(length)
   local tensors, worked = { STEPS.fresh(), STEPS.leaf(), STEPS.leaf(), STEPS.fresh() }, 0
   local lasting = withGraph(tensors)
   local function any() return draw.oneOf(tensors) end
   for _ = 1, length do
      local name =
         draw.oneOf(draw.number(0, 1) < 0.9 and NAMES or { 'graph', 'forward', 'layerBackward' })
      local ok, result = misuse.attempt(name, STEPS[name] or lasting[name], any(), any(), any())
      if ok then worked = worked + 1 end
      if ok and torch.isTensor(result) and result:nElement() < 1e4 then
         tensors[draw.integer(1, #tensors)] = result
      end
   end
   return worked
end
