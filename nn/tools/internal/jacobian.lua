---The steps of `nn.Jacobian` that `nn.SparseJacobian` needs too. A Jacobian has a row for each
---element of an input or a parameter, and a column for each element of the output.
local jacobian = {}

---Fills x with numbers from `low` to `high`, which are -2 and 2 by default.
---@param x torch.Tensor
---@param low? number
---@param high? number
---@return torch.Tensor x
function jacobian.randomise(x, low, high)
   low, high = low or -2, high or 2
   return x:copy(torch.rand(x:nElement()):mul(high - low):add(low))
end

---The largest difference between the elements of two tensors.
---@param a torch.Tensor
---@param b torch.Tensor
---@return number
function jacobian.distance(a, b)
   if a:nElement() == 0 and b:nElement() == 0 then return 0 end
   return (a - b):abs():max()
end

---The i-th element of x in row-major order, as a vector that views it.
local function elementOf(x, i)
   local offset, rest = x:storageOffset(), i - 1
   for d = x:dim(), 1, -1 do
      offset, rest = offset + rest % x:size(d) * x:stride(d), math.floor(rest / x:size(d))
   end
   return x.new(x:storage(), offset, 1)
end

---The Jacobian for `variable`, which is part of the input or of the module, by central differences.
---@param module nn.Module
---@param input any
---@param variable torch.Tensor
---@param step? number 1e-6 by default
---@return torch.Tensor
function jacobian.byDifferences(module, input, variable, step)
   step = step or 1e-6
   local result = torch.Tensor(variable:nElement(), module:forward(input):nElement())
   local below = torch.Tensor(result:size(2))
   for i = 1, variable:nElement() do
      local element = elementOf(variable, i)
      local value = element[1]
      element[1] = value - step
      below:copy(module:forward(input))
      element[1] = value + step
      result[i]:copy(module:forward(input)):csub(below):div(2 * step)
      element[1] = value
   end
   return result
end

---The matrix whose columns are what `respond` gives for each gradOutput that has a single 1.
---@param module nn.Module
---@param input any
---@param rows integer
---@param respond fun(gradOutput: torch.Tensor): torch.Tensor
---@return torch.Tensor
function jacobian.byColumns(module, input, rows, respond)
   module:forward(input)
   local gradOutput = module.output.new():resizeAs(module.output)
   local flat = gradOutput:view(-1)
   local result = torch.zeros(rows, flat:size(1))
   for i = 1, flat:size(1) do
      flat:zero()[i] = 1
      result:select(2, i):copy(respond(gradOutput))
   end
   return result
end

---Both halves of a backward pass, starting from gradients of zero.
---@param module nn.Module
---@param input any
---@param gradOutput any
---@return any gradInput
function jacobian.backward(module, input, gradOutput)
   module:zeroGradParameters()
   local gradInput = module:updateGradInput(input, gradOutput)
   module:accGradParameters(input, gradOutput)
   return gradInput
end

return jacobian
