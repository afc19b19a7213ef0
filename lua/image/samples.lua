---Test images. Torch7's are photographs that cannot be shipped, so these only have their sizes.

---@class image
local image = require 'image.internal.package'

---Rings that grow finer outward, over a sweep of hues, with a frame and a caption: smooth parts,
---detail and sharp edges, and no symmetry.
---@param height integer
---@param width integer
---@return torch.Tensor bytes
local function testCard(height, width)
   local y = torch.DoubleTensor():linspace(-1, 1, height):view(height, 1):expand(height, width)
   local x = torch.DoubleTensor():linspace(-1, 1, width):view(1, width):expand(height, width)
   local squaredRadius = torch.pow(x, 2) + torch.pow(y, 2)
   local hsv = torch.DoubleTensor(3, height, width)
   hsv[1]:copy(x / 3 + y / 6)
   hsv[2]:copy(y * 0.15 + 0.45)
   hsv[3]:copy(torch.cos(squaredRadius * 20) * 0.2 + 0.65)
   local card = image.hsv2rgb(hsv):mul(255):byte()
   local style = { color = { 240, 240, 240 }, size = math.floor(width / 128), inplace = true }
   image.drawRect(card, 16, 16, width - 15, height - 15, style)
   return image.drawText(card, 'Moonflow', 32, 32, style)
end

---@param bytes torch.Tensor
local function asLoaded(bytes) return bytes:type(torch.getdefaulttensortype()):div(255) end

---A generated colour image of 3x512x512.
---@return torch.Tensor
function image.lena() return asLoaded(testCard(512, 512)) end

---A generated grey image of 257x271.
---@return torch.Tensor
function image.fabio() return asLoaded(image.rgb2y(testCard(257, 271))[1]) end
