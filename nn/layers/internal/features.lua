---What the layers that take vectors of features have in common.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local narrow = require 'nn.layers.internal.narrow'
local ops = require 'nn.internal.ops'
local tree = require 'torch.internal.tree'

local features = {}

---A size given to a constructor.
---@param module nn.Module
---@param size any
---@return integer
function features.size(module, size)
   local checked = arguments.integer(size, module.__typename)
   if checked < 1 then
      TH.raise('%s: a size must be positive, not %s', module.__typename, arguments.describe(size))
   end
   return checked
end

---Checks that the input is a vector of `count` features, or a matrix with such rows.
---@param module nn.Module
---@param input any
---@param count integer
---@return torch.Tensor input
function features.check(module, input, count)
   local dim = torch.isTensor(input) and input:dim()
   if dim ~= 1 and dim ~= 2 or input:size(dim) ~= count then
      TH.raise(
         '%s: expected a vector of %d features or a batch of them, got %s',
         module.__typename,
         count,
         tree.describe(input)
      )
   end
   return input
end

---A batch of sparse vectors, with an element in each field for each entry.
---@class nn.internal.Sparse
---@field samples torch.Tensor which vector it belongs to
---@field keys torch.Tensor where it is in that vector
---@field values torch.Tensor
---@field count integer the number of vectors

---@param lengths integer[] how many entries each vector has
---@param keys torch.Tensor
---@param values torch.Tensor
---@return nn.internal.Sparse
function features.sparse(lengths, keys, values)
   local samples = {}
   for sample, length in ipairs(lengths) do
      for _ = 1, length do
         samples[#samples + 1] = sample
      end
   end
   return { samples = torch.LongTensor(samples), keys = keys, values = values, count = #lengths }
end

---batch * weight + bias, at the cost of the entries alone.
---@param batch nn.internal.Sparse
---@param weight torch.Tensor with a row for each key
---@param bias torch.Tensor
---@return torch.Tensor
function features.sparseProduct(batch, weight, bias)
   local biases = ops.expand(bias, arguments.shape('the output', batch.count, bias:size(1)))
   if batch.keys:nElement() == 0 then return ops.clone(biases) end
   local rows, values = ops.indexSelect(weight, 0, batch.keys), ops.unsqueeze(batch.values, 1)
   local terms = ops.mul(narrow.widened(rows), narrow.widened(values))
   return narrow.like(ops.indexAdd(narrow.widened(biases), 0, batch.samples, terms), bias)
end

---The gradient of an output of `count` rows, as a matrix.
---@param module nn.Module
---@param gradOutput any
---@param count integer
---@param like torch.Tensor a parameter with the gradient's type, and its width as the last size
---@return torch.Tensor
function features.gradientRows(module, gradOutput, count, like)
   local width = like:size(like:dim())
   if not torch.isTensor(gradOutput) or gradOutput:nElement() ~= count * width then
      local text = '%s: the output has %d rows of %d, so gradOutput cannot be %s'
      TH.raise(text, module.__typename, count, width, tree.describe(gradOutput))
   end
   gradOutput = narrow.like(gradOutput:detach(), like)
   return ops.reshape(gradOutput, arguments.shape('gradOutput', count, width))
end

---The same for the result of `sparseProduct`.
---@param module nn.Module
---@param batch nn.internal.Sparse
---@param gradOutput any
---@return torch.Tensor
function features.sparseGradOutput(module, batch, gradOutput)
   return features.gradientRows(module, gradOutput, batch.count, module.bias)
end

---Each row of a matrix, scaled to a length of 1. A row of zeros stays as it is.
---@param rows torch.Tensor
---@return torch.Tensor
function features.directions(rows)
   return ops.softNormalize(rows, 2, TH.C.TH_dimOf(rows, 1), 1e-6, 2)
end

return features
