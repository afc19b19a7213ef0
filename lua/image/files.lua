---Images to and from files, on a disk or in a ByteTensor.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local contents = require 'image.internal.contents'
local decoding = require 'image.internal.decoding'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local pictures = require 'image.internal.pictures'

---@class image
local image = require 'image.internal.package'

local C, raise, describe = TH.C, TH.raise, arguments.describe

---@alias image.Type 'byte'|'float'|'double'|'half'|'bfloat16'

local TYPES = { byte = C.TH_BYTE }
for dtype, each in pairs(handles.types) do
   if each.isFloating then TYPES[each.name:lower()] = dtype end
end

local DEPTHS = { true, true, true, true }
local DEFAULT_QUALITY = 75

---The formats by extension. Netpbm has an extension for each number of channels.
local FORMATS = {
   jpg = { id = C.TH_JPEG },
   jpeg = { id = C.TH_JPEG },
   png = { id = C.TH_PNG },
   ppm = { id = C.TH_PNM, channels = 3 },
   pgm = { id = C.TH_PNM, channels = 1 },
}

---@param x torch.Tensor
---@param depth? integer
local function toDepth(x, depth)
   local channels = x:size(1)
   if depth == channels or (depth ~= 1 and depth ~= 3) then return x end
   if channels <= 2 then return x:narrow(1, 1, 1):repeatTensor(depth, 1, 1) end
   return depth == 1 and image.rgb2y(x)[1] or x:narrow(1, 1, 3)
end

---@param name string
---@param bytes string
local function decode(name, bytes, depth, tensorType, given)
   -- The options come last, after as many of the other arguments as the caller likes.
   if given == nil and type(tensorType) == 'table' then
      tensorType, given = nil, tensorType
   elseif given == nil and tensorType == nil and type(depth) == 'table' then
      depth, given = nil, depth
   end
   local how = decoding.resolve(name, given)
   if depth and not DEPTHS[depth] then
      raise('%s: the depth must be 1 or 3, not %s', name, describe(depth))
   end
   local dtype = handles.default.dtype
   if tensorType then
      local word = tostring(tensorType):gsub('^torch%.(%w+)Tensor$', string.lower)
      dtype = pictures.choose(word, TYPES, 'type', name)
   end
   return toDepth(pictures.apply(name, C.TH_decompressImage, bytes, #bytes, how, dtype), depth)
end

---Reads a JPEG, PNG, WebP, TIFF, BMP, GIF, PPM or PGM file, whatever its extension. A photograph
---comes upright, by its EXIF orientation.
---```lua
---local path = paths.tmpname() .. '.png'
---image.save(path, torch.rand(3, 8, 8))
---print(image.load(path, 3, 'float'):size()) --> {3, 8, 8}
---os.remove(path)
---```
---@param path string
---@param depth? integer 1 for grey or 3 for RGB; by default the file's channels, with any alpha.
---A colour file read as grey has two dimensions.
---@param tensorType? image.Type that of `torch.Tensor` by default
---@param options? image.ReadOptions
---@return torch.Tensor
---@overload fun(path: string, options: image.ReadOptions): torch.Tensor
---@overload fun(path: string, depth: integer, options: image.ReadOptions): torch.Tensor
function image.load(path, depth, tensorType, options)
   return decode(path, contents.read(path, 'image.load'), depth, tensorType, options)
end

---Like `image.load`, for a file in memory.
---@param bytes torch.Tensor a ByteTensor
---@param depth? integer
---@param tensorType? image.Type
---@param options? image.ReadOptions
---@return torch.Tensor
---@overload fun(bytes: torch.Tensor, options: image.ReadOptions): torch.Tensor
---@overload fun(bytes: torch.Tensor, depth: integer, options: image.ReadOptions): torch.Tensor
function image.decompress(bytes, depth, tensorType, options)
   local name = 'image.decompress'
   if not pictures.isBytes(arguments.tensor(bytes, name)) then
      raise('%s: expected a torch.ByteTensor, got %s', name, describe(bytes))
   end
   if bytes:nElement() > contents.LONGEST then raise('%s: %s', name, contents.TOO_LONG) end
   TH.check(C.TH_readable(bytes))
   local packed = pictures.onHost(bytes, name):contiguous()
   -- A string, unlike a pointer, keeps its bytes alive during the call.
   local copy = ffi.string(C.TH_data(packed), packed:nElement())
   return decode(name, copy, depth, tensorType, options)
end

---The channels, the height and the width of what `image.load` would give, from the header alone.
---@param path string
---@param options? image.ReadOptions
---@return integer channels
---@return integer height
---@return integer width
local function measure(path, options)
   local how = decoding.resolve('image.getSize', options)
   local bytes, info = contents.read(path, 'image.getSize'), ffi.new('THImageInfo') --[[@as any]]
   pictures.call(path, C.TH_inspectImage, bytes, #bytes, how, info)
   return info.channels, info.height, info.width
end

---The channels, the height and the width of a file's image, without decoding it.
---@param path string
---@param options? image.ReadOptions
---@return torch.Tensor sizes a LongTensor
function image.getSize(path, options) return torch.LongTensor { measure(path, options) } end

image.loadJPG, image.loadPNG, image.loadPPM = image.load, image.load, image.load
image.decompressJPG, image.decompressPNG = image.decompress, image.decompress
image.getJPGsize, image.getPNGsize, image.getPPMsize = measure, measure, measure

local function save(format, path, x)
   local _, _, channels = pictures.size(x, Stream.checkName(path, 'image.save'))
   if format.channels and format.channels ~= channels then
      raise('%s: PPM takes 3 channels and PGM takes 1, not %s', path, pictures.shape(x))
   end
   pictures.call(path, C.TH_saveImage, path, pictures.onHost(x, path), format.id, DEFAULT_QUALITY)
end

---Writes an image in the format that the extension names. Values beyond black and white are
---clipped. If anything goes wrong, what the file held stays whole.
---@param path string
---@param x torch.Tensor
function image.save(path, x)
   local extension = Stream.checkName(path, 'image.save'):match('%.([^./]*)$') or ''
   save(pictures.choose(extension:lower(), FORMATS, 'extension', path), path, x)
end

---@function image.saveJPG(path, x) `image.save` as JPG, whatever the extension.
---@function image.savePNG(path, x) `image.save` as PNG, whatever the extension.
---@function image.savePPM(path, x) `image.save` as PPM, whatever the extension.
---@function image.savePGM(path, x) `image.save` as PGM, whatever the extension.
for _, extension in ipairs { 'JPG', 'PNG', 'PPM', 'PGM' } do
   image['save' .. extension] = function(path, x) save(FORMATS[extension:lower()], path, x) end
end

---The bytes of a JPEG file.
---@param x torch.Tensor
---@param quality? integer from 1 to 100; 75 by default
---@return torch.Tensor bytes a ByteTensor
function image.compressJPG(x, quality)
   local name = 'image.compressJPG'
   quality = arguments.integer(quality or DEFAULT_QUALITY, name)
   if quality < 1 or quality > 100 then
      raise('%s: the quality must be from 1 to 100, not %d', name, quality)
   end
   return pictures.apply(name, C.TH_compressImage, pictures.onHost(x, name), C.TH_JPEG, quality)
end

---The bytes of a PNG file.
---@param x torch.Tensor
---@return torch.Tensor bytes a ByteTensor
function image.compressPNG(x)
   local name = 'image.compressPNG'
   return pictures.apply(name, C.TH_compressImage, pictures.onHost(x, name), C.TH_PNG, 0)
end

---By extension, in either case, the `loader`, the `saver` and the `sizer` of such files.
---@type table<string, table<string, function>>
image.supported_filetypes = {}
for extension, format in pairs(FORMATS) do
   local function saver(path, x) save(format, path, x) end
   local functions = { loader = image.load, saver = saver, sizer = measure }
   image.supported_filetypes[extension] = functions
   image.supported_filetypes[extension:upper()] = functions
end

---Whether files with this extension, such as 'png', can be read and written.
---@param extension string
---@return boolean
function image.is_supported(extension) return FORMATS[tostring(extension):lower()] ~= nil end
