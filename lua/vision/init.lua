---The `vision` package: models of images, with torchvision's names.
require 'nn'

vision = require 'vision.internal.package'

require 'vision.models.resnet'
require 'vision.models.swin'

return vision
