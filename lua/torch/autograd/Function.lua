local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local calls = require 'torch.autograd.calls'
local engine = require 'torch.autograd.engine'
local option = require 'torch.internal.options'

---What one call's `forward` leaves for its `backward`. Fields of any other name are free to use.
---@class torch.autograd.Context
---@field needsInputGrad boolean[] for each argument, whether its gradient is of use
---@field savedTensors torch.Tensor[] in `backward`, what `saveForBackward` was given
---@field [string] any
local Context = {}
Context.__index = Context

---What the contexts whose `forward` is running have been given to save.
local toSave = setmetatable({}, { __mode = 'k' })

---Keeps tensors for `backward`, which fails if one has been changed in place by then. Second
---derivatives flow through those that are arguments or results of the function.
---@param ... torch.Tensor?
function Context:saveForBackward(...)
   if getmetatable(self) ~= Context then
      TH.raise('saveForBackward: call it as a method, ctx:saveForBackward(...)')
   end
   toSave[self] = table.pack(...)
   for i = 1, select('#', ...) do
      arguments.optionalTensor(toSave[self][i], 'saveForBackward')
   end
end

---The items of a packed list that pass a test, and their positions.
local function filter(values, test)
   local found, positions = {}, {}
   for i = 1, values.n do
      if test(values[i]) then
         found[#found + 1], positions[#found + 1] = values[i], i
      end
   end
   return found, positions
end

---Saves what `forward` asked for, and returns a function that gives it back in a pass.
local function keep(ctx, results, name)
   local saved, resultIndex, asked = {}, {}, toSave[ctx] or { n = 0 }
   toSave[ctx] = nil
   for i = 1, asked.n do
      saved[i] = asked[i] and calls.save(asked[i])
      for k, result in ipairs(results) do
         if rawequal(result, asked[i]) and not result:requiresGrad() then resultIndex[i] = k end
      end
   end
   return function(request)
      local list = {}
      for i, x in pairs(saved) do
         list[i] = calls.restore(x, name)
         if request.createGraph and resultIndex[i] then
            list[i] = request:asResult(resultIndex[i], x)
         end
      end
      return list
   end
end

---The derivative of one call. It holds neither arguments nor results, only their positions.
local function derivative(definition, ctx, restore, from, to, resultCount)
   local argumentCount = #ctx.needsInputGrad
   return function(request)
      local gradOutputs = {}
      for k, position in ipairs(to) do
         gradOutputs[position] = request:gradientOrZeros(k)
      end
      for k, position in ipairs(from) do
         ctx.needsInputGrad[position] = request:wants(k)
      end
      ctx.savedTensors = restore(request)
      local given = table.pack(definition.backward(ctx, unpack(gradOutputs, 1, resultCount)))
      ctx.savedTensors = nil
      if given.n < from[#from] or table.maxn(given) > argumentCount then
         TH.raise(
            'backward: %s: expected a gradient or nil for each of %d arguments, got %d',
            definition.name,
            argumentCount,
            given.n
         )
      end
      local gradients = {}
      for k, position in ipairs(from) do
         gradients[k] = given[position]
      end
      return gradients
   end
end

local function apply(definition, ...)
   if TH.isCapturing() then
      return calls.leaveToLua(function(...) return apply(definition, ...) end, ...)
   end
   local given, ctx = table.pack(...), setmetatable({ needsInputGrad = {} }, Context)
   for i = 1, given.n do
      ctx.needsInputGrad[i] = calls.isTracked(given[i])
   end
   local inputs, from = filter(given, calls.isTracked)
   local values = table.pack(engine.recording(false, definition.forward, ctx, ...))
   local results, to = filter(values, calls.isFloating)
   if #inputs > 0 and #results > 0 then
      local restore = keep(ctx, results, definition.name)
      local derive = derivative(definition, ctx, restore, from, to, values.n)
      for k, tracked in ipairs(calls.record(definition.name, inputs, results, derive)) do
         values[to[k]] = tracked
      end
   end
   return unpack(values, 1, values.n)
end

---@class torch.autograd.Definition
---@field forward fun(ctx: torch.autograd.Context, ...: any): ... runs with recording off
---@field backward fun(ctx: torch.autograd.Context, ...: torch.Tensor?): ... takes the gradient of
---each result (zeros if it was not used, nil if it is no floating tensor), and returns a gradient
---or nil for each argument
---@field name? string for error messages

local FIELDS = { forward = true, backward = true, name = true }

local Callable = { __call = function(self, ...) return self.apply(...) end }

---Makes a differentiable function from its two passes. Call the result, or its field `apply`.
---@param definition torch.autograd.Definition
---@return table
return function(definition)
   local given = option.known(definition, FIELDS, 'Function')
   for _, pass in ipairs { 'forward', 'backward' } do
      if type(given[pass]) ~= 'function' then
         TH.raise('Function: %s must be a function, not %s', pass, arguments.describe(given[pass]))
      end
   end
   local own = {
      forward = given.forward,
      backward = given.backward,
      name = tostring(given.name or 'Function'),
   }
   return setmetatable({ apply = function(...) return apply(own, ...) end }, Callable)
end
