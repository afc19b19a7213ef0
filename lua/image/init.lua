---The `image` package: images as tensors of channels x height x width, or height x width. White
---is 255 in a ByteTensor, and 1 in the others.
require 'torch'
require 'dok' -- programs count on `image` for the globals `dok`, `xlua` and `sys`

image = require 'image.internal.package'

require 'image.files'
require 'image.geometry'
require 'image.warp'
require 'image.color'
require 'image.filters'
require 'image.draw'
require 'image.display'
require 'image.samples'

return image
