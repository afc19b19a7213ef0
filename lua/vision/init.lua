---The `vision` package: data sets, transforms and models of images, with torchvision's names.
require 'nn'

vision = require 'vision.internal.package'

require('nn.protocol.builtIn')(function()
   require 'vision.models.resnet'
   require 'vision.models.swin'
end)

require 'vision.transforms.functional.geometry'
require 'vision.transforms.functional.color'
require 'vision.transforms.Transform'
require 'vision.transforms.geometry'
require 'vision.transforms.color'
require 'vision.transforms.RandAugment'
require 'vision.transforms.mixing'
require 'vision.transforms.swin'

require 'vision.datasets.ImageFolder'
require 'vision.datasets.standard'
require 'vision.datasets.subsets'

return vision
