local TH = require 'torch.internal.TH'

---Raises an error that names a layer.
---@param layer loadcaffe.Layer
---@param message string a format
---@param ... any
return function(layer, message, ...)
   TH.raise("loadcaffe: layer '%s' (%s): %s", layer.name, layer.type, message:format(...))
end
