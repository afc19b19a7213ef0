---Enlarges a picture, after learning to undo the shrinking of that picture or of others:
---th examples/super-resolution.lua PICTURE
require 'image'
require 'nn'
require 'optim'
require 'xlua'

local cmd = torch.CmdLine()
cmd:argument('picture', 'the picture to enlarge')
cmd:option('--train', '', 'a picture or a folder of them to learn from; by default the picture')
cmd:option('--factor', 2, 'how many times as wide and as high')
cmd:option('--steps', 1000, 'training steps')
cmd:option('--out', 'enlarged.png', 'the file to write')
cmd:option('--logs', 'runs/super-resolution', 'folder for the log that TensorBoard shows')
local options = cmd:parse(arg)
local factor = options.factor

local F = nn.functional
local BATCH, PATCH = 16, 16

torch.setdefaulttensortype('torch.FloatTensor')
torch.manualSeed(1)

-- The model works at the small size, where that is cheap. It gives each pixel factor x factor
-- corrections to bicubic enlargement, and a pixel shuffle lays those out side by side.

local net = nn.Sequential()
   :add(nn.SpatialConvolution(3, 32, 5, 5, 1, 1, 2, 2))
   :add(nn.ReLU())
   :add(nn.SpatialConvolution(32, 32, 3, 3, 1, 1, 1, 1))
   :add(nn.ReLU())
   :add(nn.SpatialConvolution(32, 3 * factor ^ 2, 3, 3, 1, 1, 1, 1))
   :add(nn.PixelShuffle(factor))
net:get(5):reset(1e-4)

local function bicubic(small)
   return F.interpolate(small, { scaleFactor = factor, mode = 'bicubic' })
end
local function enlarge(small) return bicubic(small) + net:forward(small - 0.5) end

-- Training, on random patches

local source, side = options.train ~= '' and options.train or options.picture, PATCH * factor
local files = paths.dirp(source) and require('pl.dir').getfiles(source) or { source }
local ENDINGS =
   require('pl.Set') { 'jpg', 'jpeg', 'png', 'ppm', 'webp', 'tif', 'tiff', 'bmp', 'gif' }
local pictures = {}
table.sort(files)
for _, file in ipairs(files) do
   if file == source or ENDINGS[paths.extname(file:lower())] then
      local picture = image.load(file, 3, 'byte')
      if math.min(picture:size(2), picture:size(3)) >= side then table.insert(pictures, picture) end
   end
end
assert(#pictures > 0, ('%s: no picture of at least %dx%d pixels'):format(source, side, side))

local function patches()
   local batch = torch.Tensor(BATCH, 3, side, side)
   for i = 1, BATCH do
      local picture = pictures[torch.random(#pictures)]
      local top, left =
         torch.random(picture:size(2) - side + 1), torch.random(picture:size(3) - side + 1)
      batch[i]:copy(picture:narrow(2, top, side):narrow(3, left, side))
   end
   return batch:div(255)
end

local log = paths.dofile('training.lua').log(options.logs)
local optimizer = optim.Adam(net:requireGrad(), { lr = 0.001 })
for step = 1, options.steps do
   local large = patches()
   local small = F.avgPool2d(large, factor)
   local loss = F.mseLoss(enlarge(small), large)
   optimizer:zeroGrad()
   loss:backward()
   optimizer:step()
   local gain = 10 * math.log10(F.mseLoss(bicubic(small), large):item() / loss:item())
   log:addScalar('training/loss', loss, step)
   log:addScalar('training/gain in dB', gain, step)
   xlua.progress(step, options.steps, ('%+.2f dB over bicubic'):format(gain))
end

local picture = image.load(options.picture, 3)
image.save(options.out, torch.noGrad(enlarge, nn.utils.addSingletonDimension(picture))[1])
print('wrote ' .. options.out)
