---Convolution and pooling for layers and for `nn.functional`. Settings are lists with an entry for
---each spatial dimension, outermost first, or one number for all. An input may lack the batch
---dimension.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'

local C, scope, header, adopt = TH.C, TH.scope, handles.header, handles.adopt
local tensor, optionalTensor = arguments.tensor, arguments.optionalTensor

local spatial = {}

---@alias nn.internal.Setting integer|integer[]

-- TH copies these during the call, so one of each serves all.
local convolution = ffi.new('THConvolution') --[[@as any]]
local pooling = ffi.new('THPooling') --[[@as any]]
local extra, indices = ffi.new('int64_t[3]'), ffi.new('THTensor *[1]')

---@param setting? nn.internal.Setting
local function fill(array, dims, setting, default, name)
   local list = type(setting) == 'table' and setting
   if list and #list ~= dims then TH.raise('%s needs %d values, not %d', name, dims, #list) end
   for d = 1, dims do
      array[d - 1] = arguments.integer(list and list[d] or setting or default, name)
   end
end

---@class nn.internal.Convolution
---@field stride? nn.internal.Setting
---@field padding? nn.internal.Setting
---@field dilation? nn.internal.Setting
---@field groups? integer
---@field outputPadding? nn.internal.Setting

---@param how nn.internal.Convolution
local function describeConvolution(dims, how)
   fill(convolution.stride, dims, how.stride, 1, 'the stride')
   fill(convolution.padding, dims, how.padding, 0, 'the padding')
   fill(convolution.dilation, dims, how.dilation, 1, 'the dilation')
   convolution.groups = arguments.integer(how.groups or 1, 'groups')
end

---The padding with which a convolution of stride 1 keeps the size of a dimension.
---@param size integer the kernel's
---@param dilation integer
---@return integer before
---@return integer after
function spatial.samePadding(size, dilation)
   local total = math.max(dilation * (size - 1), 0)
   return math.floor(total / 2), math.ceil(total / 2)
end

local function convolve(op, dims, x, weight, bias, ...)
   if header(x).dim ~= dims + 1 then return adopt(op(scope, x, weight, bias, convolution, ...)) end
   local batch = op(scope, C.TH_unsqueeze(scope, x, 0), weight, bias, convolution, ...)
   return adopt(C.TH_squeeze(scope, batch, 0))
end

local function checkConvolution(dims, x, weight, bias)
   if header(tensor(weight, 'convolution')).dim ~= dims + 2 then
      TH.raise('convolution: expected weights of %d dimensions, got %d', dims + 2, weight:dim())
   end
   return dims, tensor(x, 'convolution'), weight, optionalTensor(bias, 'convolution')
end

---@param dims 1|2|3
---@param x torch.Tensor
---@param weight torch.Tensor
---@param bias? torch.Tensor
---@param how nn.internal.Convolution
---@return torch.Tensor
function spatial.convolution(dims, x, weight, bias, how)
   checkConvolution(dims, x, weight, bias)
   describeConvolution(dims, how)
   return TH.call(convolve, C.TH_convolution, dims, x, weight, bias)
end

---@param dims 1|2|3
---@param x torch.Tensor
---@param weight torch.Tensor
---@param bias? torch.Tensor
---@param how nn.internal.Convolution
---@return torch.Tensor
function spatial.transposedConvolution(dims, x, weight, bias, how)
   checkConvolution(dims, x, weight, bias)
   describeConvolution(dims, how)
   fill(extra, dims, how.outputPadding, 0, 'the output padding')
   return TH.call(convolve, C.TH_transposedConvolution, dims, x, weight, bias, extra)
end

---@class nn.internal.Pooling
---@field stride? nn.internal.Setting by default the size
---@field padding? nn.internal.Setting
---@field dilation? nn.internal.Setting
---@field ceilMode? boolean
---@field countIncludePad? boolean true by default
---@field divisorOverride? number what an average divides by, whatever its window

---@param how nn.internal.Pooling
local function describePooling(dims, x, size, how)
   local given = tensor(x, 'pooling'):dim()
   if given ~= dims + 1 and given ~= dims + 2 then
      TH.raise(
         'pooling: expected an input of %d or %d dimensions, got %d',
         dims + 1,
         dims + 2,
         given
      )
   end
   pooling.dims, pooling.ceil, pooling.countPadding =
      dims, not not how.ceilMode, how.countIncludePad ~= false
   fill(pooling.size, dims, size, nil, 'the kernel size')
   fill(pooling.stride, dims, how.stride or size, nil, 'the stride')
   fill(pooling.padding, dims, how.padding, 0, 'the padding')
   fill(pooling.dilation, dims, how.dilation, 1, 'the dilation')
end

local function maxPool(x)
   local maxima = C.TH_maxPool(scope, x, pooling, indices)
   return adopt(maxima), adopt(indices[0])
end

---@param dims 1|2|3
---@param x torch.Tensor
---@param size nn.internal.Setting
---@param how nn.internal.Pooling
---@return torch.Tensor maxima
---@return torch.Tensor indices an IntTensor of their positions in their planes
function spatial.maxPool(dims, x, size, how)
   describePooling(dims, x, size, how)
   return TH.call(maxPool, x)
end

---@param dims 1|2|3
---@param x torch.Tensor
---@param size nn.internal.Setting
---@param how nn.internal.Pooling
---@return torch.Tensor
function spatial.averagePool(dims, x, size, how)
   describePooling(dims, x, size, how)
   if how.divisorOverride then
      return handles.apply(C.TH_sumPool, x, pooling, how.divisorOverride)
   end
   return handles.apply(C.TH_averagePool, x, pooling)
end

return spatial
