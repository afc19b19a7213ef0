---Makes the functions of THNN. Each puts its arguments in the fields of a layer that lives for one
---call, runs a derived pass on that, and hands the results back.
---
---It goes by the layer's `compute` and not by its methods, which the caller may have replaced with
---the very code that calls THNN.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local layers = require 'nn.legacy.signatures'
local passes = require 'nn.protocol.passes'
local setOf = require 'torch.internal.setOf'
local torch7 = require 'torch.internal.torch7'

local C, scope = TH.C, TH.scope

local TENSORS = setOf [[input output gradInput gradOutput weight bias gradWeight gradBias indices
   running_mean running_var save_mean save_std noise connTable randomSamples target weights
   total_weight]]
local FLAGS = setOf [[inplace train ceil_mode count_include_pad sizeAverage featFirst batch_mode
   shouldScaleGradByFreq]]

---@class nn.legacy.Parameter
---@field field string
---@field isResult boolean
---@field isOptional boolean

---@return nn.legacy.Parameter[]
local function parse(signature)
   local parameters = {}
   for result, field, optional in signature:gmatch('(>?)([%w_]+)(%??)') do
      table.insert(
         parameters,
         { field = field, isResult = result ~= '', isOptional = optional ~= '' }
      )
   end
   return parameters
end

---An argument as the value of a field. A pointer becomes a tensor that views the same memory.
---@param parameter nn.legacy.Parameter
local function receive(name, parameter, value)
   local field = parameter.field
   if FLAGS[field] then return value and value ~= 0 or false end
   if value == nil and parameter.isOptional then return nil end
   if not TENSORS[field] then
      return tonumber(value)
         or TH.raise('%s: %s must be a number, not %s', name, field, arguments.describe(value))
   end
   local header = torch7.headerAt(value)
   if not header then
      TH.raise("%s: %s must be a tensor's cdata(), not %s", name, field, arguments.describe(value))
   end
   return handles.apply(C.TH_detach, header)
end

---For `TH.call`: gives the caller's tensor a result, which is mostly in its memory already.
local function deliver(handle, result, inPlace)
   local pointer = torch7.headerAt(handle)
   if inPlace then return C.TH_set(scope, pointer, result) end
   return C.TH_isSetTo(pointer, result)
      or C.TH_resize(scope, pointer, handles.header(result).shape)
         and C.TH_copy(scope, pointer, result)
end

local function runDerived(layer, pass)
   if pass == 'updateOutput' then return passes.forward(layer, layer.input) end
   return passes.backward(layer, layer.input, layer.gradOutput, true, layer.scale)
end

---@param name string such as 'Tanh_updateOutput'
---@return function
return function(name)
   local layerName, pass = name:match('^(%w+)_(%w+)$')
   local entry, fullName = layers[layerName], 'THNN.' .. name
   if not (entry and entry.passes[pass]) then
      return function()
         TH.raise('%s is not available: use a layer of nn, or tensor functions, instead', fullName)
      end
   end
   local run = entry.run or runDerived
   local parameters = parse(entry.passes[pass])
   return function(...)
      local given, layer = { ... }, setmetatable({}, entry.metatable)
      for i, parameter in ipairs(parameters) do
         if parameter.field ~= '_' then
            layer[parameter.field] = receive(fullName, parameter, given[i])
         end
      end
      if entry.prepare then entry.prepare(layer) end
      run(layer, pass)
      if entry.finish then entry.finish(layer) end
      for i, parameter in ipairs(parameters) do
         if parameter.isResult and given[i] ~= nil then
            TH.call(deliver, given[i], layer[parameter.field], layer.inplace)
         end
      end
   end
end
