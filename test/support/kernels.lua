-- Compares an op and its gradients with a reference, in every type, layout and count of threads.
local assert = require 'luassert'
local draw = require 'test.support.draw'

local FLOAT, DOUBLE = 'torch.FloatTensor', 'torch.DoubleTensor'
local TOLERANCES, THREADS = { [FLOAT] = 3e-5, [DOUBLE] = 1e-12 }, { 1, 2, 5 }

local function joined(first, second)
   return table.move(second, 1, #second, #first + 1, { unpack(first) })
end

local function list(count, make)
   local items = {}
   for i = 1, count do
      items[i] = make(i)
   end
   return items
end

-- Values that both types hold exactly.
local function random(sizes)
   return torch.FloatTensor(torch.LongStorage(sizes)):uniform(-1, 1):double()
end

local function channelsLast(x)
   if x:dim() < 3 then return x:clone() end
   local away = joined(joined({ 1 }, list(x:dim() - 2, function(d) return d + 2 end)), { 2 })
   local back = joined({ 1, x:dim() }, list(x:dim() - 2, function(d) return d + 1 end))
   return x:permute(unpack(away)):clone():permute(unpack(back))
end

local LAYOUTS = { function(x) return x:clone() end, channelsLast, draw.layout }

-- The result of f, then its gradient for each input.
local function passes(f, inputs, gradOutput)
   local leaves = list(#inputs, function(i) return inputs[i]:detach():requireGrad() end)
   local output = f(unpack(leaves))
   output:backward(gradOutput)
   return joined({ output:detach() }, list(#leaves, function(i) return leaves[i].grad end))
end

local function checkResults(expected, results, again, tolerance, label)
   for i, wanted in ipairs(expected) do
      local what = ('%s of %s'):format(i == 1 and 'the result' or 'gradient ' .. i - 1, label)
      assert.same(wanted:size():totable(), results[i]:size():totable(), what)
      local wrong = (results[i]:double() - wanted):abs():max() / (1 + torch.abs(wanted):max())
      assert(wrong <= tolerance, ('%s is wrong by %g'):format(what, wrong))
      assert(results[i]:equal(again[i]), what .. ' does not repeat')
   end
end

-- Compares f with its reference in each type and with each count of threads, in varying layouts.
local function compare(label, f, reference, inputs, types)
   local gradOutput = random(reference(unpack(inputs)):size():totable())
   local expected = passes(reference, inputs, gradOutput)
   for _, type in ipairs(types or { FLOAT, DOUBLE }) do
      local turn = draw.integer(1, #LAYOUTS)
      for i, threads in ipairs(THREADS) do
         torch.setnumthreads(threads)
         local layout = (turn + i) % #LAYOUTS + 1
         local given = list(#inputs, function(k) return LAYOUTS[layout](inputs[k]:type(type)) end)
         local gradient = LAYOUTS[layout](gradOutput:type(type))
         checkResults(
            expected,
            passes(f, given, gradient),
            passes(f, given, gradient),
            TOLERANCES[type],
            ('%s in a %s, layout %d, %d threads'):format(label, type, layout, threads)
         )
      end
   end
end

return {
   THREADS = THREADS,
   LAYOUTS = LAYOUTS,
   channelsLast = channelsLast,
   compare = compare,
   joined = joined,
   list = list,
   random = random,
}
