---An epoch of Swin's training pipeline, in which every JPEG is read and decoded afresh.
require 'image'
require 'vision'

local SOURCES, FOLDER = '/usr/share/backgrounds/mate/nature', 'build/bench-photos'
local WIDTH, HEIGHT, QUALITY, CROPS = 500, 375, 90, 64

local cases = {}

---Makes a class of crops from each of Debian's mate-backgrounds photographs. PyTorch's side, which
---is prepared second, reads the same folder.
local function makePhotos()
   assert(paths.dirp(SOURCES), "needs Debian's mate-backgrounds")
   local unfinished = FOLDER .. '.partial'
   for name in paths.files(SOURCES, '%.jpg$') do
      local source, class = image.load(SOURCES .. '/' .. name, 3, 'byte'), unfinished .. '/' .. name
      assert(paths.mkdir(class))
      for i = 1, CROPS do
         local left = torch.random(0, source:size(3) - WIDTH)
         local top = torch.random(0, source:size(2) - HEIGHT)
         local jpeg =
            image.compressJPG(image.crop(source, left, top, left + WIDTH, top + HEIGHT), QUALITY)
         assert(
            require('pl.utils').writefile(
               ('%s/%d.jpg'):format(class, i),
               jpeg:storage():string(),
               true
            )
         )
      end
   end
   assert(os.rename(unfinished, FOLDER))
end

function cases.swin(workers)
   if not paths.dirp(FOLDER) then makePhotos() end
   local photos =
      vision.datasets.ImageFolder(FOLDER, { transform = vision.transforms.swinTrain(224) })
   local loader = torch.DataLoader(photos, { batchSize = 32, shuffle = true, numWorkers = workers })
   return function()
      local count = 0
      for images in loader:iter() do
         count = count + images:size(1)
      end
      assert(count == photos:size())
   end
end

return cases
