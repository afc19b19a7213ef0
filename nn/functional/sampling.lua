---Reading images at the points of a grid, and as patches.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local C, apply, tensor = TH.C, handles.apply, arguments.tensor

---@class nn.functional
local F = {}

---@class nn.functional.GridSampling
---@field mode? 'bilinear'|'nearest'|'bicubic' the last is for images alone
---@field paddingMode? 'zeros'|'border'|'reflection' what lies outside
---@field alignCorners? boolean makes -1 and 1 the centres of the outermost pixels, not their edges

local MODE = option.oneOf {
   bilinear = C.TH_INTERPOLATE_LINEAR,
   nearest = C.TH_INTERPOLATE_NEAREST,
   bicubic = C.TH_INTERPOLATE_CUBIC,
}
local PADDING = option.oneOf {
   zeros = C.TH_PAD_CONSTANT,
   border = C.TH_PAD_REPLICATE,
   reflection = C.TH_PAD_REFLECT,
}
local readGridSample = option.reader(
   'gridSample',
   { mode = { MODE, 'bilinear' }, paddingMode = { PADDING, 'zeros' }, alignCorners = false }
)

---Interpolates images or volumes at points whose coordinates go from -1 to 1, with the one along
---the width first. A coordinate that is NaN gives NaN.
---```lua
---local image = torch.Tensor({ 10, 20 }):view(1, 1, 1, 2)
---print(nn.functional.gridSample(image, torch.zeros(1, 1, 1, 2)):item()) --> 15
---```
---@param x torch.Tensor batch x channels x [depth x] height x width
---@param grid torch.Tensor batch x the result's [depth x] height x width x 2 or 3 coordinates
---@param options? nn.functional.GridSampling
---@return torch.Tensor
function F.gridSample(x, grid, options)
   local how, name = readGridSample(options), 'gridSample'
   local sampling = ffi.new('THGridSampling', how.mode, how.paddingMode, how.alignCorners)
   return apply(C.TH_gridSample, tensor(x, name), tensor(grid, name), sampling)
end

local readAffineGrid = option.reader('affineGrid', { alignCorners = false })

---The grid with which `gridSample` applies affine maps. They take the result's coordinates to those
---of the input.
---@param theta torch.Tensor batch x 2 x 3, or batch x 3 x 4 for volumes
---@param size integer[]|torch.Storage that of the sampled result
---@param options? { alignCorners?: boolean } as for `gridSample`
---@return torch.Tensor
function F.affineGrid(theta, size, options)
   local name, alignCorners = 'affineGrid', readAffineGrid(options).alignCorners
   return apply(C.TH_affineGrid, tensor(theta, name), settings.shape(size, name), alignCorners)
end

---@class nn.functional.Patches
---@field stride? integer|integer[] 1 by default
---@field padding? integer|integer[] zeros on each side, none by default
---@field dilation? integer|integer[] 1 by default

local PAIR = option.union(option.whole, option.listOf(option.whole, 2))

local function pair(value)
   return type(value) == 'table' and { value[1], value[2] } or { value, value }
end

---@return fun(kernelSize: any, options?: table): any patches a THPatches
local function patchReader(name)
   local read =
      option.reader(name, { stride = { PAIR, 1 }, padding = { PAIR, 0 }, dilation = { PAIR, 1 } })
   return function(kernelSize, options)
      local how, size = read(options), option.read(name, 'kernelSize', PAIR, kernelSize)
      return ffi.new(
         'THPatches',
         pair(size),
         pair(how.stride),
         pair(how.padding),
         pair(how.dilation)
      )
   end
end

local readUnfold, readFold = patchReader 'unfold', patchReader 'fold'

---Copies each patch that a sliding window covers into a column: ([batch,] channels, height, width)
---becomes ([batch,] channels x the window's size, places).
---```lua
---print(nn.functional.unfold(torch.zeros(8, 3, 32, 32), 4, { stride = 4 }):size()) --> {8, 48, 64}
---```
---@param x torch.Tensor
---@param kernelSize integer|integer[]
---@param options? nn.functional.Patches
---@return torch.Tensor
function F.unfold(x, kernelSize, options)
   return apply(C.TH_unfoldPatches, tensor(x, 'unfold'), readUnfold(kernelSize, options))
end

---The adjoint of `F.unfold`: puts the patches back, and adds them up where they overlap.
---@param x torch.Tensor
---@param outputSize integer|integer[] the images' height and width
---@param kernelSize integer|integer[]
---@param options? nn.functional.Patches
---@return torch.Tensor
function F.fold(x, outputSize, kernelSize, options)
   local size = pair(option.read('fold', 'outputSize', PAIR, outputSize))
   return apply(
      C.TH_foldPatches,
      tensor(x, 'fold'),
      size[1],
      size[2],
      readFold(kernelSize, options)
   )
end

return F
