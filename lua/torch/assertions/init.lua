---Assertions about tensors for busted, which must run on LuaJIT. Requiring this module adds:
---
---    assert.tensor.near(expected, actual[, tolerance])
---    assert.tensor.equal(expected, actual)
---    assert.tensor.gradcheck(f, inputs[, options])
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local compare = require 'torch.assertions.compare'
local luassert = require 'luassert'
local retain = require 'torch.assertions.retain'
local torch = require 'torch'

local assertions = {}

---Describes the first difference between two numbers, tensors, storages or nested tables of them.
---A list of numbers may stand for a tensor, and a NaN matches a NaN. Two numbers match if they are
---within `tolerance * (1 + |expected|)`.
---@param expected any
---@param actual any
---@param tolerance? number 1e-4 for a FloatTensor, and otherwise 1e-9
---@return string? difference nil if there is none
function assertions.difference(expected, actual, tolerance)
   if tolerance ~= nil and not (type(tolerance) == 'number' and tolerance >= 0) then
      TH.raise('the tolerance must be a number from 0 up, not %s', arguments.describe(tolerance))
   end
   local found = compare(expected, actual, tolerance)
   return found and 'value' .. found
end

---If none of the inputs requires a gradient, replaces the floating ones with copies that do.
---@param inputs torch.Tensor|any[]
---@return any[]
local function tracked(inputs)
   if type(inputs) ~= 'table' then inputs = { inputs } end
   local copies = {}
   for i, x in pairs(inputs) do
      copies[i] = x
      if torch.isTensor(x) and x:requiresGrad() then return inputs end
      if torch.type(x) == 'torch.DoubleTensor' or torch.type(x) == 'torch.FloatTensor' then
         copies[i] = x:clone():requireGrad()
      end
   end
   return copies
end

---Describes a wrong derivative of f. A mistake in the call is an error, even under `is_not`.
---@param f function
---@param inputs torch.Tensor|any[]
---@param options? table those of `torch.autograd.gradcheck`
---@return string?
local function wrongDerivative(f, inputs, options)
   local function check(raiseException)
      local merged = require('pl.tablex').union(options or {}, { raiseException = raiseException })
      return torch.autograd.gradcheck(f, tracked(inputs), merged)
   end
   if check(false) then return nil end
   return tostring(select(2, pcall(check, true)))
end

local function inequality(expected, actual) return assertions.difference(expected, actual, 0) end

luassert:register('modifier', 'tensor', function(state)
   state.isAboutTensors = true
   return state
end)

---Gives `assert.tensor.NAME` a meaning, and leaves `assert.NAME` the one that it has.
---@param name string
---@param findFault fun(...): string?
---@param faultless string the message for a negated assertion that fails
local function define(name, findFault, faultless)
   local plain = require('luassert.namespaces').assertion[name] or {}
   luassert:register('assertion', name, function(state, values, level)
      if plain.callback and not rawget(state, 'isAboutTensors') then
         return plain.callback(state, values, level)
      end
      local fault = findFault(unpack(values, 1, values.n))
      if (fault == nil) == state.mod then return fault == nil end
      -- Returning would append the plain assertion's message, which prints whole tensors.
      error(fault or faultless, level + 1)
   end, plain.positive_message, plain.negative_message)
end

define('near', assertions.difference, 'the values are near each other')
define('gradcheck', wrongDerivative, 'the derivatives are right')
for _, name in ipairs { 'equal', 'equals', 'same' } do
   define(name, inequality, 'the values are equal')
end

package.loaded['torch.assertions'] = assertions
retain()
local busted = package.loaded.busted
if type(busted) == 'table' and busted.subscribe then
   busted.subscribe({ 'test', 'end' }, retain)
   busted.subscribe({ 'error' }, retain)
end

return assertions
