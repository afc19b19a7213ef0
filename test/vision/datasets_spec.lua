local lfs = require 'lfs'
local pictures = require 'test.support.pictures'
local readfile = require('pl.utils').readfile
local shell = require 'test.support.shell'
local stock = require 'test.support.pictureFiles'

local D, T = vision.datasets, vision.transforms

local made = {}

local function folder(files)
   table.insert(made, shell.folder(files))
   return made[#made]
end

local function fixture(name) return readfile(pictures.FOLDER .. name) end
local function png(x) return image.compressPNG(x):storage():string() end

teardown(function()
   for _, root in ipairs(made) do
      os.execute('rm -r ' .. root)
   end
end)

describe('ImageFolder', function()
   local JPEG = fixture('420.jpg')

   local function contents(dataset)
      local lines = {}
      for i = 1, dataset:size() do
         lines[i] = dataset:nameOf(i):sub(#dataset.root + 2) .. ' ' .. select(2, dataset:get(i))
      end
      return lines
   end

   local function single(bytes, how) return D.ImageFolder(folder { ['a/b.jpg'] = bytes }, how) end

   it('finds pictures in any letter case, language and depth, and ignores litter', function()
      local root = folder {
         ['猫/été %s.JPEG'] = JPEG,
         ['dog/b.jpg'] = JPEG,
         ['dog/A.Png'] = JPEG,
         ['dog/a.jpg/deep.jpg'] = JPEG,
         ['dog/notes.txt'] = '',
         ['dog/jpg'] = '',
         ['dog/.DS_Store'] = '',
         ['dog/._b.jpg'] = '',
         ['dog/.thumbnails/b.jpg'] = '',
         ['__MACOSX/dog/b.jpg'] = '',
         ['.ipynb_checkpoints/b.jpg'] = '',
         ['loose.jpg'] = '',
      }
      assert.are.equal('', sys.execute('mkfifo ' .. root .. '/dog/pipe.jpg'))
      local dataset = D.ImageFolder(root .. '/')
      assert.are.same({ 'dog', '猫' }, dataset.classes)
      assert.are.same({ dog = 1, ['猫'] = 2 }, dataset.classToIdx)
      local expected =
         { 'dog/A.Png 1', 'dog/b.jpg 1', 'dog/a.jpg/deep.jpg 1', '猫/été %s.JPEG 2' }
      assert.are.same(expected, contents(dataset))
      assert.close({ 1, 1, 1, 2 }, dataset.targets)
   end)

   it('follows links, but not in circles, and reports a broken one when it is read', function()
      local root, elsewhere = folder { ['a/1.jpg'] = JPEG }, folder { ['2.jpg'] = JPEG }
      for link, target in pairs {
         b = elsewhere,
         ['a/3.jpg'] = '1.jpg',
         ['a/up'] = '..',
         ['a/self'] = '.',
      } do
         assert(lfs.link(target, root .. '/' .. link, true))
      end
      assert.are.same({ 'a/1.jpg 1', 'a/3.jpg 1', 'b/2.jpg 2' }, contents(D.ImageFolder(root)))
      assert(lfs.link('gone.jpg', root .. '/a/0.jpg', true))
      local dataset = D.ImageFolder(root)
      assert.raises(function() dataset:get(1) end, 'a/0.jpg', 'No such file')
   end)

   it("decodes every kind of JPEG to Pillow's RGB", function()
      for name, checksum in pairs(pictures.cases.jpegs) do
         assert.are.equal(checksum, pictures.checksum(single(fixture(name)):get(1)), name)
      end
   end)

   it('gives RGB bytes for grey, alpha and 16 bits', function()
      local x = torch.ByteTensor(4, 3, 5):random(0, 255)
      for channels, rgb in ipairs { { 1, 1, 1 }, { 1, 1, 1 }, { 1, 2, 3 }, { 1, 2, 3 } } do
         local picture = single(png(x:narrow(1, 1, channels))):get(1)
         assert.is_true(picture:equal(x:index(1, torch.LongTensor(rgb))))
      end
      local deep = 'test/image/fixtures/rgb16.png'
      assert.is_true(single(readfile(deep)):get(1):equal(image.load(deep, 3, 'byte')))
   end)

   local function checkCrops(dataset, count)
      local whole = dataset:get(1)
      for seed = 1, count do
         dataset.transform =
            T.RandomCrop { torch.random(whole:size(2)), torch.random(whole:size(3)) }
         torch.manualSeed(seed)
         local expected, nextDraw = dataset.transform(whole), torch.random()
         torch.manualSeed(seed)
         assert.is_true(dataset:get(1):equal(expected))
         assert.are.equal(nextDraw, torch.random())
      end
   end

   it('decodes a cropped region to the pixels that the whole picture has there #kernel', function()
      local files = { png(pictures.tensors.large), JPEG .. 'trailing bytes', JPEG:sub(1, -3) }
      for name in pairs(pictures.cases.jpegs) do
         table.insert(files, fixture(name))
      end
      for _, bytes in ipairs(files) do
         checkCrops(single(bytes), 150)
      end
   end)

   it('crops the upright picture, in every orientation', function()
      for orientation = 2, 8 do
         checkCrops(single(stock.jpegWith(JPEG, stock.exif(orientation))), 30)
      end
      checkCrops(single(stock.read('turned.tif')), 30)
   end)

   it('reads and crops a JPEG that lacks pixels if it is lenient', function()
      for name in pairs(pictures.cases.jpegs) do
         local whole = fixture(name)
         local half = whole:sub(1, math.floor((whole:find('\255\218') + #whole) / 2))
         assert.raises(function() single(half):get(1) end, 'cut short')
         checkCrops(single(half, { lenient = true }), 20)
      end
   end)

   it('leaves the rows below a crop undecoded, but refuses a cut file whatever the crop', function()
      local crop = { transform = T.Compose { T.CenterCrop(2) } }
      local holed = JPEG:sub(1, -60) .. '\xff\xd9'
      assert.is_true(single(holed, crop):get(1):equal((single(JPEG, crop):get(1))))
      assert.raises(function() single(holed):get(1) end, 'a/b.jpg', 'cannot read the JPEG')
      assert.raises(function() single(JPEG:sub(1, -60), crop):get(1) end, 'a/b.jpg', 'cut short')
      assert.raises(function() single('<html>'):get(1) end, 'a/b.jpg', 'HTML')
   end)

   it("gives a program's own functions and classes tensors", function()
      local Own = torch.class('test.OwnCrop', 'vision.transforms.CenterCrop', {})
      function Own.forward(_, x) return torch.type(x) end
      for _, own in ipairs { torch.type, T.Lambda(torch.type), Own.new(2) } do
         assert.are.equal('torch.ByteTensor', (single(JPEG, { transform = own }):get(1)))
         assert.are.equal(
            'torch.ByteTensor',
            (single(JPEG, { transform = T.Compose { own } }):get(1))
         )
      end
      for _, idle in ipairs { T.Compose {}, T.CenterCrop(80), T.RandomCrop(8, { padding = 1 }) } do
         assert.are.equal('torch.ByteTensor', single(JPEG, { transform = idle }):get(1):type())
      end
   end)

   it('takes its classes, its files and its loader from the program', function()
      local dataset =
         D.ImageFolder(folder { ['b/1.txt'] = 'one', ['b/2.jpg'] = '', ['c/3'] = '' }, {
            classes = { 'c', 'a', 'b' },
            allowEmpty = true,
            isValidFile = function(path) return path:find('/b/.*txt$') end,
            loader = readfile,
            transform = string.upper,
            targetTransform = function(class) return -class end,
         })
      assert.are.same({ 1, 'ONE', -3 }, { dataset:size(), dataset:get(1) })
   end)

   it('names a folder that cannot be used, and a sample that it lacks', function()
      local root = folder { ['a/1.jpg'] = JPEG, ['b/notes.txt'] = '' }
      assert.raises(function() D.ImageFolder(root .. '/c') end, root .. '/c', 'No such file')
      assert.raises(function() D.ImageFolder(root .. '/a') end, 'has no folders')
      assert.raises(function() D.ImageFolder(root) end, root .. '/b has no JPEG')
      assert.raises(function() D.ImageFolder(root, { classes = { 'a' } }) end, '/b is not one of')
      assert.raises(function() D.ImageFolder(root, { classes = { 'a', 'b', 'a' } }) end, 'twice')
      assert.raises(function() D.ImageFolder(root, { transform = 3 }) end, 'transform must be')
      for _, index in ipairs { 0, 2, 1.5, 'x' } do
         assert.raises(function() single(JPEG):get(index) end, 'there is no sample')
      end
   end)

   it('reads every format, in any letter case and in several workers at once', function()
      local files = {}
      for _, name in ipairs { 'lossy.webp', 'turned.webp', 'jpeg.tif', 'rgb.bmp', 'moving.gif' } do
         files['a/' .. name], files['b/' .. name:upper()] = stock.read(name), stock.read(name)
      end
      files['b/deep.Tiff'] = stock.read('grey16.tif')
      local dataset = D.ImageFolder(folder(files))
      assert.are.equal(11, dataset:size())
      local i = 0
      for x in torch.DataLoader(dataset, { batchSize = 1, numWorkers = 3 }):iter() do
         i = i + 1
         assert.close(image.load(dataset:nameOf(i), 3, 'byte'), x[1], 0)
      end
      assert.are.equal(11, i)
   end)

   it('refuses to leave out pictures that it cannot read, unless the program chooses', function()
      local root = folder { ['a/1.jpg'] = JPEG, ['a/2.HEIC'] = '', ['a/3.avif'] = '' }
      assert.raises(function() D.ImageFolder(root) end, 'a/2.HEIC', '2 such files', 'isValidFile')
      assert.are.equal(3, D.ImageFolder(root, { loader = readfile }):size())
      local function isJpeg(path) return path:find('jpg$') end
      assert.are.equal(1, D.ImageFolder(root, { isValidFile = isJpeg }):size())
   end)

   it('turns photographs upright, unless asked for the stored pixels', function()
      local stored, photo = single(JPEG):get(1), stock.jpegWith(JPEG, stock.exif(6))
      assert.close(image.hflip(stored:transpose(2, 3)), (single(photo):get(1)), 0)
      assert.close(stored, (single(photo, { applyExifOrientation = false }):get(1)), 0)
   end)

   it('gives the same batches with any number of workers', function()
      local files = {}
      for name in pairs(pictures.cases.jpegs) do
         files[name .. '/' .. name] = fixture(name)
      end
      local dataset = D.ImageFolder(folder(files), { transform = T.swinTrain(16) })
      local function epoch(workers)
         local batches, how = {}, { batchSize = 4, shuffle = true, seed = 5, numWorkers = workers }
         for images, labels in
            torch.DataLoader(D.Subset(dataset, { 6, 5, 4, 3, 2, 1, 1 }), how):iter()
         do
            table.insert(batches, { images, labels })
         end
         return batches
      end
      assert.close({ 3, 3, 16, 16 }, epoch(0)[2][1]:size())
      assert.close(epoch(0), epoch(2), 0)
   end)

   it('holds no more memory after ten epochs than after one', function()
      local TH, stats = require 'torch.internal.TH', require('ffi').new('THMemoryStats')
      local photo = single(JPEG, { transform = T.swinTrain(32) })
      local loader = torch.DataLoader(D.Subset(photo, torch.ones(50)), { batchSize = 8 })
      local function liveAfter(epochs)
         for _ = 1, epochs do
            for _ in loader:iter() do
            end
         end
         collectgarbage()
         collectgarbage()
         TH.C.TH_memoryStats(TH.C.TH_CPU, stats)
         return tonumber(stats.liveBytes)
      end
      assert.is_true(liveAfter(1) >= liveAfter(9))
   end)
end)

-- test/examples has the damaged IDX files.
describe('the standard data sets', function()
   local IMAGES = '\0\0\8\3\0\0\0\2\0\0\0\28\0\0\0\28' .. ('\1'):rep(784) .. ('\255'):rep(784)
   local LABELS = '\0\0\8\1\0\0\0\2\0\9'

   it("read MNIST's files, also where torchvision keeps them", function()
      local train = D.MNIST(
         folder { ['train-images.idx3-ubyte'] = IMAGES, ['train-labels.idx1-ubyte'] = LABELS }
      )
      local picture, class = train:get(1)
      assert.are.same({ 2, 784, '0' }, { train:size(), picture:sum(), train.classes[class] })
      picture:zero()
      assert.are.equal(784, train:get(1):sum())

      local raw = 'FashionMNIST/raw/t10k-'
      local root =
         folder { [raw .. 'images-idx3-ubyte'] = IMAGES, [raw .. 'labels-idx1-ubyte'] = LABELS }
      local test = D.FashionMNIST(root, { train = false, transform = T.ToTensor() })
      picture, class = test:get(2)
      assert.close(torch.ones(1, 28, 28):float(), picture, 0)
      assert.are.equal('Ankle boot', test.classes[class])
      assert.raises(function() D.FashionMNIST(root) end, 'train-images-idx3-ubyte', root)
   end)

   it("read CIFAR-10's", function()
      local function record(label)
         return string.char(label) .. ('r'):rep(1024) .. ('g'):rep(1024) .. ('b'):rep(1024)
      end
      local files = { ['test_batch.bin'] = record(9) }
      for i = 1, 5 do
         files[('cifar-10-batches-bin/data_batch_%d.bin'):format(i)] = record(i) .. record(0)
      end
      local root = folder(files)
      assert.close({ 2, 1, 3, 1, 4, 1, 5, 1, 6, 1 }, D.CIFAR10(root).targets)
      local test = D.CIFAR10(root, { train = false })
      local picture, class = test:get(1)
      assert.close({ 3, 32, 32 }, picture:size())
      assert.close({ ('rgb'):byte(1, 3) }, picture[{ {}, 32, 32 }])
      assert.are.equal('truck', test.classes[class])
      for problem, bytes in pairs { records = record(1) .. 'x', ['label 10'] = record(10) } do
         root = folder { ['test_batch.bin'] = bytes }
         assert.raises(function() D.CIFAR10(root, { train = false }) end, 'test_batch.bin', problem)
      end
   end)
end)

describe('TensorDataset', function()
   it('gives batches that have the types of its tensors', function()
      local inputs, targets = torch.randn(3, 2), torch.FloatTensor { 1, 2, 3 }
      local x, y = torch.DataLoader(D.TensorDataset(inputs, targets), { batchSize = 3 }):iter()()
      assert.is_true(x:equal(inputs) and y:equal(targets))
      assert.raises(function() D.TensorDataset(inputs, torch.ones(4)) end, '4 rows')
      assert.raises(D.TensorDataset, 'expected a tensor')
   end)
end)

describe('randomSplit', function()
   local all = D.TensorDataset(torch.range(1, 11))

   it('deals each sample out once, by counts or by shares', function()
      local cases = { [{ 4, 0, 7 }] = { 4, 0, 7 }, [{ 0.3, 0.3, 0.4 }] = { 4, 3, 4 } }
      for lengths, sizes in pairs(cases) do
         local values = {}
         for i, part in ipairs { D.randomSplit(all, lengths) } do
            assert.are.equal(sizes[i], part:size())
            for j = 1, part:size() do
               table.insert(values, part:get(j):item())
            end
         end
         assert.is_false(torch.Tensor(values):equal(all.tensors[1]))
         assert.close(all.tensors[1], (torch.Tensor(values):sort()))
      end
   end)

   it('draws from a generator of its own if given one', function()
      local function split()
         local generator = torch.Generator()
         torch.manualSeed(generator, 3)
         return D.randomSplit(all, { 5, 6 }, { generator = generator }).indices
      end
      assert.close(split(), split())
   end)

   it('refuses lengths and indices that do not fit', function()
      assert.raises(function() D.randomSplit(all, { 5, 5 }) end, 'add up to 10')
      assert.raises(function() D.randomSplit(all, { 5.5, 5.5 }) end, 'whole counts')
      assert.raises(function() D.randomSplit({}, { 1 }) end, 'size and get')
      for _, indices in ipairs { { 0 }, { 12 }, { 1.5 }, torch.ones(2, 2) } do
         assert.raises(function() D.Subset(all, indices) end, 'from 1 to 11')
      end
   end)
end)
