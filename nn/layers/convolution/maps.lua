---Convolutions in which a table lists the pairs of planes that are connected.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local initial = require 'nn.layers.internal.initial'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local spatial = require 'nn.layers.internal.spatial'
local tree = require 'torch.internal.tree'
local window = require 'nn.layers.internal.window'

---A 2D convolution with a kernel for each row of a connection table (see nn.tables).
---@class nn.SpatialConvolutionMap: nn.Module
---@field connTable torch.Tensor
---@field weight torch.Tensor connections x kH x kW
---@field bias torch.Tensor
local Map, parent = torch.class('nn.SpatialConvolutionMap', 'nn.Module')

---@param connTable torch.Tensor a row for each connection: its input plane and its output plane
---@param kW integer the kernel's width
---@param kH integer and height
---@param dW? integer the step across, 1 by default
---@param dH? integer and down
function Map:__init(connTable, kW, kH, dW, dH)
   parent.__init(self)
   local isTable = torch.isTensor(connTable) and connTable:dim() == 2 and connTable:size(2) == 2
   if not (isTable and connTable:min() >= 1) then
      local format = '%s: expected a matrix with two plane numbers in each row, got %s'
      TH.raise(format, torch.type(self), tree.describe(connTable))
   end
   self.connTable, self.kW, self.kH, self.dW, self.dH = connTable, kW, kH, dW or 1, dH or 1
   self.nInputPlane, self.nOutputPlane = connTable:select(2, 1):max(), connTable:select(2, 2):max()
   window.checkFields(self, 1, 'nInputPlane', 'nOutputPlane', 'kW', 'kH', 'dW', 'dH')
   self:addParameter('weight', torch.Tensor(connTable:size(1), kH, kW))
   self:addParameter('bias', torch.Tensor(self.nOutputPlane))
   self:reset()
end

---@param deviation? number by default it suits the number of connections to each output plane
function Map:reset(deviation)
   if deviation then return initial.uniform(self, 1, deviation) end
   local targets, connections = self.connTable:select(2, 2):totable(), {}
   for _, plane in ipairs(targets) do
      connections[plane] = (connections[plane] or 0) + 1
   end
   local function draw(parameter, row, plane)
      local bound = 1 / math.sqrt(self.kW * self.kH * (connections[plane] or 1))
      parameter:detach():narrow(1, row, 1):uniform(-bound, bound)
   end
   for row, plane in ipairs(targets) do
      draw(self.weight, row, plane)
   end
   for plane = 1, self.nOutputPlane do
      draw(self.bias, plane, plane)
   end
end

---Shrinks the parameters by this fraction of themselves.
---@param decay number
function Map:decayParameters(decay)
   self.weight:detach():mul(1 - decay)
   self.bias:detach():mul(1 - decay)
end

---The kernels as nOutputPlane x nInputPlane x kH x kW, with zeros where planes are not connected.
local function denseWeight(module)
   local rows, inputs, outputs = module.connTable:long(), module.nInputPlane, module.nOutputPlane
   local places = ops.add(rows:select(2, 1), ops.affine(rows:select(2, 2), inputs, -inputs))
   local shape = arguments.shape('weight', outputs * inputs, module.kH, module.kW)
   local dense = ops.indexAdd(ops.zeros(module.weight, shape), 0, places, module.weight)
   return dense:view(outputs, inputs, module.kH, module.kW)
end

---Convolves a plane for each connection by itself, and sums the results into their output planes.
local function convolveEach(module, convolve, input, how)
   local rows, dim = module.connTable:long(), input:dim() - 3
   local kernels = ops.unsqueeze(module.weight, 1)
   how.groups = rows:size(1)
   local each = convolve(2, ops.indexSelect(input, dim, rows:select(2, 1)), kernels, nil, how)
   local sizes = each:size()
   sizes[dim + 1] = module.nOutputPlane
   return ops.indexAdd(module.bias:view(-1, 1, 1):expand(sizes), dim, rows:select(2, 2), each)
end

local function compute(module, input, transposed)
   window.checkInput(module, input, 3)
   -- Planes after the last that the table names are ignored, as a random table may well omit some.
   local planes = input:dim() - 2
   if input:size(planes) > module.nInputPlane then
      input = input:narrow(planes, 1, module.nInputPlane)
   end
   window.checkSize(module, input, -3, module.nInputPlane, 'planes')
   local how = window.settings(module, 2)
   local convolve = transposed and spatial.transposedConvolution or spatial.convolution
   -- A dense weight is faster unless it is nearly all zeros.
   if module.connTable:size(1) <= math.max(module.nInputPlane, module.nOutputPlane) then
      return convolveEach(module, convolve, input, how)
   end
   local weight = denseWeight(module)
   return convolve(2, input, transposed and weight:transpose(1, 2) or weight, module.bias, how)
end

function Map:compute(input) return compute(self, input, false) end

Map.type = narrow.keepingWhole('connTable')

---The transposed convolution with a connection table. It is made like nn.SpatialConvolutionMap.
---@class nn.SpatialFullConvolutionMap: nn.Module
local FullMap = torch.class('nn.SpatialFullConvolutionMap', 'nn.Module')

FullMap.__init, FullMap.reset, FullMap.type = Map.__init, Map.reset, Map.type

function FullMap:compute(input) return compute(self, input, true) end
