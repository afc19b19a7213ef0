---Padding and interpolation.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local resample = require 'nn.layers.internal.resample'
local settings = require 'torch.internal.settings'

local tensor = arguments.tensor

---@class nn.functional
local F = nn.functional

local PADDINGS =
   { constant = 'constant', reflect = 'reflect', replicate = 'replicate', circular = 'circular' }
local readPad = option.reader('pad', { mode = { option.oneOf(PADDINGS), 'constant' }, value = 0 })

---Adds elements at the ends of the last dimensions, or crops where an amount is negative.
---@param x torch.Tensor
---@param amounts integer[] before and after the last dimension, then the one before it, and so on
---@param options? { mode?: 'constant'|'reflect'|'replicate'|'circular', value?: number }
---@return torch.Tensor
function F.pad(x, amounts, options)
   local how, list = readPad(options), settings.list(settings.wholes(amounts, 'pad'))
   if #list % 2 ~= 0 then
      TH.raise('pad: expected two amounts for each dimension, got %d', #list)
   end
   if how.value ~= 0 and how.mode ~= 'constant' then
      TH.raise('pad: the mode "%s" takes no value', how.mode)
   end
   local before, after = {}, {}
   for d = 1, #list / 2 do
      before[d], after[d] = list[#list - 2 * d + 1], list[#list - 2 * d + 2]
   end
   local value = settings.fitting(how.value, handles.header(tensor(x, 'pad')).dtype)
   return resample.pad(x, before, after, how.mode, value)
end

---For each mode: its method, the one that avoids aliasing, and how many dimensions it resizes.
local MODES = {
   nearest = { plain = 'nearest' },
   ['nearest-exact'] = { plain = 'nearestExact' },
   area = { plain = 'area' },
   linear = { plain = 'linear', dims = 1 },
   bilinear = { plain = 'linear', smooth = 'smoothLinear', dims = 2 },
   bicubic = { plain = 'cubic', smooth = 'smoothCubic', dims = 2 },
   lanczos = { smooth = 'smoothLanczos', dims = 2 },
   trilinear = { plain = 'linear', dims = 3 },
}
for name, mode in pairs(MODES) do
   mode.name = name
end

---@class nn.functional.Interpolation
---@field size? integer|integer[] of the result; give either this or `scaleFactor`
---@field scaleFactor? number|number[]
---@field mode? 'nearest'|'nearest-exact'|'area'|'linear'|'bilinear'|'bicubic'|'lanczos'|'trilinear'
---@field alignCorners? boolean makes the centres of the outermost pixels meet, not their edges
---@field recomputeScaleFactor? boolean samples by the rounded sizes, not by `scaleFactor`
---@field antialias? boolean widens the filter when shrinking images; 'lanczos' needs it

local readInterpolate = option.reader('interpolate', {
   size = settings.WHOLES,
   scaleFactor = option.union(option.number, option.listOf(option.number)),
   mode = { option.oneOf(MODES), 'nearest' },
   alignCorners = option.flag,
   recomputeScaleFactor = false,
   antialias = false,
})

local function perDimension(value, dims, check, name)
   if type(value) == 'table' and #value ~= dims then
      TH.raise('%s: expected %d values, got %d', name, dims, #value)
   end
   local list = {}
   for d = 1, dims do
      list[d] = check(type(value) == 'table' and value[d] or value, name)
   end
   return list
end

local function methodOf(how, dims)
   local mode = how.mode
   if dims < 1 or dims > 3 or dims ~= (mode.dims or dims) then
      TH.raise('interpolate: "%s" cannot resize a tensor of %d dimensions', mode.name, dims + 2)
   end
   if how.alignCorners ~= nil and not mode.dims or how.alignCorners and not mode.plain then
      TH.raise('interpolate: alignCorners does not apply to "%s"', mode.name)
   end
   return mode[how.antialias and 'smooth' or 'plain']
      or TH.raise('interpolate: antialias cannot be %s for "%s"', how.antialias, mode.name)
end

---Resizes the dimensions of x after its batch and its channels, by default to the nearest element.
---@param x torch.Tensor
---@param options nn.functional.Interpolation
---@return torch.Tensor
function F.interpolate(x, options)
   local how, dims = readInterpolate(options), tensor(x, 'interpolate'):dim() - 2
   local method, sizes, factors = methodOf(how, dims), {}, nil
   if (how.size == nil) == (how.scaleFactor == nil) or how.size and how.recomputeScaleFactor then
      TH.raise('interpolate: give either size, or scaleFactor and perhaps recomputeScaleFactor')
   elseif how.size then
      sizes = perDimension(how.size, dims, arguments.whole, "interpolate's size")
   else
      factors = perDimension(how.scaleFactor, dims, arguments.number, "interpolate's scaleFactor")
      for d = 1, dims do
         sizes[d] = math.floor(x:size(d + 2) * factors[d])
      end
   end
   if method == 'area' then return resample.adaptiveAveragePool(x, sizes) end
   if how.recomputeScaleFactor then factors = nil end
   return resample.interpolate(x, sizes, method, how.alignCorners, factors)
end
