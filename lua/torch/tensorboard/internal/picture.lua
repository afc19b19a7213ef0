---Makes one PNG file of a picture or of a batch.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'
local torch = require 'torch'

local C, ops = TH.C, torch.ops

local picture = {}

local COLUMNS = 8

local FORMATS = { HW = true, CHW = true, HNW = true, CHNW = true } -- with their letters sorted

picture.FORMAT = {
   text = 'an order of the letters H and W, and perhaps C and N',
   accepts = function(format)
      if type(format) ~= 'string' or #format > 4 then return false end
      local letters = { format:byte(1, -1) }
      table.sort(letters)
      return FORMATS[string.char(unpack(letters))] or false
   end,
}

local function asNCHW(name, x, format)
   local sizes = table.concat(handles.sizesOf(x), 'x')
   if x:dim() ~= #format or x:nElement() == 0 then
      TH.raise('%s: a tensor of size %s is not %s; set dataformats', name, sizes, format)
   end
   local letters, order = format, {}
   for letter in ('NCHW'):gmatch('.') do
      if not letters:find(letter) then
         x, letters = ops.unsqueeze(x, -1), letters .. letter
      end
      table.insert(order, (letters:find(letter)))
   end
   x = ops.permute(x, order)
   if x:size(2) > 4 then
      local message = '%s: as %s, a tensor of size %s has more than 4 channels; set dataformats'
      TH.raise(message, name, format, sizes)
   end
   return x
end

local function isMask(x) return handles.header(x).dtype == C.TH_BYTE and x:max() <= 1 end

local function asBytes(x)
   local scale = (handles.isFloating(x) or isMask(x)) and 255 or 1
   local levels = ops.round(ops.mulScalar(x:float(), scale))
   return ops.maskedFill(levels, ops.nanMask(levels), 0):clamp(0, 255):byte()
end

local function grid(batch)
   local count, channels, height, width = unpack(handles.sizesOf(batch))
   local columns = math.min(count, COLUMNS)
   local canvas =
      torch.ByteTensor(channels, math.ceil(count / columns) * height, columns * width):zero()
   for i = 0, count - 1 do
      local top, left = math.floor(i / columns) * height, i % columns * width
      canvas:narrow(2, top + 1, height):narrow(3, left + 1, width):copy(batch[i + 1])
   end
   return canvas
end

---@param name string
---@param x torch.Tensor
---@param format string
---@return table message
function picture.of(name, x, format)
   local canvas = grid(asBytes(handles.toDevice(asNCHW(name, x:detach(), format), C.TH_CPU)))
   local png = handles.apply(C.TH_compressImage, canvas, C.TH_PNG, 0)
   return {
      colorspace = canvas:size(1),
      height = canvas:size(2),
      width = canvas:size(3),
      encoded_image_string = png:storage():string(),
   }
end

return picture
