---Torch7's way of drawing parameters, which seeded programs depend on.
local initial = {}

---Draws the weight, then the bias if there is one, uniformly: with this standard deviation, or by
---default within 1 / sqrt(fanIn) of zero.
---@param module nn.Module
---@param fanIn number
---@param deviation? number
function initial.uniform(module, fanIn, deviation)
   local bound = deviation and deviation * math.sqrt(3) or 1 / math.sqrt(fanIn)
   module.weight:detach():uniform(-bound, bound)
   if module.bias then module.bias:detach():uniform(-bound, bound) end
end

return initial
