---Padding, interpolation and pooling to a given size (TH/resample.h), for layers and for
---`nn.functional`. Lists have an entry for each of the last dimensions, outermost first.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C, scope, adopt, apply, tensor =
   TH.C, TH.scope, handles.adopt, handles.apply, arguments.tensor

local resample = {}

local PADDINGS = {
   constant = C.TH_PAD_CONSTANT,
   reflect = C.TH_PAD_REFLECT,
   replicate = C.TH_PAD_REPLICATE,
   circular = C.TH_PAD_CIRCULAR,
}

local INTERPOLATIONS = {
   nearest = C.TH_INTERPOLATE_NEAREST,
   linear = C.TH_INTERPOLATE_LINEAR,
   cubic = C.TH_INTERPOLATE_CUBIC,
   nearestExact = C.TH_INTERPOLATE_NEAREST_EXACT,
   smoothLinear = C.TH_INTERPOLATE_SMOOTH_LINEAR,
   smoothCubic = C.TH_INTERPOLATE_SMOOTH_CUBIC,
   smoothLanczos = C.TH_INTERPOLATE_SMOOTH_LANCZOS,
}

local indices = ffi.new('THTensor *[1]')

---@return any array an int64_t *, valid for as long as a shape of `arguments` is
local function integers(list, dims, name)
   local array = arguments.newShape(dims, name).size
   for d = 1, dims do
      array[d - 1] = arguments.integer(list[d], name)
   end
   return array
end

local function numbers(list, dims, name)
   local array = ffi.new('double[?]', dims)
   for d = 1, dims do
      array[d - 1] = arguments.number(list[d], name)
   end
   return array
end

local function choose(modes, mode, name)
   return modes[mode] or TH.raise('%s: unknown mode %s', name, arguments.describe(mode))
end

---@param x torch.Tensor
---@param before integer[] how much to add before each dimension, or if negative to crop
---@param after integer[]
---@param mode? 'constant'|'reflect'|'replicate'|'circular' the first by default
---@param value? number the constant, 0 by default
---@return torch.Tensor
function resample.pad(x, before, after, mode, value)
   return apply(
      C.TH_pad,
      tensor(x, 'pad'),
      #before,
      integers(before, #before, 'pad'),
      integers(after, #before, 'pad'),
      choose(PADDINGS, mode or 'constant', 'pad'),
      arguments.number(value or 0, 'pad')
   )
end

---@param x torch.Tensor
---@param sizes integer[]
---@param mode string a key of INTERPOLATIONS
---@param alignCorners? boolean
---@param factors? number[] the magnifications from which the sizes were rounded down
---@return torch.Tensor
function resample.interpolate(x, sizes, mode, alignCorners, factors)
   local name = 'interpolate'
   return apply(
      C.TH_interpolate,
      tensor(x, name),
      #sizes,
      integers(sizes, #sizes, name),
      factors and numbers(factors, #sizes, name) or nil,
      choose(INTERPOLATIONS, mode, name),
      not not alignCorners
   )
end

---The arguments that the poolings start with.
local function resizing(x, sizes, name)
   return tensor(x, name), #sizes, integers(sizes, #sizes, name)
end

---@param x torch.Tensor
---@param sizes integer[]
---@return torch.Tensor
function resample.adaptiveAveragePool(x, sizes)
   return apply(C.TH_adaptiveAveragePool, resizing(x, sizes, 'adaptiveAveragePool'))
end

local function withIndices(op, ...)
   local maxima = op(scope, ...)
   if maxima == nil then return nil end
   return adopt(maxima), adopt(indices[0])
end

---@param x torch.Tensor
---@param sizes integer[]
---@return torch.Tensor maxima
---@return torch.Tensor indices an IntTensor of their positions in their planes
function resample.adaptiveMaxPool(x, sizes)
   local _, dims, array = resizing(x, sizes, 'adaptiveMaxPool')
   return TH.call(withIndices, C.TH_adaptiveMaxPool, x, dims, array, indices)
end

---@param x torch.Tensor
---@param sizes integer[]
---@param window integer[]
---@param phases torch.Tensor planes x dimensions, in [0, 1)
---@return torch.Tensor maxima
---@return torch.Tensor indices
function resample.fractionalMaxPool(x, sizes, window, phases)
   local name = 'fractionalMaxPool'
   local _, dims, array = resizing(x, sizes, name)
   local lengths = integers(window, dims, name)
   tensor(phases, name)
   return TH.call(withIndices, C.TH_fractionalMaxPool, x, dims, array, lengths, phases, indices)
end

---@param x torch.Tensor
---@param sizes integer[] those of the planes that were pooled
---@param places torch.Tensor the indices that the pooling gave
---@return torch.Tensor
function resample.maxUnpool(x, sizes, places)
   local _, dims, array = resizing(x, sizes, 'maxUnpool')
   return apply(C.TH_maxUnpool, x, dims, array, tensor(places, 'maxUnpool'))
end

return resample
