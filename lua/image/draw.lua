---Rectangles and text. What falls outside the image is left out.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local pictures = require 'image.internal.pictures'

---@class image
local image = require 'image.internal.package'

local raise, integer = TH.raise, arguments.integer

---@class image.DrawOptions
---@field color? number[] red, green and blue, from 0 to 255; red by default
---@field inplace? boolean draw on the image itself, not on a copy
---@field lineWidth? integer of a rectangle; 1 by default
---@field bg? number[] the colour behind text; none by default
---@field size? integer how many pixels each dot of the font spans; 1 by default
---@field wrap? boolean whether text goes on in the next line at the right edge; true by default

local RED = { 255, 0, 0 }

---The tensor to draw on, and the options.
---@return torch.Tensor
---@return image.DrawOptions
local function prepare(x, options, name)
   local _, _, channels = pictures.size(x, name)
   if channels ~= 1 and channels ~= 3 then
      raise('%s: expected 1 or 3 channels, got %s', name, pictures.shape(x))
   end
   if options ~= nil and type(options) ~= 'table' then
      raise('%s: expected a table of options, got %s', name, arguments.describe(options))
   end
   options = options or {}
   return options.inplace and x or x:detach():clone(), options
end

local function atLeastOne(value, what, name)
   value = integer(value or 1, name)
   if value < 1 then raise('%s: %s must be at least 1, not %d', name, what, value) end
   return value
end

---A function that fills boxes of the canvas with a colour, or on a grey canvas with its brightness.
---@param canvas torch.Tensor
---@return fun(left: integer, top: integer, width: integer, height: integer)
local function brush(canvas, colour, name)
   if type(colour) ~= 'table' or #colour < 3 then
      raise('%s: a colour is a list of 3 numbers, not %s', name, arguments.describe(colour))
   end
   local rows, columns, channels = pictures.size(canvas, name)
   local paint = torch.DoubleTensor(3, 1, 1)
   for channel = 1, 3 do
      paint[channel] = arguments.number(colour[channel], name)
   end
   if channels == 1 then paint = image.rgb2y(paint)[1] end
   paint = (pictures.isBytes(canvas) and paint:clamp(0, 255):round() or paint / 255):typeAs(canvas)
   return function(left, top, width, height)
      local right, bottom = math.min(left + width, columns), math.min(top + height, rows)
      left, top = math.max(left, 0), math.max(top, 0)
      if left >= right or top >= bottom then return end
      pictures.region(canvas, left, top, right - left, bottom - top):copy(paint)
   end
end

---Outlines the rectangle between two corners, which count from 1. Without them it draws nothing.
---@param x torch.Tensor
---@param left? integer
---@param top? integer
---@param right? integer
---@param bottom? integer
---@param options? image.DrawOptions
---@return torch.Tensor
function image.drawRect(x, left, top, right, bottom, options)
   local name = 'image.drawRect'
   x, options = prepare(x, options, name)
   if not (left and top and right and bottom) then return x end
   local fill = brush(x, options.color or RED, name)
   local line = atLeastOne(options.lineWidth, 'lineWidth', name)
   local function span(a, b)
      a, b = integer(a, name), integer(b, name)
      return math.min(a, b) - 1 - math.floor(line / 2), math.abs(b - a)
   end
   local across, width = span(left, right)
   local down, height = span(top, bottom)
   fill(across, down, width + line, line)
   fill(across, down + height, width + line, line)
   fill(across, down, line, height + line)
   fill(across + width, down, line, height + line)
   return x
end

---Torch7's word for no background is the colour {-1, -1, -1}.
local function isNone(colour) return not colour or type(colour) == 'table' and colour[1] == -1 end

---Writes text, in cells of 6x8 dots. A character outside ASCII shows as a question mark.
---@param x torch.Tensor
---@param text? string|number
---@param left? integer counts from 0, and is 1 by default
---@param top? integer likewise
---@param options? image.DrawOptions
---@return torch.Tensor
function image.drawText(x, text, left, top, options)
   local name, font = 'image.drawText', require 'image.internal.font'
   x, options = prepare(x, options, name)
   if not text then return x end
   if type(text) ~= 'string' and type(text) ~= 'number' then
      raise('%s: expected text, got %s', name, arguments.describe(text))
   end
   local ink = brush(x, options.color or RED, name)
   local paper = not isNone(options.bg) and brush(x, options.bg, name)
   local dot = atLeastOne(options.size, 'size', name)
   local width, height = font.width * dot, font.height * dot
   local lastStart = options.wrap == false and math.huge or x:size(x:dim()) - width
   left, top = integer(left or 1, name), integer(top or 1, name)
   local at = left
   for character in tostring(text):gmatch('[^\r\128-\191]') do -- the first byte of each, in UTF-8
      if character == '\n' or (at > lastStart and at > left) then
         at, top = left, top + height
      end
      if character ~= '\n' then
         if paper then paper(at, top, width, height) end
         for _, stroke in ipairs(font.strokes(character)) do
            ink(at + stroke.left * dot, top + stroke.top * dot, stroke.length * dot, dot)
         end
         at = at + width
      end
   end
   return x
end
