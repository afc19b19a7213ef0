---The pipelines with which Swin Transformers are trained and tested on ImageNet.
local kinds = require 'vision.internal.kinds'
local options = require 'torch.internal.options'

---Objects that are called with an image and return a changed one, with torchvision's names and
---defaults. They draw from the calling thread's generator, which a `torch.DataLoader` seeds.
---@class vision.transforms
local transforms = require('vision.internal.package').transforms

local MEAN, STD, MEAN_LEVELS = { 0.485, 0.456, 0.406 }, { 0.229, 0.224, 0.225 }, { 124, 116, 104 }
local BICUBIC = { interpolation = 'bicubic' }

---timm's training transform as Swin sets it: a bicubic random resized crop, a horizontal flip,
---'rand-m9-mstd0.5-inc1', ImageNet's normalisation, and noise in a box of every fourth image.
---```lua
---local x = vision.transforms.swinTrain(224)(torch.ByteTensor(3, 375, 500):random(0, 255))
---print(x:type(), x:size()) --> torch.FloatTensor {3, 224, 224}
---```
---@param size? integer 224 by default
---@return vision.transforms.Compose
function transforms.swinTrain(size)
   return transforms.Compose {
      transforms.RandomResizedCrop(size or 224, BICUBIC),
      transforms.RandomHorizontalFlip(),
      transforms.TimmRandAugment('rand-m9-mstd0.5-inc1', { fill = MEAN_LEVELS }),
      transforms.Normalize(MEAN, STD),
      transforms.RandomErasing {
         p = 0.25,
         scale = { 0.02, 1 / 3 },
         ratio = { 0.3, 1 / 0.3 },
         value = 'random',
         inplace = true,
      },
   }
end

---The test transform that goes with it: the middle of an image that is resized to 256/224 of the
---size, in ImageNet's normalisation.
---@param size? integer 224 by default
---@return vision.transforms.Compose
function transforms.swinEval(size)
   size = options.check('swinEval', 'size', kinds.side, size or 224)
   return transforms.Compose {
      transforms.Resize(math.floor(size * 256 / 224), BICUBIC),
      transforms.CenterCrop(size),
      transforms.Normalize(MEAN, STD),
   }
end
