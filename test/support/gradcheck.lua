-- Checks autograd against central differences.
local assert = require 'luassert'
local draw = require 'test.support.draw'

local STEP = 1e-6

-- A function of the same inputs that gives one number: f's result, weighted at random.
local function scalarised(f)
   local weights
   return function(...)
      local result = f(...)
      if type(result) == 'number' then return result end
      weights = weights or draw.tensor { result:nElement() }
      return torch.cmul(result:double(), weights):sum()
   end
end

local function tracked(inputs)
   local copies = {}
   for i, x in ipairs(inputs) do
      copies[i] = x:clone():requireGrad()
   end
   return copies
end

local function checkOnce(f, inputs, tolerance)
   local loss, leaves = scalarised(f), tracked(inputs)
   loss(unpack(leaves)):backward()
   for i, x in ipairs(inputs) do
      local numerical = x:clone()
      for k = 1, x:nElement() do
         local function at(shift)
            local moved = tracked(inputs)
            local storage = moved[i]:storage()
            storage[k] = storage[k] + shift
            return loss(unpack(moved)):item()
         end
         numerical:storage()[k] = (at(STEP) - at(-STEP)) / (2 * STEP)
      end
      assert.close(numerical, leaves[i].grad or x:clone():zero(), tolerance)
   end
end

-- gradcheck(f, inputs[, options]): f takes the DoubleTensors in `inputs` and returns a tensor.
-- options.second also checks the derivative of the gradient.
return function(f, inputs, options)
   local tolerance = options and options.tolerance or 1e-6
   checkOnce(f, inputs, tolerance)
   if not (options and options.second) then return end
   local loss = scalarised(f)
   for i = 1, #inputs do
      checkOnce(function(...)
         local x = select(i, ...)
         -- Adding x keeps the result tracked when the gradient is a constant.
         return torch.autograd.grad(loss(...), x, { createGraph = true })[1] + x
      end, inputs, tolerance)
   end
end
