---Tensors of a given shape, or in that of another.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local C, apply, header, tensor = TH.C, handles.apply, handles.header, arguments.tensor

---@class torch
local construct = {}

---@class torch.MakingOptions
---@field dtype? string the name of a tensor class
---@field device? string `'cpu'`, `'cuda'`, `'cuda:2'` and so on, which overrules that of `dtype`
---@field requiresGrad? boolean whether autograd tracks the result

---@class torch.DrawingOptions: torch.MakingOptions
---@field generator? torch.Generator

local function readerOf(name, generator)
   return option.reader(name, {
      dtype = settings.TYPE,
      device = settings.DEVICE,
      requiresGrad = false,
      generator = generator,
   })
end

local function finished(x, how) return how.requiresGrad and x:requireGrad() or x end

local function filled(name, dtype, device, shape, value)
   value = option.read(name, 'the value', option.number, value)
   if not handles.types[dtype].isFloating then value = math.modf(value) end
   return apply(C.TH_full, dtype, device, shape, settings.fitting(value, dtype))
end

local readFull = readerOf('full')

---A tensor with `value` in every element. With no sizes it is a scalar.
---```lua
---print(torch.full({ 2, 2 }, 7)) --> {{7, 7}, {7, 7}}
---```
---@param size integer[]|torch.Storage
---@param value number
---@param options? torch.MakingOptions the type is `torch.Tensor`'s by default
---@return torch.Tensor
function construct.full(size, value, options)
   local how = readFull(options)
   local each = how.dtype or handles.default
   local device, shape = how.device or each.device(), settings.shape(size, 'full')
   return finished(filled('full', each.dtype, device, shape, value), how)
end

---The type, the device and the shape of a tensor like x. One on a device stays there by default.
local function like(x, how)
   local own, each = header(x), how.dtype
   local device = each and own.device == C.TH_CPU and each.device() or own.device
   return each and each.dtype or own.dtype, how.device or device, arguments.shapeOf(x)
end

---@return fun(x: torch.Tensor, options?: torch.MakingOptions): torch.Tensor
local function constantLike(name, value)
   local read = readerOf(name)
   return function(x, options)
      local how = read(options)
      local dtype, device, shape = like(tensor(x, name), how)
      return finished(apply(C.TH_full, dtype, device, shape, value), how)
   end
end

---It has the sizes of x, and by default its type and its device.
---```lua
---print(torch.zerosLike(torch.FloatTensor(2)):type()) --> torch.FloatTensor
---```
---@function torch.zerosLike A tensor of zeros.
---@function torch.onesLike A tensor of ones.
construct.zerosLike, construct.onesLike = constantLike('zerosLike', 0), constantLike('onesLike', 1)

local readFullLike = readerOf('fullLike')

---Like `torch.zerosLike`, with `value` in every element.
---@param x torch.Tensor
---@param value number
---@param options? torch.MakingOptions
---@return torch.Tensor
function construct.fullLike(x, value, options)
   local how = readFullLike(options)
   local dtype, device, shape = like(tensor(x, 'fullLike'), how)
   return finished(filled('fullLike', dtype, device, shape, value), how)
end

local GENERATOR = {
   text = 'a torch.Generator',
   accepts = function(value) return handles.kindOf(value) == 'generator' end,
   convert = arguments.generator,
}

---@return fun(x: torch.Tensor, options?: torch.DrawingOptions): torch.Tensor
local function drawnLike(name, distribution)
   local read = readerOf(name, GENERATOR)
   return function(x, options)
      local how = read(options)
      local dtype, device, shape = like(tensor(x, name), how)
      if not handles.types[dtype].isFloating then
         TH.raise(
            '%s: cannot draw a torch.%sTensor; give a floating dtype',
            name,
            handles.types[dtype].name
         )
      end
      local draws = apply(C.TH_random, how.generator, distribution, dtype, device, shape, 0, 1, nil)
      return finished(draws, how)
   end
end

---It has the sizes of x, and by default its type and its device.
---@function torch.randLike Uniform draws from [0, 1).
---@function torch.randnLike Standard normal draws.
construct.randLike, construct.randnLike =
   drawnLike('randLike', C.TH_UNIFORM), drawnLike('randnLike', C.TH_NORMAL)

local readMeshgrid = option.reader('meshgrid', { indexing = { option.either('ij', 'xy'), 'ij' } })

---A view of the vector x that lies along one axis of a grid, and repeats along the others.
local function spreadOver(x, axis, sizes)
   local line = arguments.newShape(#sizes, 'meshgrid')
   for d = 1, #sizes do
      line.size[d - 1] = d == axis and sizes[d] or 1
   end
   return apply(C.TH_expand, apply(C.TH_view, x, line), settings.shape(sizes, 'meshgrid'))
end

local function gridsOf(vectors, options)
   local swaps = readMeshgrid(options).indexing == 'xy' and #vectors > 1
   local axes, sizes, grids = {}, {}, {}
   for i = 1, math.max(#vectors, 1) do
      local x = tensor(vectors[i], 'meshgrid')
      if header(x).dim > 1 then
         TH.raise('meshgrid: tensor %d has %d dimensions, and is no vector', i, x:dim())
      elseif getmetatable(x) ~= getmetatable(vectors[1]) then
         TH.raise('meshgrid: cannot mix a %s with a %s', vectors[1]:type(), x:type())
      end
      axes[i] = swaps and i <= 2 and 3 - i or i
      sizes[axes[i]] = x:nElement()
   end
   for i, x in ipairs(vectors) do
      grids[i] = spreadOver(x, axes[i], sizes)
   end
   return grids
end

---For each vector, a view with its coordinate at every point of the grid that they all span. A list
---of vectors gives a list, and separate ones give separate results. With `{ indexing = 'xy' }`
---last, the first two dimensions are swapped.
---```lua
---local rows, columns = torch.meshgrid(torch.range(1, 2), torch.range(1, 3))
---print(rows, columns) --> {{1, 1, 1}, {2, 2, 2}} {{1, 2, 3}, {1, 2, 3}}
---```
---@param ... torch.Tensor|table
---@return any ...
function construct.meshgrid(...)
   local given = { ... }
   if type(given[1]) == 'table' then return gridsOf(...) end
   local options = type(given[#given]) == 'table' and table.remove(given) or nil
   return unpack(gridsOf(given, options))
end

return construct
