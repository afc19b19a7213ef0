---Turns the graph into containers: a chain into an `nn.Sequential`, and branches that part at one
---blob and meet in one layer into an `nn.ConcatTable`.
local TH = require 'torch.internal.TH'
local kinds = require 'loadcaffe.kinds'
local refuse = require 'loadcaffe.refuse'
local tablex = require 'pl.tablex'

---What is known of a blob before the network has run.
---@class loadcaffe.Value
---@field flat boolean whether it is batch x features, and not batch x planes x height x width
---@field channels? integer the size of its second dimension
---@field shared boolean whether something else reads its memory, so that it must stay as it is

---The nodes after `from`, up to and including `to`. Without `from`, they begin with an input.
local function chain(from, to)
   local backwards, nodes = {}, {}
   while to ~= from do
      if not to.dominator and #to.inputs > 0 then
         refuse(to.layer or to.inputs[2].layer, 'it needs a second input of the network')
      end
      table.insert(backwards, to)
      to = to.dominator
   end
   for i, node in ipairs(backwards) do
      nodes[#backwards + 1 - i] = node
   end
   return nodes
end

---@return loadcaffe.Value
local function inputValue(name, shape)
   if #shape ~= 0 and #shape ~= 2 and #shape ~= 4 then
      TH.raise("loadcaffe: the input '%s' has %d dimensions, and not 2 or 4", name, #shape)
   end
   return { flat = #shape == 2, channels = shape[2], shared = true }
end

---Adds the modules of a layer, and changes `values[1]` into the value that they give.
local function addLayer(net, layer, values, backend)
   local build = kinds.builders[layer.kind]
   if not build then refuse(layer, 'this type of layer is not supported') end
   if layer.unknownField then refuse(layer, 'its field %d is not known', layer.unknownField) end
   if #layer.top > 1 or #values > 1 and not kinds.JOINING[layer.kind] then
      refuse(layer, 'it is supported only with one %s', #layer.top > 1 and 'top' or 'bottom')
   end
   local ok, modules = pcall(build, layer, values[1], backend, values)
   if not ok then refuse(layer, '%s', TH.withoutPlace(modules)) end
   for _, module in ipairs(modules) do
      module.name = module.name or layer.name
      net:add(module)
   end
   values[1].shared = values[1].shared and kinds.ALIASING[layer.kind] or false
end

---@param result loadcaffe.Node
---@param inputs table<string, integer[]> their shapes
---@param backend table the package `nn` or `cudnn`
---@return nn.Sequential
return function(result, inputs, backend)
   local added = {}
   local sequence ---@type function

   local function addBranches(net, node, value)
      local branches, values = nn.ConcatTable(), {}
      for i, input in ipairs(node.inputs) do
         values[i] = tablex.update(tablex.copy(value), { shared = true })
         local branch = sequence(chain(node.dominator, input), values[i])
         branches:add(#branch.modules > 0 and branch or nn.Identity())
      end
      branches.name = 'torch_branches'
      net:add(branches)
      return values
   end

   function sequence(nodes, value)
      local net = nn.Sequential()
      for _, node in ipairs(nodes) do
         if added[node] then
            refuse(node.layer, 'it feeds branches that do not meet in one layer')
         end
         added[node] = true
         local values = #node.inputs > 1 and addBranches(net, node, value) or { value }
         if node.layer then addLayer(net, node.layer, values, backend) end
         value.flat, value.channels = values[1].flat, values[1].channels
         value.shared = values[1].shared
      end
      return net
   end

   local nodes = chain(nil, result)
   local input = table.remove(nodes, 1)
   return sequence(nodes, inputValue(input.name, inputs[input.name] or {}))
end
