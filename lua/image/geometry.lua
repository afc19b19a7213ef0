---Resizing, cropping, shifting and mirroring. Positions count from 0.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local pictures = require 'image.internal.pictures'

---@class image
local image = require 'image.internal.package'

local C, raise, integer, number = TH.C, TH.raise, arguments.integer, arguments.number

local SCALINGS =
   { simple = C.TH_IMAGE_NEAREST, bilinear = C.TH_IMAGE_BILINEAR, bicubic = C.TH_IMAGE_BICUBIC }

---Lengths are rounded down. This keeps 100 * 0.29 from falling a rounding error short of 29.
local SLACK = 1e-9

---The width and the height that a size such as 256, '^256' or '*1/2' asks for.
---@param size any
---@param name string
local function parseSize(size, width, height, name)
   local text = tostring(size)
   local across, down = text:match('^(%d+)x(%d+)$')
   if across then return across, down end
   local mark, over, slash, under = text:match('^([*^]?)([^/]*)(/?)(.*)$')
   over, under = tonumber(over), slash == '' and 1 or mark == '*' and tonumber(under)
   if not (over and under and over > 0 and under > 0) then
      local expected = "%s: expected a size such as 64, '64x48', '^48', '*2' or '*2/3', got %s"
      raise(expected, name, arguments.describe(size))
   end
   if mark ~= '*' then under = (mark == '^' and math.min or math.max)(width, height) end
   return width * over / under + SLACK, height * over / under + SLACK
end

---A length in whole pixels. It is rounded down, but not to nothing.
local function pixels(length, name)
   length = number(length, name)
   return length > 0 and length < 1 and 1 or integer(length, name)
end

---Resizes an image. `size` is the longer side, or a string: 'WxH', '^' and the shorter side, or
---'*' and a factor such as 2 or 2/3. With `result`, its size is the one wanted. The mode is
---'bilinear' (the default), 'bicubic' or 'simple'.
---```lua
---print(image.scale(torch.rand(3, 20, 40), 10):size()) --> {3, 5, 10}
---```
---@overload fun(x: torch.Tensor, width: integer, height: integer, mode?: string): torch.Tensor
---@overload fun(x: torch.Tensor, size: number|string, mode?: string): torch.Tensor
---@overload fun(result: torch.Tensor, x: torch.Tensor, mode?: string): torch.Tensor
function image.scale(x, width, height, mode)
   local name, result = 'image.scale', nil
   local oldHeight, oldWidth, channels = pictures.size(x, name)
   if torch.isTensor(width) then
      result, x, mode = x, arguments.tensor(width, name), height
      width, height = oldWidth, oldHeight
      if select(3, pictures.size(x, name)) ~= channels then
         raise('%s: cannot scale %s into %s', name, pictures.shape(x), pictures.shape(result))
      end
   elseif not tonumber(height) then
      mode = height or mode
      width, height = parseSize(width, oldWidth, oldHeight, name)
   end
   width, height = pixels(width, name), pixels(height, name)
   local how = pictures.choose(mode or 'bilinear', SCALINGS, 'mode', name)
   local y = pictures.process(name, C.TH_scaleImage, x, height, width, how)
   return pictures.deliver(result, result and y:viewAs(result) or y, name)
end

---How much of the spare width and height lies before a crop.
local ANCHORS = { c = { 0.5, 0.5 }, tl = { 0, 0 }, tr = { 1, 0 }, bl = { 0, 1 }, br = { 1, 1 } }

local function crop(result, x, left, top, right, bottom)
   local name = 'image.crop'
   local fullHeight, fullWidth = pictures.size(x, name)
   local width, height
   if type(left) == 'string' and not tonumber(left) then
      local anchor = pictures.choose(left, ANCHORS, 'place', name)
      width, height = integer(top, name), integer(right, name)
      left, top = (fullWidth - width) * anchor[1], (fullHeight - height) * anchor[2]
   elseif result and right == nil then
      height, width = pictures.size(result, name)
   else
      width = integer(number(right, name) - number(left, name), name)
      height = integer(number(bottom, name) - number(top, name), name)
   end
   left, top = integer(left, name), integer(top, name)
   right, bottom = left + width, top + height
   if math.min(left, top, width - 1, height - 1, fullWidth - right, fullHeight - bottom) < 0 then
      local problem = '%s: (%d, %d) to (%d, %d) is no part of a picture %d wide and %d high'
      raise(problem, name, left, top, right, bottom, fullWidth, fullHeight)
   end
   local part = pictures.region(x, left, top, width, height):clone()
   if not result or result:dim() < 2 or result:dim() > 3 or result:isSameSizeAs(part) then
      return part
   end
   height, width = pictures.size(result, name)
   return image.scale(part, width, height)
end

---`image.crop([result,] x, left, top, right, bottom)` copies a part, up to but without `right` and
---`bottom`, which the size of `result` can stand for. `image.crop([result,] x, place, width,
---height)` takes it from the centre ('c') or a corner ('tl', 'tr', 'bl', 'br'). The part is scaled
---to the size of `result`, unless that is empty.
---@type fun(...): torch.Tensor
image.crop = pictures.withResult('image.crop', crop)

---`image.translate([result,] x, right, down)` shifts an image by whole pixels, and fills with 0.
---@type fun(...): torch.Tensor
image.translate = pictures.withResult('image.translate', function(_, x, right, down)
   local name = 'image.translate'
   local height, width = pictures.size(x, name)
   local y = pictures.new(x, height, width):zero()
   right, down = integer(right, name), integer(down, name)
   width, height = width - math.abs(right), height - math.abs(down)
   if width > 0 and height > 0 then
      local kept = pictures.region(x, math.max(-right, 0), math.max(-down, 0), width, height)
      pictures.region(y, math.max(right, 0), math.max(down, 0), width, height):copy(kept)
   end
   return y
end)

local function mirror(name, fixedDim)
   return pictures.withResult(name, function(_, x, dim)
      dim = arguments.dim(fixedDim or dim, name)
      return pictures.apply(name, C.TH_flip, arguments.tensor(x, name), dim):contiguous()
   end)
end

---`image.hflip([result,] x)` swaps left and right.
---@type fun(...): torch.Tensor
image.hflip = mirror('image.hflip', -1)

---`image.vflip([result,] x)` swaps top and bottom.
---@type fun(...): torch.Tensor
image.vflip = mirror('image.vflip', -2)

---`image.flip([result,] x, dim)` reverses any tensor along a dimension.
---@type fun(...): torch.Tensor
image.flip = mirror('image.flip')
