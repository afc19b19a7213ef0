---The operators that a loaded model may have, by name.
local all = require('nn.onnx.operators.define').all

local FAMILIES = [[
   attention constructors control detection indexing losses normalization pointwise products
   quantized recurrent reductions resize shapes signals windows
]]
for family in FAMILIES:gmatch('%S+') do
   require('nn.onnx.operators.' .. family)
end

local operators = { named = all }

---@param node nn.onnx.Node
---@param i integer
---@return nn.onnx.Input
function operators.inputOf(node, i)
   local inputs = all[node.op].inputs
   return inputs[math.min(i, #inputs)]
end

---A node, for an error.
---@param op string
---@param name string
---@return string
function operators.describe(op, name) return name == '' and op or ('%s %q'):format(op, name) end

return operators
