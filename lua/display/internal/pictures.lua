---Tensors as one PNG file. Unlike those of `image.toDisplayTensor`, they may differ in size.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local pngOf = require 'image.internal.pngOf'
local shape = require('image.internal.pictures').shape

local NAME, GROUND = 'display.image', 0.5

local pictures = {}

local function isPicture(x)
   return x:dim() == 2 or x:dim() == 3 and (x:size(1) == 1 or x:size(1) == 3)
end

---Copies of the images in the input, each as channels x height x width.
local function gather(input)
   if type(input) ~= 'table' then
      local x = arguments.tensor(input, NAME):detach()
      local isBatch = x:nElement() > 0 and (x:dim() == 4 or x:dim() == 3 and not isPicture(x))
      input = {}
      for i = 1, isBatch and x:size(1) or 1 do
         input[i] = isBatch and x[i] or x
      end
   end
   local list = {}
   for i, x in ipairs(input) do
      if not isPicture(arguments.tensor(x, NAME)) or x:nElement() == 0 then
         TH.raise('%s: expected pictures of 1 or 3 channels, got %s', NAME, shape(x))
      end
      local copy = torch.DoubleTensor(x:size()):copy(x:detach())
      list[i] = copy:view(-1, x:size(x:dim() - 1), x:size(x:dim()))
   end
   if #list == 0 then TH.raise('%s: the list has no pictures', NAME) end
   return list
end

---Maps the range that some images have together onto 0 to 1. Infinities and NaNs do not count.
local function stretch(list, options)
   local least, most = math.huge, -math.huge
   for _, x in ipairs(list) do
      local finite = x[torch.abs(x):lt(math.huge)]
      if finite:nElement() > 0 then
         least, most = math.min(least, finite:min()), math.max(most, finite:max())
      end
   end
   least, most =
      arguments.number(options.min or least, NAME), arguments.number(options.max or most, NAME)
   for _, x in ipairs(list) do
      if least ~= most and math.abs(most - least) < math.huge then
         x:add(-least):div(most - least)
      end
      x:maskedFill(x:ne(x), 0):clamp(0, 1)
   end
end

local function tile(list, perRow, texts)
   local channels, height, width = 1, 1, 1
   for _, x in ipairs(list) do
      channels = math.max(channels, x:size(1))
      height, width = math.max(height, x:size(2)), math.max(width, x:size(3))
   end
   local rows, labels = math.ceil(#list / perRow), {}
   local grid = torch.FloatTensor(channels, rows * height, perRow * width):fill(GROUND)
   for i, x in ipairs(list) do
      local row, column = math.floor((i - 1) / perRow), (i - 1) % perRow
      local cell =
         grid:narrow(2, row * height + 1, x:size(2)):narrow(3, column * width + 1, x:size(3))
      cell:copy(x:expandAs(cell))
      if texts[i] then
         table.insert(labels, { left = column / perRow, top = row / rows, text = texts[i] })
      end
   end
   return grid, labels
end

---@param input torch.Tensor|torch.Tensor[]
---@param options display.ImageOptions
---@return string png
---@return table[] labels
function pictures.render(input, options)
   local list = gather(input)
   local perRow = arguments.integer(options.nperrow or math.ceil(math.sqrt(#list)), NAME)
   if perRow < 1 then TH.raise('%s: nperrow must be at least 1, not %d', NAME, perRow) end
   if type(options.labels or {}) ~= 'table' then TH.raise('%s: labels must be a list', NAME) end
   for i = 1, options.normalize and #list or 1 do
      stretch(options.normalize and { list[i] } or list, options)
   end
   local grid, labels = tile(list, math.min(perRow, #list), options.labels or {})
   return pngOf(grid), labels
end

return pictures
