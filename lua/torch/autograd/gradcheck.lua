local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local calls = require 'torch.autograd.calls'
local engine = require 'torch.autograd.engine'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local tree = require 'torch.internal.tree'

local RETAIN = { retainGraph = true }

---The floating results of f, each as a vector.
local function evaluate(f, given)
   local results = tree.find({ f(unpack(given, 1, table.maxn(given))) }, calls.isFloating)
   for i, result in ipairs(results) do
      results[i] = result:clone():view(result:nElement())
   end
   return results
end

---For each input, the matrix whose row k is the gradient of element k of `output`.
local function analytical(output, inputs)
   local jacobians = {}
   for i, x in ipairs(inputs) do
      jacobians[i] = x.new(output:nElement(), x:nElement()):zero()
   end
   for k = 1, output:requiresGrad() and output:nElement() or 0 do
      local seed = output.new(output:nElement()):zero()
      seed[k] = 1
      for i, gradient in pairs(engine.run({ output }, { seed }, inputs, RETAIN)) do
         jacobians[i][k]:copy(gradient)
      end
   end
   return jacobians
end

---The central differences of all results for element k of x, which is moved in place so that f sees
---it even if it is a module's parameter.
local function numerical(f, given, x, k, step)
   local element = x:detach()
   local original, rest = element:clone(), k - 1
   for d = x:dim(), 1, -1 do
      element = element:narrow(d, rest % x:size(d) + 1, 1)
      rest = math.floor(rest / x:size(d))
   end
   local value = original:view(-1)[k]
   local function at(shift)
      element:fill(value + shift)
      local ok, results = pcall(evaluate, f, given)
      element:fill(value)
      if not ok then error(results, 0) end
      return results
   end
   local above, below = at(step), at(-step)
   for o = 1, #above do
      above[o] = (above[o]:detach():double() - below[o]:detach():double()) / (2 * step)
   end
   return above
end

local MISMATCH = 'element %d of output %d has the derivative %g for element %d of tracked input '
   .. '%d, but finite differences give %g'

---Describes the first derivative for input i that is wrong, if one is.
local function findMismatch(f, given, x, i, jacobians, options)
   local atol, rtol = options.atol or 1e-5, options.rtol or 1e-3
   for k = 1, x:nElement() do
      for o, column in ipairs(numerical(f, given, x, k, options.eps or 1e-6)) do
         for row = 1, column:nElement() do
            local expected, actual = column[row], jacobians[o][i][row][k]
            local close = math.abs(actual - expected) <= atol + rtol * math.abs(expected)
            if not close then return MISMATCH:format(row, o, actual, k, i, expected) end
         end
      end
   end
end

---@class torch.autograd.CheckOptions
---@field eps? number the step of the finite differences (1e-6)
---@field atol? number the absolute tolerance (1e-5)
---@field rtol? number the relative tolerance (1e-3)
---@field raiseException? boolean whether a mismatch is an error (the default) or gives false

local OPTIONS = { eps = 'number', atol = 'number', rtol = 'number', raiseException = 'boolean' }

---Compares every derivative of `f(unpack(inputs))` for its tracked inputs with finite differences.
---The defaults suit DoubleTensors. No tensor's `grad` changes.
---@param f function
---@param inputs torch.Tensor|any[]
---@param options? torch.autograd.CheckOptions
---@return boolean agrees
return function(f, inputs, options)
   options = option.known(options, OPTIONS --[[@as table]], 'gradcheck')
   for name, value in pairs(options) do
      if type(value) ~= OPTIONS[name] then
         TH.raise(
            'gradcheck: %s must be a %s, not %s',
            name,
            OPTIONS[name],
            arguments.describe(value)
         )
      end
   end
   if type(f) ~= 'function' and type(f) ~= 'table' then
      TH.raise('gradcheck: expected a function, got %s', arguments.describe(f))
   end
   local given = handles.kindOf(inputs) == 'table' and inputs or { inputs }
   local tracked, jacobians = tree.find(given, calls.isTracked), {}
   if #tracked == 0 then TH.raise('gradcheck: no input requires a gradient') end
   for o, output in ipairs(evaluate(f, given)) do
      jacobians[o] = analytical(output, tracked)
   end
   if #jacobians == 0 then TH.raise('gradcheck: the function returns no floating tensor') end
   for i, x in ipairs(tracked) do
      local mismatch = findMismatch(f, given, x, i, jacobians, options)
      if mismatch and options.raiseException == false then return false end
      if mismatch then TH.raise('gradcheck: %s', mismatch) end
   end
   return true
end
