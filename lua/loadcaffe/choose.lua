---Chooses the layers of a prototxt that make up the network, and gives them their weights.
local kinds = require 'loadcaffe.kinds'
local protobind = require 'protobind'
local refuse = require 'loadcaffe.refuse'

local function meets(rule, phase, level, stages)
   if protobind.has(rule, 'phase') and rule.phase ~= phase then return false end
   if protobind.has(rule, 'min_level') and level < rule.min_level then return false end
   if protobind.has(rule, 'max_level') and level > rule.max_level then return false end
   for _, stage in ipairs(rule.stage) do
      if not stages[stage] then return false end
   end
   for _, stage in ipairs(rule.not_stage) do
      if stages[stage] then return false end
   end
   return true
end

local function isActive(layer, ...)
   local including = #layer.include > 0
   for _, rule in ipairs(including and layer.include or layer.exclude) do
      if meets(rule, ...) then return including end
   end
   return not including
end

---The layers of the TEST phase. Programs that count modules also expect two that may be for
---training alone: a dropout, which `evaluate` turns off, and the softmax of the loss.
local function activeLayers(net)
   local layers, level, stages = {}, net.state.level, {}
   for _, stage in ipairs(net.state.stage) do
      stages[stage] = true
   end
   for _, layer in ipairs(net.layers) do
      local expected = layer.kind == 'softmaxloss'
         or layer.kind == 'dropout' and layer.top[1] == layer.bottom[1]
      if
         isActive(layer, 'TEST', level, stages)
         or expected and isActive(layer, 'TRAIN', level, stages)
      then
         table.insert(layers, layer)
      end
   end
   return layers
end

---A caffemodel may be the first part of a network, as VGG's convolutions are for style transfer.
---It is taken for that only if it has no weights left over, which a renamed layer would leave.
---@param net loadcaffe.Net
---@param weights table<string, table[]>
---@return loadcaffe.Layer[]
return function(net, weights)
   local layers, used, left = {}, {}, 0
   for _ in pairs(weights) do
      left = left + 1
   end
   for _, layer in ipairs(activeLayers(net)) do
      local blobs = weights[layer.name]
      if kinds.WEIGHTED[layer.kind] then
         if used[layer.name] then refuse(layer, 'another layer with weights has the same name') end
         if blobs then
            layer.blobs, used[layer.name], left = blobs, true, left - 1
         elseif #layer.blobs == 0 and left == 0 and next(used) then
            break
         end
      end
      table.insert(layers, layer)
   end
   return layers
end
