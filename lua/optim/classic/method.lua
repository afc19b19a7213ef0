---What Torch7's methods, `optim.name(objective, x, config, state)`, have in common.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local optim = require 'optim.internal.package'
local options = require 'torch.internal.options'

local describe = arguments.describe

---Returns the loss at x, and its gradient. The gradient may be the same tensor at each call.
---@alias optim.Objective fun(x: torch.Tensor): number, torch.Tensor

local method = {}

---@param value any
---@param name string
function method.checkFunction(value, name)
   local meta = getmetatable(value)
   if type(value) ~= 'function' and not (type(meta) == 'table' and meta.__call) then
      TH.raise('%s: expected a function, got %s', name, describe(value))
   end
end

---Checks a method's arguments. Without a state of its own, it keeps its state in the config.
---@param name string
---@return table config
---@return table state
function method.begin(name, objective, x, config, state)
   method.checkFunction(objective, name)
   arguments.tensor(x, name)
   config = config or {}
   state = state or config
   if type(config) ~= 'table' or type(state) ~= 'table' then
      local wrong = type(config) ~= 'table' and config or state
      TH.raise('%s: the config and the state must be tables, not %s', name, describe(wrong))
   end
   return config, state
end

---The numeric field `key` of a config.
---@param config table
---@param key string
---@param default number
---@return number
function method.number(config, key, default)
   local value = config[key] or default
   return arguments.number(value, key)
end

---The betas of Adam or AdaMax. The bias correction of a beta of 1 would be 0 / 0.
---@param name string
---@param config table
---@return number beta1
---@return number beta2
function method.betas(name, config)
   return options.check(name, 'beta1', options.fraction, method.number(config, 'beta1', 0.9)),
      options.check(name, 'beta2', options.fraction, method.number(config, 'beta2', 0.999))
end

---The gap above 1 in x's type, and its least and greatest powers of two.
---@param x torch.Tensor
---@return { precision: number, least: number, most: number }
function method.limits(x)
   local each = handles.types[handles.header(x).dtype]
   local precision, _, exponent = 2 ^ (1 - each.digits), math.frexp(each.largest)
   return { precision = precision, least = each.least * precision, most = 2 ^ (exponent - 1) }
end

---Calls the objective, and checks that its gradient suits x.
---@param name string
---@param objective optim.Objective
---@param x torch.Tensor
---@return number loss
---@return torch.Tensor gradient
function method.evaluate(name, objective, x)
   local loss, gradient = objective(x)
   if not torch.isTensor(gradient) then
      TH.raise(
         '%s: the function must return a loss and a gradient, not %s',
         name,
         describe(gradient)
      )
   end
   if gradient:nElement() ~= x:nElement() or gradient:type() ~= x:type() then
      TH.raise(
         '%s: the parameters are %s of %d elements, but their gradient is %s of %d',
         name,
         describe(x),
         x:nElement(),
         describe(gradient),
         gradient:nElement()
      )
   end
   return loss, gradient:requiresGrad() and gradient:detach() or gradient
end

jit.off(method.evaluate) -- A trace would keep the objective, and so its model.

---A loss, which may be a tensor of one element, as a number.
---@param name string
---@param loss any
---@return number
function method.scalar(name, loss)
   if torch.isTensor(loss) then return loss:item() end
   if type(loss) ~= 'number' then
      TH.raise('%s: the function must return a loss, not %s', name, describe(loss))
   end
   return loss
end

---`method.evaluate` for the methods that compare losses.
---@param name string
---@param objective optim.Objective
---@param x torch.Tensor
---@return number loss
---@return torch.Tensor gradient
function method.measure(name, objective, x)
   local loss, gradient = method.evaluate(name, objective, x)
   return method.scalar(name, loss), gradient
end

---Runs a method on a float copy of a narrow x, so that its state and its arithmetic are floats. The
---objective is still given x.
---@param name string that of the method in `optim`
---@param objective optim.Objective
---@param x torch.Tensor
---@param ... any the method's other arguments
---@return torch.Tensor x
---@return any ... its other results
function method.inFloat(name, objective, x, ...)
   local point = x:detach()
   local function atFloats(at)
      point:copy(at)
      local loss, gradient = method.evaluate(name, objective, x)
      return loss, handles.widened(gradient)
   end
   local function finish(wide, ...)
      point:copy(wide)
      return x, ...
   end
   return finish(optim[name](atFloats, handles.widened(point), ...))
end

jit.off(method.inFloat, true)

---A tensor of x's type and shape, full of `value`.
---@param x torch.Tensor
---@param value number
---@return torch.Tensor
function method.filled(x, value) return x:detach():clone():fill(value) end

---The field `key` of a config, which has a number for each parameter, in the type of x's state.
---@param config table
---@param key string
---@param x torch.Tensor
---@return torch.Tensor?
function method.perParameter(config, key, x)
   if not config[key] then return nil end
   local values = arguments.tensor(config[key], key)
   if values:nElement() ~= x:nElement() then
      TH.raise('%s: got %d values for %d parameters', key, values:nElement(), x:nElement())
   end
   return values:typeAs(handles.widened(x.new()))
end

---The learning rate after `count` steps of Torch7's decay.
---@param config table
---@param count integer
---@return number
function method.decayedRate(config, count)
   local decay = method.number(config, 'learningRateDecay', 0)
   return method.number(config, 'learningRate', 1e-3) / (1 + count * decay)
end

return method
