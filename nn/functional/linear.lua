---Products, and the look-ups that stand for a product with one-hot vectors.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local ops = require 'nn.internal.ops'
local option = require 'torch.internal.options'
local settings = require 'torch.internal.settings'

local C, tensor = TH.C, arguments.tensor

---@class nn.functional
local F = nn.functional

---The matrix product over the last two dimensions, with the others broadcast. A vector counts as a
---row on the left and as a column on the right.
---```lua
---print(nn.functional.matmul(torch.ones(5, 2, 3), torch.ones(3, 4)):size()) --> {5, 2, 4}
---```
---@param a torch.Tensor
---@param b torch.Tensor
---@return torch.Tensor
function F.matmul(a, b) return ops.matmul(a, tensor(b, 'matmul')) end

---Einstein's summation: `F.einsum('bij,bjk->bik', a, b)`. "..." stands for unnamed dimensions.
---Without "->", the result has those and then the letters that occur once, in ASCII order.
---@param equation string
---@param ... torch.Tensor|torch.Tensor[] the operands, or one list of them
---@return torch.Tensor
function F.einsum(equation, ...)
   if type(equation) ~= 'string' or equation:find('\0', 1, true) then
      TH.raise('einsum: expected an equation, got %s', arguments.describe(equation))
   end
   local operands = select('#', ...) == 1 and settings.list(...) or { ... }
   local array, count = arguments.tensorList(operands, 'einsum')
   return handles.applyToList(operands, C.TH_einsum, equation, count, array)
end

local readLinear = option.reader('linear', { bias = option.tensor })

---x weight' + bias, over the last dimension of x.
---@param x torch.Tensor
---@param weight torch.Tensor a matrix, or a vector if the result is to lose that dimension
---@param options? { bias?: torch.Tensor }
---@return torch.Tensor
function F.linear(x, weight, options)
   local bias = readLinear(options).bias or false
   if handles.header(tensor(weight, 'linear')).dim ~= 1 then return ops.linear(x, weight, bias) end
   return ops.squeeze(ops.linear(x, ops.unsqueeze(weight, 0), bias), -1)
end

---@class nn.functional.Embedding
---@field paddingIdx? integer a row that gets no gradient; a negative one counts from the end
---@field maxNorm? number the rows that are read are first scaled down to this norm, in `weight`
---@field normType? number the p of that norm, 2 by default
---@field scaleGradByFreq? boolean divides each row's gradient by how often it is read
---@field sparse? boolean keeps only the rows that were read in the weight's gradient

local readEmbedding = option.reader('embedding', {
   paddingIdx = option.whole,
   maxNorm = option.number,
   normType = 2,
   scaleGradByFreq = false,
   sparse = false,
})

local function paddingRow(weight, index)
   if not index then return 0 end
   local rows = tonumber(handles.header(weight).size[0])
   if index == 0 or math.abs(index) > rows then
      TH.raise('embedding: paddingIdx is %d, but the weight has %d rows', index, rows)
   end
   return index > 0 and index or rows + 1 + index
end

---Replaces each index by that row of `weight`.
---@param indices torch.Tensor a LongTensor or an IntTensor of any shape
---@param weight torch.Tensor
---@param options? nn.functional.Embedding
---@return torch.Tensor
function F.embedding(indices, weight, options)
   local how = readEmbedding(options)
   tensor(indices, 'embedding')
   local padding = paddingRow(tensor(weight, 'embedding'), how.paddingIdx)
   if how.maxNorm then
      TH.call(C.TH_renormRows, TH.scope, weight, indices, how.normType, how.maxNorm)
   end
   return handles.apply(
      how.sparse and C.TH_sparseEmbedding or C.TH_embedding,
      weight,
      indices,
      padding,
      how.scaleGradByFreq
   )
end

local readOneHot = option.reader('oneHot', { numClasses = option.whole })

---Replaces each index by a vector of zeros with a 1 there, as long as the largest index by default.
---@param indices torch.Tensor a LongTensor, as is the result
---@param options? { numClasses?: integer }
---@return torch.Tensor
function F.oneHot(indices, options)
   local classes = readOneHot(options).numClasses
   return ops.oneHot(indices, classes or -1)
end
