---The small data sets that are held in memory whole.
local TH = require 'torch.internal.TH'
local datasets = require 'vision.internal.datasets'
local lfs = require 'lfs'
local options = require 'torch.internal.options'
local steps = require 'vision.internal.steps'
local unpacked = require 'vision.internal.unpacked'

local function check(condition, path, problem, ...)
   if not condition then TH.raise('%s: %s', path, problem:format(...)) end
end

---Finds a file, which may be in the root or in `folder` below that, and gzipped.
---@param dataset vision.datasets.InMemory
---@param folder string
---@param ... string the names that it goes by
---@return string path
local function find(dataset, folder, ...)
   for _, name in ipairs { ... } do
      for _, form in ipairs { '%s', '%s.gz', folder .. '/%s', folder .. '/%s.gz' } do
         local path = dataset.root .. '/' .. form:format(name)
         if lfs.attributes(path, 'mode') == 'file' then return path end
      end
   end
   local text = '%s: no such file as %s, with or without .gz, in %s or in its folder %s'
   local name = datasets.classOf(dataset)
   return TH.raise(text, name, ..., dataset.root, folder) --[[@as any]]
end

local function tensorOf(bytes) return torch.ByteTensor(torch.ByteStorage():string(bytes)) end

local function classesOf(labels, path)
   check(labels:max() <= 9, path, 'has the label %d, and the last class is 9', labels:max())
   return labels:long():add(1)
end

---@class vision.InMemoryOptions: vision.DatasetOptions
---@field train? boolean the training set, which is the default, or else the test set

---What `MNIST`, `FashionMNIST` and `CIFAR10` share. None of them downloads its files.
---@class vision.datasets.InMemory: torch.Dataset, vision.InMemoryOptions
---@field root string
---@field data torch.Tensor all the images, as bytes of samples x channels x height x width
---@field targets torch.Tensor the class of each, in a LongTensor
---@field classes string[] their names
local InMemory = require 'vision.internal.class'('vision.datasets.InMemory')

local function configure(dataset, root, given, classes)
   datasets.configure(dataset, root, { train = { options.flag, true } }, given)
   dataset.classes = {}
   for name in classes:gmatch('[^,]+') do
      table.insert(dataset.classes, name)
   end
end

---The number of samples.
---@return integer
function InMemory:size() return self.targets:nElement() end

function InMemory:__len__() return self:size() end

---A sample. Its image is a copy, so a transform may change it in place.
---@param index integer
---@return any picture
---@return any class
function InMemory:get(index)
   local picture = self.data[datasets.checkIndex(self, index)]:clone()
   return steps.sample(self, picture, self.targets[index])
end

-- MNIST's format

---An IDX file of bytes in `dims` dimensions.
---@return torch.Tensor
---@return string path
local function readIdx(dataset, folder, subject, dims)
   local name = ('%s-%s%%sidx%d-ubyte'):format(dataset.train and 'train' or 't10k', subject, dims)
   local path = find(dataset, folder, name:format('-'), name:format('.'))
   local bytes, start = unpacked(path), 4 + 4 * dims
   local isIdx = bytes:sub(1, 4) == string.char(0, 0, 8, dims) and #bytes >= start
   check(isIdx, path, 'is not an IDX file of bytes in %d dimensions', dims)
   local sizes, count = {}, 1
   for dim = 1, dims do
      local a, b, c, d = bytes:byte(4 * dim + 1, 4 * dim + 4)
      sizes[dim] = ((a * 256 + b) * 256 + c) * 256 + d
      count = count * sizes[dim]
   end
   check(#bytes - start == count, path, 'has %d bytes of data, not %.0f', #bytes - start, count)
   check(count > 0, path, 'is empty')
   return tensorOf(bytes):narrow(1, start + 1, count):view(torch.LongStorage(sizes)), path
end

local function readIdxPair(dataset, folder)
   local images, imagePath = readIdx(dataset, folder, 'images', 3)
   local labels, labelPath = readIdx(dataset, folder, 'labels', 1)
   local count, height, width = images:size(1), images:size(2), images:size(3)
   check(height == 28 and width == 28, imagePath, 'has %dx%d images, not 28x28', height, width)
   check(labels:size(1) == count, labelPath, 'has %d labels for %d images', labels:size(1), count)
   dataset.data, dataset.targets = images:view(count, 1, 28, 28), classesOf(labels, labelPath)
end

---Handwritten digits of 1 x 28 x 28. The class of a digit is one more than the digit.
---@class vision.datasets.MNIST: vision.datasets.InMemory
local MNIST = torch.class('vision.datasets.MNIST', 'vision.datasets.InMemory')

---@param root string holds the IDX files, gzipped or not, itself or in `MNIST/raw`
---@param given? vision.InMemoryOptions
function MNIST:__init(root, given)
   configure(self, root, given, '0,1,2,3,4,5,6,7,8,9')
   readIdxPair(self, 'MNIST/raw')
end

---Zalando's images of clothes, of 1 x 28 x 28.
---```lua
----- Needs Debian's dataset-fashion-mnist.
---local test = vision.datasets.FashionMNIST('/usr/share/datasets/fashion-mnist', { train = false })
---local image, class = test:get(1)
---print(test:size(), test.classes[class]) --> 10000 Ankle boot
---```
---@class vision.datasets.FashionMNIST: vision.datasets.InMemory
local FashionMNIST = torch.class('vision.datasets.FashionMNIST', 'vision.datasets.InMemory')

local CLOTHES = 'T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot'

---@param root string holds the IDX files, gzipped or not, itself or in `FashionMNIST/raw`
---@param given? vision.InMemoryOptions
function FashionMNIST:__init(root, given)
   configure(self, root, given, CLOTHES)
   readIdxPair(self, 'FashionMNIST/raw')
end

-- CIFAR's format

---Photographs of animals and vehicles, of 3 x 32 x 32.
---@class vision.datasets.CIFAR10: vision.datasets.InMemory
local CIFAR10 = torch.class('vision.datasets.CIFAR10', 'vision.datasets.InMemory')

local PIXELS, TRAINING_FILES = 3 * 32 * 32, 5

---@param root string holds the files of the binary version (not the one for Python), itself or in
---`cifar-10-batches-bin`
---@param given? vision.InMemoryOptions
function CIFAR10:__init(root, given)
   configure(self, root, given, 'airplane,automobile,bird,cat,deer,dog,frog,horse,ship,truck')
   local images, targets = {}, {}
   for i = 1, self.train and TRAINING_FILES or 1 do
      local name = self.train and ('data_batch_%d.bin'):format(i) or 'test_batch.bin'
      local path = find(self, 'cifar-10-batches-bin', name)
      local bytes = unpacked(path)
      local isWhole = #bytes > 0 and #bytes % (1 + PIXELS) == 0
      check(isWhole, path, 'has %d bytes, not whole records of %d', #bytes, 1 + PIXELS)
      local records = tensorOf(bytes):view(-1, 1 + PIXELS)
      images[i], targets[i] = records:narrow(2, 2, PIXELS), classesOf(records:select(2, 1), path)
   end
   self.data, self.targets = torch.cat(images, 1):view(-1, 3, 32, 32), torch.cat(targets, 1)
end
