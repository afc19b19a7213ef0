---How many elements of its storage a tensor spans, from its first to its last.
---@param x torch.Tensor not an empty one
---@return integer
return function(x)
   local extent = 1
   for d = 1, x:dim() do
      extent = extent + (x:size(d) - 1) * x:stride(d)
   end
   return extent
end
