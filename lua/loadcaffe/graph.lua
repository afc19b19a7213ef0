---Follows the layers' bottoms and tops to a graph of what the network computes.
local TH = require 'torch.internal.TH'
local kinds = require 'loadcaffe.kinds'

---One blob. A layer that works in place makes a new one under the same name.
---@class loadcaffe.Node
---@field name string
---@field layer? loadcaffe.Layer what computes it; an input of the network has none
---@field inputs loadcaffe.Node[]
---@field dominator? loadcaffe.Node the nearest node that every path to this one goes through
---@field depth integer how many dominators it has
---@field read? boolean whether a layer that computes has it for a bottom
---@field role? 'scored'|'aside' what a loss or the like makes of it
---@field loss? loadcaffe.Layer a softmax loss that scores it

local function commonDominator(a, b)
   while a and b and a ~= b do
      if a.depth > b.depth then
         a = a.dominator
      else
         b = b.dominator
      end
   end
   return a == b and a or nil
end

---@return loadcaffe.Node
local function newNode(name, layer, inputs)
   local dominator = inputs[1]
   for _, input in ipairs(inputs) do
      dominator, input.read = commonDominator(dominator, input), true
   end
   local depth = dominator and dominator.depth + 1 or 0
   return { name = name, layer = layer, inputs = inputs, dominator = dominator, depth = depth }
end

---Losses and their like are no part of the network, but tell its results from the labels.
local function noteSink(layer, inputs)
   for i, input in ipairs(inputs) do
      local scored = i == 1 and layer.kind ~= 'silence'
      input.role = scored and 'scored' or input.role or 'aside'
      if scored and layer.kind == 'softmaxloss' then input.loss = layer end
   end
end

local function isSink(kind)
   return kind:find('loss$') or kind == 'accuracy' or kind == 'silence' or kind == 'hdf5output'
end

---@return loadcaffe.Node[] computed in the order of the layers
local function connect(layers)
   local blobs, computed = {}, {}
   local function blob(name)
      blobs[name] = blobs[name] or newNode(name, nil, {})
      return blobs[name]
   end
   for _, layer in ipairs(layers) do
      local inputs = {}
      for i, name in ipairs(layer.bottom) do
         inputs[i] = blob(name)
      end
      -- Torch7 read the layers as a list, so files made for it may not connect them.
      if #inputs == 0 and (kinds.builders[layer.kind] or layer.kind == 'softmaxloss') then
         inputs[1] = computed[#computed] or blob('data')
      end
      local node = layer.kind == 'split' and inputs[1] or nil
      if isSink(layer.kind) then
         noteSink(layer, inputs)
      elseif not node and #inputs > 0 then
         node = newNode(layer.top[1] or layer.name, layer, inputs)
         table.insert(computed, node)
      end
      for _, name in ipairs(layer.top) do
         blobs[name] = node
      end
   end
   return computed
end

---The node of the network's result. Several results are the inputs of a node without a layer.
---@param layers loadcaffe.Layer[]
---@return loadcaffe.Node
return function(layers)
   local results = {}
   for _, node in ipairs(connect(layers)) do
      if not node.read and node.role ~= 'aside' then
         table.insert(results, node.loss and newNode(node.name, node.loss, { node }) or node)
      end
   end
   if #results == 0 then TH.raise('loadcaffe: the network has no layer that computes a result') end
   return #results == 1 and results[1] or newNode('results', nil, results)
end
