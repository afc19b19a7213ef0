-- The checks that every layer and criterion goes through. A family's spec lists its cases:
--
--    layers.check('linear layers', {
--       { 'Linear', function() return nn.Linear(3, 2), layers.T(4, 3) end },
--    })
--
-- A case makes a module and an input, or a criterion, an input and a target. Its options:
--    tolerance    for the numerical gradient
--    gradient     false if backward is by design not the derivative of forward
--    autograd     false if the layer cannot take part in autograd
--    device       false if it by design stays on the CPU
local assert = require 'luassert'
local busted = require 'busted'
local device = require 'test.support.device'
local draw = require 'test.support.draw'

local layers = {}

local STEP = 1e-6

function layers.T(...) return draw.tensor { ... } end

function layers.P(...) return draw.tensor({ ... }, 0.1, 0.9) end

local function isFloating(x)
   return x:type():find('Double') or x:type():find('Float') or x:type() == 'torch.CudaTensor'
end

local function map(value, change)
   if torch.isTensor(value) then return change(value) end
   if type(value) ~= 'table' then return value end
   local changed = {}
   for key, item in pairs(value) do
      changed[key] = map(item, change)
   end
   return changed
end

local function copy(value)
   return map(value, function(x) return x:detach():clone() end)
end

local function toFloat(value)
   return map(value, function(x) return isFloating(x) and x:float() or x:clone() end)
end

local function toDouble(value)
   return map(value, function(x) return x:double() end)
end

-- Calls visit on the matching floating tensors of two values.
local function zip(a, b, visit)
   if type(a) == 'table' then
      for key, item in pairs(a) do
         zip(item, b[key], visit)
      end
   elseif torch.isTensor(a) and isFloating(a) then
      visit(a, b)
   end
end

local function seed()
   torch.manualSeed(7)
   if package.loaded.cutorch then cutorch.manualSeed(7) end
end

-- A case behind one interface. Every forward pass is seeded alike, for layers that draw noise.
local function subjectOf(module, input, target)
   local subject = { module = module, input = input, target = target }
   local isCriterion = torch.isTypeOf(module, 'nn.Criterion')
   function subject.forward(x)
      seed()
      return module:forward(x or copy(input), target)
   end
   function subject.parameters()
      if isCriterion then return {}, {} end
      local parameters, gradients = module:parameters()
      return parameters or {}, gradients or {}
   end
   function subject.loss(output, weights)
      local total = isCriterion and output or 0
      zip(
         not isCriterion and output,
         weights,
         function(y, w) total = total + torch.cmul(y, w):sum() end
      )
      return total
   end
   function subject.passes(weights)
      local x = copy(input)
      local output = copy(subject.forward(x))
      if not isCriterion then module:zeroGradParameters() end
      local gradInput = module:backward(x, isCriterion and target or copy(weights))
      return { output, copy(gradInput), copy(select(2, subject.parameters())) }
   end
   return subject
end

local function prepare(make)
   local subject = subjectOf(make())
   return subject,
      map(subject.forward(), function(y) return draw.tensor(y:size():totable()):typeAs(y) end)
end

local function checkGradient(make, tolerance)
   local subject, weights = prepare(make)
   local results = subject.passes(weights)
   local function compare(x, gradient)
      local flat, numerical = x:view(-1), torch.DoubleTensor(x:nElement())
      for i = 1, flat:size(1) do
         local value = flat[i]
         flat[i] = value + STEP
         local above = subject.loss(subject.forward(), weights)
         flat[i] = value - STEP
         numerical[i] = (above - subject.loss(subject.forward(), weights)) / (2 * STEP)
         flat[i] = value
      end
      assert.close(numerical, gradient:reshape(x:nElement()):double(), tolerance or 1e-6)
   end
   zip(subject.input, results[2], compare)
   zip(subject.parameters(), results[3], compare)
end

local function checkFloat(make)
   local subject, weights = prepare(make)
   local float =
      subjectOf(subject.module:clone():float(), toFloat(subject.input), toFloat(subject.target))
   assert.close(toDouble(subject.passes(weights)), toDouble(float.passes(toFloat(weights))), 1e-3)
end

local function checkSaving(make)
   local subject, weights = prepare(make)
   subject.passes(weights)
   local loaded = torch.deserialize(torch.serialize(subject.module))
   assert.equal(tostring(subject.module), tostring(loaded))
   if loaded.clearState then loaded:clearState() end
   assert.close(
      subject.passes(weights),
      subjectOf(loaded, subject.input, subject.target).passes(weights)
   )
end

local function checkAutograd(make, compiled)
   local subject, weights = prepare(make)
   local tracked = subjectOf(subject.module:clone(), subject.input, subject.target)
   local expected = subject.passes(weights)
   local leaves = map(
      subject.input,
      function(x) return isFloating(x) and x:clone():requireGrad() or x end
   )
   if tracked.module.requireGrad then tracked.module:requireGrad():zeroGradParameters() end
   local forward = tracked.forward
   if compiled then
      local graph = nn.Graph(tracked.module)
      function forward(x)
         seed()
         return graph(x, tracked.target)
      end
   end
   local output = forward(map(leaves, function(x) return x:clone() end))
   assert.close(expected[1], output)
   tracked.loss(output, weights):backward()
   zip(
      leaves,
      expected[2],
      function(x, gradient)
         assert.close(gradient:reshape(x:size()), x.grad or x:detach():clone():zero())
      end
   )
   assert.close(expected[3], select(2, tracked.parameters()))
end

-- A device draws other numbers than the CPU, so there noise is checked only against autograd.
local function checkDevice(make)
   local subject, weights = prepare(make)
   local module = subject.module:clone():cuda()
   local input, target = device.place(toFloat(subject.input)), device.place(toFloat(subject.target))
   local expected = toFloat(subject.passes(weights))
   local afterwards = torch.getRNGState()
   seed()
   local isNoisy = not afterwards:equal(torch.getRNGState())
   local actual = subjectOf(module, input, target).passes(device.place(toFloat(weights)))
   if not isNoisy then assert.close(expected, device.fetch(actual), 1e-3) end
end

local function onDevice(make)
   return function()
      local module, input, target = make()
      return module:cudaDouble(), device.place(input), device.place(target)
   end
end

-- Adds two cases for each row { class, arguments, sizes }: on a sample of those sizes, and on a
-- batch.
function layers.withBatches(cases, rows)
   for _, row in ipairs(rows) do
      local class, arguments, sizes = unpack(row)
      for _, shape in ipairs { sizes, { 2, unpack(sizes) } } do
         table.insert(cases, {
            ('%s on %s'):format(class, table.concat(shape, 'x')),
            function() return nn[class](unpack(arguments)), draw.tensor(shape) end,
         })
      end
   end
end

function layers.check(family, cases)
   busted.describe(family, function()
      for _, case in ipairs(cases) do
         local name, make = case[1], case[2]
         if case.gradient ~= false then
            busted.it(
               name .. ' has the gradient of its forward pass',
               function() checkGradient(make, case.tolerance) end
            )
         end
         busted.it(name .. ' gives the same in float', function() checkFloat(make) end)
         busted.it(
            name .. ' gives the same when saved, loaded and cleared',
            function() checkSaving(make) end
         )
         if case.device ~= false then
            busted.it(name .. ' gives the same on a device #cuda', function()
               checkDevice(make)
               if case.autograd == false then return end
               checkAutograd(onDevice(make))
               checkAutograd(onDevice(make), true)
            end)
         end
         if case.autograd ~= false then
            busted.it(name .. ' gives the same under autograd', function() checkAutograd(make) end)
            busted.it(
               name .. ' gives the same in a graph',
               function() checkAutograd(make, true) end
            )
         end
      end
   end)
end

return layers
