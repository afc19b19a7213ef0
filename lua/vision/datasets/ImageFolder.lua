local Encoded = require 'vision.internal.Encoded'
local TH = require 'torch.internal.TH'
local datasets = require 'vision.internal.datasets'
local decoding = require 'image.internal.decoding'
local ffi = require 'ffi'
local listing = require 'vision.internal.listing'
local options = require 'torch.internal.options'
local setOf = require 'torch.internal.setOf'
local steps = require 'vision.internal.steps'

---@class vision.DatasetOptions
---@field transform? vision.Transform changes each image
---@field targetTransform? vision.Transform changes each class

---@class vision.ImageFolderOptions: vision.DatasetOptions, image.ReadOptions
---@field classes? string[] the names in order, in place of the folders found: a validation set may
---lack some of the training set's
---@field allowEmpty? boolean accept a class without images
---@field isValidFile? fun(path: string): boolean picks the files, in place of their extensions
---@field loader? fun(path: string): any reads a file, in place of decoding it as RGB

---The images under a folder that has a folder for each class.
---```lua
----- Needs photos/cat/1.jpg, photos/dog/1.jpg and so on.
---local photos = vision.datasets.ImageFolder('photos')
---local image, class = photos:get(1)
---print(photos:nameOf(1), photos.classes[class])
---```
---@class vision.datasets.ImageFolder: torch.Dataset, vision.ImageFolderOptions
---@field root string
---@field classes string[] the names of the folders, sorted
---@field classToIdx table<string, integer>
---@field targets torch.Tensor the class of each sample, in a LongTensor
---@field package names torch.Tensor the paths from the root, end to end, which workers can share
---@field package ends torch.Tensor where each of them ends
local ImageFolder = torch.class('vision.datasets.ImageFolder')

local READABLE = setOf('jpg jpeg jpe jfif mpo png apng webp tif tiff bmp gif ppm pgm pnm')

---Images all the same, so a folder would be the smaller for leaving them out.
local UNREADABLE = setOf [[heic heif hif avif jxl jp2 j2k jpx jxr pbm pam pcx tga qoi psd exr svg
   dcm dng cr2 cr3 nef arw orf raf rw2]]

local CANNOT_READ = 'ImageFolder: cannot read the format of %s (%d such files in all). Convert '
   .. 'them, give a loader that reads them, or choose the files with isValidFile'

local NAMES =
   options.listOf { text = 'a name', accepts = function(v) return type(v) == 'string' end }

---What the walk has found so far.
---@class vision.internal.Found
---@field blocks string[] the paths of each folder's images, end to end
---@field ends integer[]
---@field targets integer[]
---@field unreadable integer how many images have a format that cannot be read
---@field firstUnreadable? string

---@param self vision.datasets.ImageFolder
---@param found vision.internal.Found
local function addFiles(self, found, class, folder, files)
   local prefix, kept, count = folder .. '/', { '' }, #found.ends
   for _, name in ipairs(files) do
      local extension = (name:match('^.*%.(.*)') or ''):lower()
      local isWanted = READABLE[extension] or self.loader and UNREADABLE[extension]
      if self.isValidFile then
         isWanted = self.isValidFile(self.root .. '/' .. prefix .. name)
      elseif not isWanted and UNREADABLE[extension] then
         found.unreadable = found.unreadable + 1
         found.firstUnreadable = found.firstUnreadable or self.root .. '/' .. prefix .. name
      end
      if isWanted then
         kept[#kept + 1], count = name, count + 1
         found.ends[count], found.targets[count] =
            (found.ends[count - 1] or 0) + #prefix + #name, class
      end
   end
   table.insert(found.blocks, table.concat(kept, prefix))
end

---@param self vision.datasets.ImageFolder
---@param folders string[]
---@return vision.internal.Found
local function findPictures(self, folders)
   local found, empty = { blocks = {}, ends = {}, targets = {}, unreadable = 0 }, nil
   for _, name in ipairs(folders) do
      local class, before = self.classToIdx[name], #found.ends
      if not class then
         TH.raise('ImageFolder: %s/%s is not one of the classes', self.root, name)
      end
      listing.walk(self.root, name, function(...) addFiles(self, found, class, ...) end)
      empty = empty or #found.ends == before and name
   end
   if found.unreadable > 0 then TH.raise(CANNOT_READ, found.firstUnreadable, found.unreadable) end
   if empty and (not self.allowEmpty or #found.ends == 0) then
      TH.raise('ImageFolder: %s/%s has no JPEG, PNG or other picture', self.root, empty)
   end
   return found
end

---@param root string
---@param given? vision.ImageFolderOptions
function ImageFolder:__init(root, given)
   datasets.configure(self, root, {
      classes = { NAMES },
      allowEmpty = { options.flag, false },
      isValidFile = { options.callback },
      loader = { options.callback },
      applyExifOrientation = decoding.OPTIONS.applyExifOrientation,
      lenient = decoding.OPTIONS.lenient,
   }, given)
   local _, folders = listing.read(self.root)
   if #folders == 0 then
      TH.raise(
         'ImageFolder: %s has no folders: the pictures of each class belong in one',
         self.root
      )
   end
   self.classes, self.classToIdx = self.classes or folders, {}
   for class, name in ipairs(self.classes) do
      if self.classToIdx[name] then TH.raise('ImageFolder: the class %s is given twice', name) end
      self.classToIdx[name] = class
   end
   local found = findPictures(self, folders)
   self.names = torch.ByteTensor(torch.ByteStorage():string(table.concat(found.blocks)))
   self.ends, self.targets = torch.LongTensor(found.ends), torch.LongTensor(found.targets)
end

---The number of samples.
---@return integer
function ImageFolder:size() return self.targets:nElement() end

function ImageFolder:__len__() return self:size() end

---The path of a sample's file.
---@param index integer
---@return string
function ImageFolder:nameOf(index)
   local start = datasets.checkIndex(self, index) > 1 and self.ends[index - 1] or 0
   local name = self.names:sub(start + 1, self.ends[index]):clone() -- or a worker would copy all
   return self.root .. '/' .. ffi.string(name:data(), name:nElement())
end

---Reads a sample from its file.
---@param index integer
---@return any picture RGB, unless the transform or the loader makes something else
---@return any class
function ImageFolder:get(index)
   local path, class = self:nameOf(index), self.targets[index]
   if self.loader then return steps.sample(self, self.loader(path), class) end
   return steps.sample(self, Encoded.read(path, decoding.flags(self)), class)
end
