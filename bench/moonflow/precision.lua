---The same work in float and in 16 bits. A case is named for its work and its type: linear_half.
local resnet = require 'bench.moonflow.resnet'
local transformer = require 'bench.moonflow.transformer'

local cases = {}

local function draw(name, ...)
   local x = torch.Tensor(...):uniform(-1, 1)
   return x[name](x)
end

for _, name in ipairs { 'float', 'bfloat16', 'half' } do
   cases['mm_' .. name] = function(rows, depth, columns)
      local x, y = draw(name, rows, depth), draw(name, depth, columns)
      return function() return torch.mm(x, y) end
   end

   cases['linear_' .. name] = function(rows, depth, columns)
      local x, weight = draw(name, rows, depth), draw(name, columns, depth)
      return function() return nn.functional.linear(x, weight) end
   end
end

cases.transformer_float, cases.resnet18_float = transformer.step, resnet.resnet18

for _, name in ipairs { 'bfloat16', 'half' } do
   cases['transformer_' .. name] = function(layers, width, heads, tokens, batch)
      return transformer.step(layers, width, heads, tokens, batch, name)
   end

   cases['resnet18_' .. name] = function(batch) return resnet.resnet18(batch, name) end
end

return cases
