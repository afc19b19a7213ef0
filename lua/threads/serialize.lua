---The serialization under which tensors and storages are copied.
require 'torch'

return {
   save = function(value) return torch.serializeToStorage(value) end,
   load = function(bytes) return torch.deserializeFromStorage(bytes) end,
}
