---Making tensors fit to be looked at, and showing them.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local notebook = require 'torch.internal.notebook'
local pictures = require 'image.internal.pictures'
local system = require 'paths.internal.system'

---@class image
local image = require 'image.internal.package'

local raise, number, integer = TH.raise, arguments.number, arguments.integer

---@class image.RangeOptions
---@field min? number the value that becomes 0; the least by default
---@field max? number the value that becomes 1; the greatest by default
---@field saturate? boolean clip what lies beyond those

---Maps a range of x onto 0 to 1, in place.
---@param x torch.Tensor
---@param range image.RangeOptions
local function stretch(x, range, symmetric, saturate, name)
   local least, most = x:min(), x:max()
   if symmetric then
      most = math.max(-least, most)
      least = -most
   end
   least, most = number(range.min or least, name), number(range.max or most, name)
   x:add(-least):div(most ~= least and most - least or 1)
   return saturate and x:clamp(0, 1) or x
end

---@class image.MinmaxOptions: image.RangeOptions
---@field tensor torch.Tensor
---@field symm? boolean take a range whose middle is 0
---@field inplace? boolean
---@field tensorOut? torch.Tensor receives the result

---Maps the range of a tensor onto 0 to 1. A new result has the default type.
---@param options image.MinmaxOptions
---@return torch.Tensor
function image.minmax(options)
   local name = 'image.minmax'
   options = pictures.named({ 'tensor' }, options)
   local x = arguments.tensor(options.tensor, name)
   local y = options.inplace and x
      or arguments.optionalTensor(options.tensorOut, name)
      or torch.Tensor()
   if not handles.isFloating(y) then raise('%s: a %s cannot hold fractions', name, y:type()) end
   if not options.inplace then y:resize(x:size()):copy(x:detach()) end
   return stretch(pictures.untracked(y, name), options, options.symm, options.saturate, name)
end

---A copy of a tensor, or of a list of images as a batch, in the default type.
local function gather(input, name)
   if torch.isTensor(input) then return torch.Tensor(input:size()):copy(input:detach()) end
   if type(input) ~= 'table' or input[1] == nil then
      raise('%s: expected a tensor or a list of them, got %s', name, arguments.describe(input))
   end
   local height, width, channels = pictures.size(input[1], name)
   local batch = torch.Tensor(#input, channels, height, width)
   for i, x in ipairs(input) do
      local h, w, c = pictures.size(x, name)
      if h ~= height or w ~= width or c ~= channels then
         local first = pictures.shape(input[1])
         raise('%s: picture %d is %s, but the first is %s', name, i, pictures.shape(x), first)
      end
      batch[i]:copy(x:detach())
   end
   return batch
end

---Lays a batch out in rows, on a ground of its greatest value.
---@param batch torch.Tensor
local function tile(batch, perRow, padding, name)
   if perRow < 1 then raise('%s: nrow must be at least 1, not %d', name, perRow) end
   if padding < 0 then raise('%s: the padding cannot be %d', name, padding) end
   local count, height, width = batch:size(1), pictures.size(batch[1], name)
   local across, down, margin = width + padding, height + padding, math.floor(padding / 2)
   perRow = math.min(perRow, count)
   local grid = pictures.new(batch[1], math.ceil(count / perRow) * down, perRow * across)
   grid:fill(batch:max())
   for i = 0, count - 1 do
      local left, top = i % perRow * across + margin, math.floor(i / perRow) * down + margin
      pictures.region(grid, left, top, width, height):copy(batch[i + 1])
   end
   return grid
end

---@class image.GridOptions: image.RangeOptions
---@field input torch.Tensor|torch.Tensor[] an image, a batch of images or planes, or a list
---@field padding? integer pixels between images; 0 by default
---@field nrow? integer images in a row; 6 by default
---@field scaleeach? boolean give each image a range of its own
---@field symmetric? boolean take a range whose middle is 0

local GRID = { 'input', 'padding', 'nrow', 'scaleeach', 'min', 'max', 'symmetric', 'saturate' }
local VISIBLE_CHANNELS = { [1] = true, [3] = true }

---@param options image.GridOptions
local function toGrid(input, options, symmetric, name)
   local x = gather(input, name)
   local function fit(y) return stretch(y, options, symmetric, options.saturate ~= false, name) end
   if x:dim() == 2 or (x:dim() == 3 and VISIBLE_CHANNELS[x:size(1)]) then return fit(x) end
   if x:dim() ~= 3 and not (x:dim() == 4 and VISIBLE_CHANNELS[x:size(2)]) then
      raise('%s: expected pictures of 1 or 3 channels, got %s', name, pictures.shape(x))
   end
   for i = 1, options.scaleeach and x:size(1) or 0 do
      fit(x[i])
   end
   local grid = tile(x, integer(options.nrow or 6, name), integer(options.padding or 0, name), name)
   return options.scaleeach and grid or fit(grid)
end

---One image, with values from 0 to 1, that shows all of the input in a grid. The arguments are in
---a table, or in the order input, padding, nrow, scaleeach, min, max, symmetric, saturate.
---@param ... image.GridOptions|torch.Tensor|torch.Tensor[]|number|boolean
---@return torch.Tensor
function image.toDisplayTensor(...)
   local options = pictures.named(GRID, ...)
   return toGrid(options.input, options, options.symmetric, 'image.toDisplayTensor')
end

---Stands for a window of Torch7's: a PNG file that each `image.display` into it replaces.
---@class image.Window
---@field path string
---@field shown boolean whether it has been opened, or its path printed

---A window to pass to `image.display` as `win`.
---@return image.Window
function image.window()
   local stem = os.tmpname()
   os.remove(stem)
   return { path = stem .. '.png', shown = false }
end

---Starts the desktop's viewer, if there is one, and does not wait for it.
---@param path string
---@return boolean started
local function openViewer(path)
   local opener = jit.os == 'OSX' and 'open' or system.hasDesktop() and 'xdg-open'
   local program = opener and require('paths').findprogram(opener)
   if not program then return false end
   local quote = require('pl.utils').quote_arg
   os.execute(('%s %s </dev/null >/dev/null 2>&1 &'):format(quote(program), quote(path)))
   return true
end

-- stylua: ignore
local DISPLAY = {
   'image', 'zoom', 'min', 'max', 'legend', 'win', 'x', 'y', 'scaleeach', 'gui', 'offscreen',
   'padding', 'symmetric', 'nrow', 'saturate',
}

---Writes `image.toDisplayTensor` of `image` to a temporary PNG file, and opens the desktop's viewer
---or else prints the file's path. Besides that function's options it takes `zoom`, a `legend` to
---print with the path, a `win` to reuse, and `offscreen` to only write the file. A notebook shows
---the picture in the cell instead.
---@return image.Window
function image.display(...)
   local name, options = 'image.display', pictures.named(DISPLAY, ...)
   local grid = toGrid(options.image, options, options.symmetric or options.symm, name)
   local window = options.win or image.window()
   if type(window) ~= 'table' or type(window.path) ~= 'string' then
      raise('%s: expected a window, got %s', name, arguments.describe(window))
   end
   local picture = image.scale(grid, '*' .. number(options.zoom or 1, name), 'simple')
   if notebook.show and not options.offscreen then
      local png = require('image.internal.pngOf')(picture)
      notebook.show(window, { extension = 'png', bytes = png }, options.legend)
      return window
   end
   image.savePNG(window.path, picture)
   if window.shown or options.offscreen then return window end
   window.shown = true
   if not openViewer(window.path) then
      io.stderr:write(('%s: see %s\n'):format(options.legend or name, window.path))
   end
   return window
end
