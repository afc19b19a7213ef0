---Methods that Torch7's passes called. Nothing here does, but subclasses that write passes do.

---@class nn.Linear
local Linear = nn.Linear

---@class nn.LookupTable
local LookupTable = nn.LookupTable

---For a subclass's own passes: sets the field `addBuffer` to a 1 for each row of a batch.
---@param input torch.Tensor
function Linear:updateAddBuffer(input) self.addBuffer = input.new(input:size(1)):fill(1) end

---For a subclass's own passes: makes the scratch tensors that Torch7's used, if they are missing.
function LookupTable:backCompatibility()
   self._count, self._input = self._count or torch.IntTensor(), self._input or torch.LongTensor()
end

---For a subclass's own passes: the indices as a contiguous LongTensor. If that is a copy, it is
---kept in `_input`, and `copiedInput` is true.
---@param input torch.Tensor
---@return torch.Tensor
function LookupTable:makeInputContiguous(input)
   local indices = input:long():contiguous()
   self.copiedInput = not rawequal(indices, input)
   if self.copiedInput then self._input = indices end
   return indices
end
