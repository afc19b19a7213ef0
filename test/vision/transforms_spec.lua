local pictures = require 'test.support.pictures'

local T, tensors = vision.transforms, pictures.tensors
local F = T.functional

-- The checksums of all that a transform makes of a picture, sorted.
local function outcomes(transform, x, draws)
   local seen, list = {}, {}
   for _ = 1, draws do
      local checksum = pictures.checksum(transform(x))
      if not seen[checksum] then table.insert(list, checksum) end
      seen[checksum] = true
   end
   table.sort(list)
   return list
end

local function checksums(results)
   local list = require('pl.tablex').imap(pictures.checksum, results)
   table.sort(list)
   return list
end

-- Draws a number 2000 times.
local function sample(measure)
   return torch.Tensor(2000):apply(function() return (measure()) end)
end

local function assertNear(expected, actual, margin)
   assert.is_true(
      math.abs(actual - expected) <= margin,
      ('%g is not near %g'):format(actual, expected)
   )
end

local function shareChanged(transform, x)
   return sample(function() return transform(x):equal(x) and 0 or 1 end):mean()
end

describe('RandAugment', function()
   it("has exactly timm's operations, strengths and signs", function()
      local how = { interpolation = 'nearest', fill = { 124, 116, 104 } }
      for recipe, expected in pairs(pictures.cases.timm) do
         assert.are.same(expected, outcomes(T.TimmRandAugment(recipe, how), tensors.large, 400))
      end
   end)

   it("has exactly torchvision's", function()
      for magnitude, expected in pairs(pictures.cases.torchvision) do
         local transform =
            T.RandAugment { numOps = 1, magnitude = tonumber(magnitude), numMagnitudeBins = 30 }
         assert.are.same(expected, outcomes(transform, tensors.large, 400))
      end
   end)

   it("skips each of timm's operations by chance, and varies their magnitude", function()
      assertNear(0.75, shareChanged(T.TimmRandAugment('rand-m9-inc1'), tensors.large), 0.04)
      assert.is_true(
         #outcomes(T.TimmRandAugment('rand-n1-p1-m9-mstd0.5'), tensors.small, 200) > 100
      )
   end)
end)

describe("Swin's transforms", function()
   it("have timm's settings for training", function()
      local steps = T.swinTrain(224).transforms
      assert.are.equal(#pictures.cases.swinTrain, #steps)
      for i, settings in ipairs(pictures.cases.swinTrain) do
         for key, value in pairs(settings) do
            if type(value) == 'table' then
               assert.close(value, steps[i][key], 1e-7)
            else
               assert.are.equal(value, steps[i][key], key)
            end
         end
      end
   end)

   it(
      "give timm's result for testing",
      function() assert.close(tensors.swinEval, T.swinEval(14)(tensors.large), 1e-6) end
   )

   it('repeat for a seed, also after being saved, and leave their input alone', function()
      local function run(transform, seed)
         torch.manualSeed(seed)
         return transform(tensors.large)
      end
      local before, transform = tensors.large:clone(), T.swinTrain(16)
      local copy = torch.deserialize(torch.serialize(transform))
      for seed = 1, 40 do
         assert.is_true(run(transform, seed):equal(run(copy, seed)))
         assert.is_false(run(transform, seed):equal(run(transform, seed + 1)))
      end
      assert.is_true(before:equal(tensors.large))
   end)
end)

describe('the random transforms', function()
   local x = tensors.small

   it('flip, turn grey and apply with their chance', function()
      for _, transform in ipairs {
         T.RandomHorizontalFlip { p = 0.3 },
         T.RandomVerticalFlip { p = 0.3 },
         T.RandomGrayscale { p = 0.3 },
         T.RandomErasing { p = 0.3 },
         T.RandomApply({ F.invert }, { p = 0.3 }),
         T.RandomChoice({ T.Lambda(F.invert), T.Compose {} }, { p = { 3, 7 } }),
      } do
         assertNear(0.3, shareChanged(transform, x), 0.04)
      end
      assert.are.same(checksums { x, F.hflip(x) }, outcomes(T.RandomHorizontalFlip(), x, 20))
      assert.are.same(checksums { x, F.vflip(x) }, outcomes(T.RandomVerticalFlip(), x, 20))
   end)

   it('crop at every place, and pad first if asked', function()
      local function crops(y, height, width)
         local all = {}
         for top = 1, y:size(2) - height + 1 do
            for left = 1, y:size(3) - width + 1 do
               table.insert(all, F.crop(y, top, left, height, width))
            end
         end
         return checksums(all)
      end
      assert.are.same(crops(x, 16, 19), outcomes(T.RandomCrop { 16, 19 }, x, 100))
      local padded = T.RandomCrop({ 17, 21 }, { padding = 1, paddingMode = 'edge' })
      assert.are.same(
         crops(T.Pad(1, { paddingMode = 'edge' })(x), 17, 21),
         outcomes(padded, x, 100)
      )
      local grown = T.RandomCrop({ 18, 21 }, { padIfNeeded = true })
      assert.are.same(crops(F.pad(x, { 0, 1 }), 18, 21), outcomes(grown, x, 20))
      assert.raises(function() T.RandomCrop(18)(x) end, '18x18 out of 17x21')
   end)

   it("draw regions with torchvision's distribution", function()
      local crop = T.RandomResizedCrop(224)
      local regions = torch.Tensor(4000, 4)
      for i = 1, regions:size(1) do
         regions[i] = torch.Tensor { crop:getParams(375, 500) }
      end
      -- The means of 50,000 of torchvision's draws, with positions from 1.
      for i, mean in ipairs { 53.8, 110.0, 269.5, 281.3 } do
         assertNear(mean, regions:select(2, i):mean(), 4)
      end
      local corners = regions:narrow(2, 1, 2)
      assert.close({ { 1, 1 } }, (corners:min(1)))
      assert.close({ { 376, 501 } }, ((corners + regions:narrow(2, 3, 2)):max(1)))
      assert.are.same({ 1, 494, 10, 13 }, { crop:getParams(10, 1000) })
      assert.are.same({ 494, 1, 13, 10 }, { crop:getParams(1000, 10) })
      assert.close({ 3, 224, 224 }, crop(torch.ByteTensor(3, 1, 1):zero()):size())
   end)

   it('give the functional forms when their ranges are single points', function()
      local how = { interpolation = 'bilinear', fill = 7, center = { 3, 4 } }
      assert.close(F.rotate(x, 20, how), T.RandomRotation({ 20, 20 }, how)(x), 0)
      local affine = T.RandomAffine({ 20, 20 }, { scale = { 2, 2 }, shear = { 5, 5 } })
      assert.close(F.affine(x, 20, { 0, 0 }, 2, 5), affine(x), 0)
      assert.close(F.rgbToGrayscale(x), T.Grayscale()(x), 0)
      local moves = { F.crop(x, 1, 0, 17, 21), x, F.crop(x, 1, 2, 17, 21) }
      assert.are.same(
         checksums(moves),
         outcomes(T.RandomAffine(0, { translate = { 0.06, 0 } }), x, 50)
      )
   end)

   it('jitter colours within their ranges, in any order', function()
      local grey, jitter = torch.ByteTensor(3, 1, 1):fill(100), T.ColorJitter { brightness = 0.4 }
      local levels = sample(function() return jitter(grey):max() end)
      assert.are.same({ 60, 139 }, { levels:min(), levels:max() })
      for key, adjust in pairs { contrast = F.adjustContrast, saturation = F.adjustSaturation } do
         assert.close(adjust(x, 0.3), T.ColorJitter { [key] = { 0.3, 0.3 } }(x), 0)
      end
      local orders =
         { F.adjustHue(F.adjustBrightness(x, 2), 0.1), F.adjustBrightness(F.adjustHue(x, 0.1), 2) }
      local both = T.ColorJitter { brightness = { 2, 2 }, hue = { 0.1, 0.1 } }
      assert.are.same(checksums(orders), outcomes(both, x, 20))
   end)

   it('erase one box, with a colour or with noise', function()
      local blank = torch.FloatTensor(3, 60, 80):zero()
      local box = { p = 1, scale = { 0.25, 0.25 }, ratio = { 3 / 4, 3 / 4 }, value = { 1, 2, 3 } }
      local erased = T.RandomErasing(box)(blank)
      assert.close({ 1200, 2400, 3600 }, erased:view(3, -1):sum(2):view(3))
      assert.are.same({ 30, 40 }, { erased[1]:max(2):sum(), erased[1]:max(1):sum() })
      assert.are.equal(0, blank:max())
      box.value, box.inplace = 'random', true
      T.RandomErasing(box)(blank)
      local noise = blank[blank:ne(0)]
      assert.are.equal(3600, noise:size(1))
      assertNear(0, noise:mean(), 0.06)
      assertNear(1, noise:std(), 0.05)
   end)
end)

describe('MixUp and CutMix', function()
   local images, labels = tensors.batch, torch.LongTensor { 4, 1, 2 }

   it("agree with torchvision's for the same draws", function()
      local draw = require 'vision.internal.draw'
      local beta, random = draw.beta, torch.random
      finally(function()
         draw.beta, torch.random = beta, random
      end)
      -- For CutMix this share is a box of 4x4, here about the pixel (1, 3), counting from 0.
      draw.beta = function() return 0.3 end
      torch.random = function(_, last) return last == 4 and 1 or 3 end
      for _, name in ipairs { 'MixUp', 'CutMix' } do
         local mixed, targets = T[name] { numClasses = 4 }(images, labels)
         assert.close(tensors[name], mixed, 1e-6)
         assert.close(tensors[name .. ' labels'], targets, 1e-6)
      end
   end)

   it('mix labels as they mix pictures, also inside containers', function()
      local mix = T.Compose {
         T.Normalize(0, 1),
         T.RandomChoice { T.MixUp { numClasses = 3 }, T.CutMix { numClasses = 3 } },
         function(x) return x end,
         T.MixUp(),
      }
      local flags = torch.eye(3):view(3, 3, 1, 1):expand(3, 3, 5, 8)
      for _ = 1, 30 do
         local mixed, targets = mix(flags, torch.LongTensor { 1, 2, 3 })
         assert.close(mixed:mean(4):mean(3):view(3, 3), targets)
      end
   end)

   it('draw their shares from the beta distribution', function()
      for _, alpha in ipairs { 1e-3, 0.2, 1, 8 } do
         local shares = sample(function() return require('vision.internal.draw').beta(alpha) end)
         assertNear(0.5, shares:mean(), 0.04)
         assertNear(1, shares:var() * (8 * alpha + 4), 0.1)
      end
   end)
end)

describe('a transform', function()
   it('prints its settings and its parts', function()
      local transform = T.Compose { T.RandomApply { T.CenterCrop { 2, 3 } }, T.ToTensor() }
      local text = 'Compose()\n  RandomApply(p = 0.5)\n    CenterCrop(size = {2, 3})\n  ToTensor()'
      assert.are.equal(text, tostring(transform))
   end)

   it('names what is wrong with its arguments', function()
      local batch, labels = tensors.batch, torch.LongTensor { 1, 2, 5 }
      for _, case in ipairs {
         { function() T.Compose(T.ToTensor()) end, 'Compose: expected a list' },
         { function() T.Compose { T.ToTensor } end, 'Compose: item 1' },
         { function() T.Compose { F.hflip, nil, F.vflip } end, 'Compose: item 2' },
         { function() T.RandomChoice {} end, 'nothing to choose' },
         { function() T.Resize() end, 'Resize: size must be' },
         {
            function() T.RandomResizedCrop(8, { scale = { 1, 0.5 } }) end,
            'scale must be {low, high}',
         },
         { function() T.RandomHorizontalFlip(0.5) end, 'table of options' },
         { function() T.RandAugment { magnitude = 31 } end, 'from 0 to 30' },
         { function() T.TimmRandAugment('rand-m9-w0') end, '"w0"' },
         { function() T.TimmRandAugment('augmix') end, 'a recipe such as' },
         { function() T.RandomErasing { value = 'random' }(tensors.small) end, 'for bytes' },
         { function() T.MixUp()(batch, labels) end, 'needs numClasses' },
         { function() T.MixUp { numClasses = 4 }(batch, labels) end, 'from 1 to 5, of 4' },
         { function() T.MixUp { numClasses = 5 }(batch, labels:double() / 2 + 1) end, 'whole' },
         { function() T.CutMix()(batch) end, 'for each picture' },
         { function() T.CutMix()(batch:byte(), labels) end, 'expected floats' },
      } do
         assert.raises(case[1], case[2])
      end
   end)
end)
