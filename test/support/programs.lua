-- Random programs over views that share memory. Each is a function that can be run more than once.
local draw = require 'test.support.draw'

local programs = {}

local SIDE = 3

-- Functions from a 6x6 matrix to a 3x3 view of it.
local function drawView()
   local row, column = draw.oneOf { 1, 1, 2, 4 }, draw.oneOf { 1, 1, 2, 4 }
   local start, transposed = draw.oneOf { 1, 1, 4, 10 }, draw.number() > 0.4
   local view = draw.oneOf {
      function(x) return x:narrow(1, row, SIDE):narrow(2, column, SIDE) end,
      function(x) return x:view(-1):narrow(1, start, SIDE * SIDE):view(SIDE, SIDE) end,
      function(x) return x:view(-1):narrow(1, start, SIDE * SIDE):view(SIDE, SIDE) end,
   }
   return function(x) return transposed and view(x):t() or view(x) end
end

local function order() return torch.LongTensor { 3, 1, 1 } end

-- Each writes to r, and reads a, b and perhaps r.
local STEPS = {
   function(r, a) r:copy(a) end,
   function(r, a) r:add(0.5, a) end,
   function(r, a, b) r:add(a, b) end,
   function(r, a, b) r:cmul(a, b) end,
   function(r, a, b) r:addcmul(0.5, a, b) end,
   function(r, a) r:csub(a:narrow(1, 2, 1):expandAs(r)) end,
   function(r) r:tanh() end,
   function(r, a) r:sin(a) end,
   function(r, a, b) r:mm(a, b) end,
   function(r, a, b) r:addmm(0.5, 0.25, a, b) end,
   function(r, a, b) r:addmm(a, a, b) end,
   function(r, a, b) r[2]:addmv(a, b[1]) end,
   function(r, a, b) r:addr(a[1], b:t()[2]) end,
   function(r, a) r:cumsum(a, 1) end,
   function(r, a) r:narrow(1, 1, 1):sum(a, 1) end,
   function(r, a) r:narrow(2, 3, 1):mean(a, 2) end,
   function(r, a) r:index(a, 2, order()) end,
   function(r, a) r:indexAdd(1, order(), a) end,
   function(r, a) r:indexCopy(2, order(), a) end,
   function(r) r:indexFill(1, order(), 0.5) end,
   function(r, a) r:maskedCopy(torch.eye(SIDE):byte(), a) end,
   function(r, a) r:tril(a) end,
   function(r, a, b) r:cross(a, b, 2) end,
   function(r, a, b) r:cat(a:narrow(1, 3, 1), b:narrow(1, 1, 2), 1) end,
   function(r, a) torch.sort(r, torch.LongTensor(), a, 2) end,
   function(r, a) r[{ 1, 2 }] = a[{ 2, 1 }] end,
   function(r) r[3]:zero() end,
}

local function clone(x) return x:clone() end

-- Returns a function that changes two 6x6 matrices in place and returns their sum. If its third
-- argument is true, no step sees any shared memory: it works on copies, and then stores its result.
function programs.draw(length)
   local steps = {}
   for i = 1, length do
      steps[i] = { work = draw.oneOf(STEPS) }
      for operand = 1, 3 do
         steps[i][operand] = { of = draw.oneOf { 1, 1, 2 }, view = drawView() }
      end
   end
   return function(x, y, apart)
      for _, step in ipairs(steps) do
         local views = {}
         for i, operand in ipairs(step) do
            views[i] = operand.view(operand.of == 1 and x or y)
         end
         local operands = apart and require('pl.tablex').imap(clone, views) or views
         step.work(unpack(operands))
         if apart then views[1]:copy(operands[1]) end
      end
      return x + y
   end
end

return programs
