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
--    narrow       how many roundings it may be off in 16 bits, if more than 4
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
   local name = x:type()
   return name:find('Double') or name:find('Float') or name:find('Half') or name:find('CudaT')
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

---- 16 bits ----

local ROUNDING = { half = 2 ^ -11, bfloat16 = 2 ^ -8 }

-- Their gradInput has a type of its own, whatever an autocast gives them.
local OWN_TYPES = { ['nn.Copy'] = true, ['nn.DontCast'] = true, ['nn.Kmeans'] = true }

-- Converts the floating tensors by these methods, taking each in turn.
local function converted(value, ...)
   local methods, turn = { ... }, 0
   return map(value, function(x)
      turn = turn % #methods + 1
      return isFloating(x) and x[methods[turn]](x):clone() or x:clone()
   end)
end

local function typedLike(value, like)
   if type(value) ~= 'table' then return torch.isTensor(value) and value:typeAs(like) or value end
   local typed = {}
   for key, item in pairs(value) do
      typed[key] = typedLike(item, like[key])
   end
   return typed
end

-- Each tensor may be off by `tolerance` times its largest magnitude, or times 1.
local function assertNear(expected, actual, tolerance)
   if type(expected) == 'table' then
      for key, item in pairs(expected) do
         assertNear(item, actual[key], tolerance)
      end
   elseif type(expected) == 'number' then
      assert.near(
         expected,
         tonumber(actual) or actual:item(),
         tolerance * math.max(1, math.abs(expected))
      )
   elseif torch.isTensor(expected) and expected:nElement() > 0 then
      expected, actual = expected:double(), actual:detach():double():reshape(expected:size())
      local error = (expected - actual):abs():maskedFill(expected:eq(actual), 0):max()
      assert.near(0, error, tolerance * math.max(1, torch.abs(expected):max()))
   end
end

local function assertTypes(tensors, others)
   zip(tensors, others, function(x, y)
      if y and y:nElement() > 0 then assert.equal(x:type(), y:type()) end
   end)
end

-- Compares a tracked call of `forward` with `expected`, and gives its output.
local function compareTracked(subject, forward, weights, expected, tolerance)
   local function leaf(x) return isFloating(x) and x:clone():requireGrad() or x end
   local module, leaves = subject.module, map(subject.input, leaf)
   if module.requireGrad then module:requireGrad():zeroGradParameters() end
   local output = forward(map(leaves, function(x) return x:clone() end))
   assertNear(expected[1], output, tolerance)
   subject.loss(map(output, function(y) return y:float() end), toFloat(weights)):backward()
   zip(
      leaves,
      expected[2],
      function(x, gradient) assertNear(gradient, x.grad or x:detach():clone():zero(), tolerance) end
   )
   assertNear(expected[3], select(2, subject.parameters()), tolerance)
   return output
end

-- Compares Torch7's passes, the tape, and under an autocast a graph with `expected`, and gives the
-- output.
local function comparePasses(subject, autocast, weights, expected, tolerance, case)
   local forward = subject.forward
   function subject.forward(x) return torch.autocast(autocast, forward, x) end
   weights = typedLike(weights, subject.forward())
   local actual = subject.passes(weights)
   assertNear(expected, actual, tolerance)
   local hasOwnTypes = OWN_TYPES[torch.type(subject.module)]
   if not (autocast and hasOwnTypes) then assertTypes(subject.input, actual[2]) end
   assertTypes(subject.parameters(), actual[3])
   if case.autograd == false then return actual[1] end
   local graph = nn.Graph(subject.module)
   local function compiled(x)
      seed()
      return torch.autocast(autocast, graph, x, subject.target)
   end
   for _, call in ipairs { subject.forward, autocast and compiled or nil } do
      assertTypes(actual[1], compareTracked(subject, call, weights, expected, tolerance))
   end
   return actual[1]
end

-- The module in a 16-bit type, and then in float under an autocast to that, with inputs of both
-- types. All start from numbers that the type holds.
local function checkNarrow(case, name, isOnDevice)
   local original, weights = prepare(case[2])
   local function place(value) return isOnDevice and device.place(value) or value end
   local module = original.module:clone()
   module = module[name](module)
   local input, target = converted(original.input, name), converted(original.target, name)
   local function subject(method, ...)
      local own = module:clone():type(place(converted(torch.Tensor(), method)):type())
      return subjectOf(own, place(converted(input, ...)), place(converted(target, method)))
   end
   weights = toFloat(converted(weights, name))
   local expected = subject('float', 'float').passes(place(weights))
   local tolerance = (case.narrow or 4) * ROUNDING[name]
   local output = comparePasses(subject(name, name), false, weights, expected, tolerance, case)
   assertTypes(place(converted(output, name)), output)
   local first, second = unpack(name == 'half' and { 'float', name } or { name, 'float' })
   comparePasses(subject('float', first, second), name, weights, expected, tolerance, case)
end

---- Devices ----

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
         for _, type in ipairs({ 'half', 'bfloat16' }) do
            busted.it(
               ('%s gives about the same in %s, and under autocast'):format(name, type),
               function() checkNarrow(case, type) end
            )
         end
         busted.it(
            name .. ' gives the same when saved, loaded and cleared',
            function() checkSaving(make) end
         )
         if case.device ~= false then
            busted.it(name .. ' gives the same on a device #cuda', function()
               checkDevice(make)
               checkNarrow(case, 'bfloat16', true)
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
