local classes = require 'torch.internal.classes'

---What stands for a tensor of a kind that we lack, and raises an error when it is used.
---@param stream torch.internal.Stream
---@param problem string
---@param parts? table what is needed to write it again
---@return table
return function(stream, problem, parts)
   parts = parts or {}
   parts.complaint = ('%s: %s'):format(stream.name, problem)
   return classes.instantiate(parts, classes.byName['torch.UnsupportedTensor'])
end
