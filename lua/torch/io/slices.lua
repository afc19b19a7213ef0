local option = require 'torch.internal.options'

---Checks the arguments of an entry's `read`, which ask for the whole tensor or for some slices.
---@param stream torch.internal.Stream
---@param entry { name: string, shape: integer[] }
---@param first any
---@param count any
---@return integer[] shape that of what is asked for
---@return integer? skipped how many slices come before it, unless it is the whole tensor
return function(stream, entry, first, count)
   local shape = { unpack(entry.shape) }
   if not (first or count) then return shape end
   first = option.read('read', 'the first slice', option.period, first)
   shape[1] = option.read('read', 'the number of slices', option.period, count)
   if first + count - 1 > (entry.shape[1] or 0) then
      stream:refuse('tensor %q has no %d slices from number %d', entry.name, count, first)
   end
   return shape, first - 1
end
