local image = require 'image'

---The bytes of a picture's PNG file.
---@param x torch.Tensor
---@return string
return function(x)
   local png = image.compressPNG(x)
   return png:storage():string():sub(1, png:nElement())
end
