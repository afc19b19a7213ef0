---Kernels, and filters made of convolutions.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local pictures = require 'image.internal.pictures'

---@class image
local image = require 'image.internal.package'

local raise, number = TH.raise, arguments.number

---A kernel's arguments, which may also be given in this order. Means and deviations are fractions
---of the kernel's side.
---@class image.KernelOptions
---@field size? integer 3 by default
---@field sigma? number 0.25 by default, or 0.1 for a Laplacian
---@field amplitude? number 1 by default
---@field normalize? boolean make the sum 1
---@field width? integer
---@field height? integer
---@field sigma_horz? number
---@field sigma_vert? number
---@field mean_horz? number 0.5 by default
---@field mean_vert? number
---@field tensor? torch.Tensor receives the kernel, and sets its size. Bytes are rounded and
---clipped

-- stylua: ignore
local KERNEL = {
   'size', 'sigma', 'amplitude', 'normalize', 'width', 'height',
   'sigma_horz', 'sigma_vert', 'mean_horz', 'mean_vert', 'tensor',
}
local KERNEL_1D = { 'size', 'sigma', 'amplitude', 'normalize', 'mean', 'tensor' }

---Half the squared distance of each pixel from the mean, in deviations.
local function exponents(size, sigma, mean, name)
   size, sigma, mean = number(size, name), number(sigma, name), number(mean or 0.5, name)
   if size < 1 then raise('%s: the size must be at least 1, not %s', name, size) end
   if sigma == 0 then raise('%s: sigma cannot be 0', name) end
   local pixels = torch.DoubleTensor():range(1, arguments.integer(size, name))
   return pixels:add(-mean * size - 0.5):div(sigma * size):pow(2):div(2)
end

---The result argument of a kernel, unless it is absent or empty.
local function target(options, dim, name)
   local tensor = arguments.optionalTensor(options.tensor, name)
   if not tensor or tensor:nElement() == 0 then return nil end
   if tensor:dim() ~= dim then
      raise('%s: the tensor must have %d dimensions, not %s', name, dim, pictures.shape(tensor))
   end
   return tensor
end

local function exponents2D(options, sigma, name)
   local size, tensor = options.size or 3, target(options, 2, name)
   local height = tensor and tensor:size(1) or options.height or size
   local width = tensor and tensor:size(2) or options.width or size
   sigma = options.sigma or sigma
   local down = exponents(height, options.sigma_vert or sigma, options.mean_vert, name)
   local across = exponents(width, options.sigma_horz or sigma, options.mean_horz, name)
   return across:repeatTensor(down:size(1), 1):add(down:view(-1, 1):expand(height, width))
end

---@param cuts? boolean whether bytes are rounded down, as Torch7's `gaussian1D` does
local function finish(kernel, options, name, cuts)
   kernel:mul(options.normalize and 1 / kernel:sum() or number(options.amplitude or 1, name))
   local result = options.tensor or torch.Tensor()
   if pictures.isBytes(result) then kernel:add(cuts and 0 or 0.5):clamp(0, 255) end
   return result:resize(kernel:size()):copy(kernel)
end

---A Gaussian kernel.
---@param ... image.KernelOptions|number|boolean|torch.Tensor
---@return torch.Tensor
function image.gaussian(...)
   local name, options = 'image.gaussian', pictures.named(KERNEL, ...)
   return finish(exponents2D(options, 0.25, name):neg():exp(), options, name)
end

---A Laplacian of a Gaussian, whose peak is the amplitude.
---@param ... image.KernelOptions|number|boolean|torch.Tensor
---@return torch.Tensor
function image.laplacian(...)
   local name, options = 'image.laplacian', pictures.named(KERNEL, ...)
   local negated = exponents2D(options, 0.1, name):neg()
   return finish(torch.exp(negated):cmul(negated + 1), options, name)
end

---A Gaussian vector, from `size`, `sigma`, `amplitude`, `normalize`, `mean` and `tensor`, in that
---order or in a table.
---@return torch.Tensor
function image.gaussian1D(...)
   local name, options = 'image.gaussian1D', pictures.named(KERNEL_1D, ...)
   local tensor = target(options, 1, name)
   local size = tensor and tensor:size(1) or options.size or 3
   local kernel = exponents(size, options.sigma or 0.25, options.mean, name):neg():exp()
   return finish(kernel, options, name, true)
end

local EXTENTS = { valid = 'V', full = 'F', same = 'F' }

---`image.convolve([result,] x, kernel, [mode])` is `torch.conv2`, where a kernel of two dimensions
---serves every channel. The mode is 'valid' (the default), 'full' or 'same'.
---@type fun(...): torch.Tensor
image.convolve = pictures.withResult('image.convolve', function(_, x, kernel, mode)
   local name = 'image.convolve'
   local height, width, channels = pictures.size(x, name)
   if arguments.tensor(kernel, name):dim() == 2 and x:dim() == 3 then
      kernel = kernel:repeatTensor(channels, 1, 1)
   end
   local y = torch.conv2(x, kernel, pictures.choose(mode or 'valid', EXTENTS, 'mode', name))
   if mode ~= 'same' then return y end
   local fullHeight, fullWidth = pictures.size(y, name)
   local left, top = math.floor((fullWidth - width) / 2), math.floor((fullHeight - height) / 2)
   return pictures.region(y, left, top, width, height):contiguous()
end, 2)

local function blur(x)
   local y = image.convolve(x:double(), image.gaussian { normalize = true }:double(), 'same')
   return (pictures.isBytes(x) and y:round() or y):typeAs(x)
end

---An image at each of `scales` of its size. Each level is sampled from the one before, blurred.
---@overload fun(x: torch.Tensor, scales: number[]): torch.Tensor[]
---@overload fun(results: torch.Tensor[], x: torch.Tensor, scales: number[]): torch.Tensor[]
function image.gaussianpyramid(levels, x, scales)
   local name = 'image.gaussianpyramid'
   if scales == nil then
      levels, x, scales = {}, levels, x
   end
   local height, width = pictures.size(x, name)
   if type(scales) ~= 'table' or type(levels) ~= 'table' then
      raise('%s: expected [a list of results,] a picture and a list of scales', name)
   end
   for i, scale in ipairs(scales) do
      scale = number(scale, name)
      local source = i == 1 and x or blur(levels[i - 1])
      local level = image.scale(source, width * scale, height * scale, 'simple')
      levels[i] = pictures.deliver(arguments.optionalTensor(levels[i], name), level, name)
   end
   return levels
end

---A copy, as a matrix of doubles, of an image that has one channel.
local function grey(x, name)
   local height, width, channels = pictures.size(x, name)
   if channels ~= 1 then raise('%s: expected one channel, got %s', name, pictures.shape(x)) end
   return torch.DoubleTensor(height, width):copy(x)
end

---Local contrast normalisation of a grey image. After standardising the whole, it takes the local
---mean away, and divides by the local deviation where that is above 1.
---@param x torch.Tensor
---@param kernel? torch.Tensor the neighbourhood's weights; a 9x9 Gaussian by default
---@return torch.Tensor normalised a matrix of doubles, without the border that the kernel needs
function image.lcn(x, kernel)
   local name = 'image.lcn'
   x = grey(pictures.untracked(x, name), name)
   kernel = grey(kernel or image.gaussian(9, 1.591 / 9, 1, true), name)
   local deviation = x:std()
   x:add(-x:mean()):div(deviation > 0 and deviation or 1)
   local mean = torch.conv2(x, kernel)
   local variance = torch.conv2(torch.pow(x, 2), kernel) - torch.pow(mean, 2)
   local left, top = math.floor(kernel:size(2) / 2), math.floor(kernel:size(1) / 2)
   local inner = pictures.region(x, left, top, mean:size(2), mean:size(1))
   return (inner - mean):cdiv(variance:cmax(1):sqrt())
end

---For each pixel, how many pixels of the kernel meet a 1; and how many the kernel has.
local function hits(x, kernel, pad, name)
   local height, width = pictures.size(x, name)
   kernel = kernel and grey(kernel, name) or torch.DoubleTensor(3, 3):fill(1)
   local left, top = (kernel:size(2) - 1) / 2, (kernel:size(1) - 1) / 2
   if left % 1 ~= 0 or top % 1 ~= 0 then
      raise("%s: the kernel's sides must be odd, not %s", name, pictures.shape(kernel))
   end
   local padded = pictures.new(x, height + 2 * top, width + 2 * left):fill(number(pad, name))
   pictures.region(padded, left, top, width, height):copy(x)
   return image.convolve(padded:double(), kernel), kernel:sum()
end

---Shrinks the ones of an image of zeros and ones.
---@param x torch.Tensor
---@param kernel? torch.Tensor zeros and ones, with odd sides; 3x3 ones by default
---@param pad? number the value around the image; 1 by default
---@return torch.Tensor
function image.erode(x, kernel, pad)
   local count, all = hits(x, kernel, pad or 1, 'image.erode')
   return count:eq(all):typeAs(x)
end

---Grows the ones of an image of zeros and ones.
---@param x torch.Tensor
---@param kernel? torch.Tensor zeros and ones, with odd sides; 3x3 ones by default
---@param pad? number the value around the image; 0 by default
---@return torch.Tensor
function image.dilate(x, kernel, pad)
   local name = 'image.dilate'
   -- Mirrored, so that with a lopsided kernel it grows on the side where `erode` shrinks.
   kernel = kernel and image.hflip(image.vflip(grey(kernel, name)))
   return hits(x, kernel, pad or 0, name):gt(0):typeAs(x)
end
