---The product of a list of sizes or of a run of them, which is the number of their elements.
---@param sizes integer[]
---@param first? integer
---@param last? integer
---@return integer
return function(sizes, first, last)
   local product = 1
   for d = first or 1, last or #sizes do
      product = product * sizes[d]
   end
   return product
end
