local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'

local describe = arguments.describe

---Counts how often each class is taken for each other. `updateValids` computes the scores.
---@class optim.ConfusionMatrix
---@field mat torch.Tensor the counts, with a row for each target and a column for each prediction
---@field valids torch.Tensor the share of each class predicted rightly; NaN if none was seen
---@field unionvalids torch.Tensor each class's intersection over union
---@field totalValid number the share of all predictions that were right
---@field averageValid number the mean of `valids` over the classes seen
---@field averageUnionValid number likewise for `unionvalids`
---@field nclasses integer
---@field classes string[]
local ConfusionMatrix = torch.class('optim.ConfusionMatrix')

---@param nclasses integer|string[] the number of classes, or their names
---@param classes? string[]
function ConfusionMatrix:__init(nclasses, classes)
   local names = type(nclasses) == 'table' and nclasses or nil
   local n = names and #names or arguments.integer(nclasses, 'ConfusionMatrix')
   if n < 1 then TH.raise('ConfusionMatrix: expected at least one class, got %d', n) end
   self.nclasses, self.classes, self.mat = n, names or classes or {}, torch.LongTensor(n, n)
   self.valids, self.unionvalids = torch.FloatTensor(n), torch.FloatTensor(n)
   self:zero()
end

---Forgets all that was added.
function ConfusionMatrix:zero()
   self.mat:zero()
   self.valids:zero()
   self.unionvalids:zero()
   self.totalValid, self.averageValid, self.averageUnionValid = 0, 0, 0
end

local function checkClass(self, class, role)
   if class >= 1 and class < self.nclasses + 1 then return end
   TH.raise('ConfusionMatrix: the %s %s is not a class from 1 to %d', role, class, self.nclasses)
end

---Counts pairs of classes from two lists: all of them, or none if one is out of range.
local function count(self, predictions, targets)
   if #predictions ~= #targets then
      TH.raise('ConfusionMatrix: got %d predictions and %d targets', #predictions, #targets)
   end
   local cells = {}
   for i, target in ipairs(targets) do
      if target > 0 or target ~= target then
         checkClass(self, target, 'target')
         checkClass(self, predictions[i], 'prediction')
         cells[#cells + 1] = (math.floor(target) - 1) * self.nclasses + math.floor(predictions[i])
      end
   end
   local counts = self.mat:view(-1)
   for _, cell in ipairs(cells) do
      counts[cell] = counts[cell] + 1
   end
end

---The class that a number or a vector of scores stands for.
local function classOf(self, value, role)
   if type(value) == 'number' then return value end
   if not torch.isTensor(value) or value:nElement() == 0 then
      TH.raise('add: the %s must be a class or scores, not %s', role, describe(value))
   end
   -- One element cannot be the scores of several classes.
   if value:dim() == 0 or value:nElement() == 1 and self.nclasses > 1 then return value:item() end
   if value:size(1) > 1 and value:nElement() > value:size(1) then
      TH.raise('add: the %s has %d dimensions; use batchAdd for a batch', role, value:dim())
   end
   return select(2, value:detach():contiguous():view(-1):max(1)):item()
end

---Adds one sample. A target of 0 or less is missing, and is not counted.
---@param prediction integer|torch.Tensor a class, or a score for each
---@param target integer|torch.Tensor a class, or a one-hot vector
function ConfusionMatrix:add(prediction, target)
   count(self, { classOf(self, prediction, 'prediction') }, { classOf(self, target, 'target') })
end

---The classes that a vector, a column or rows of scores stand for.
local function classesOf(batch, role)
   batch = arguments.tensor(batch, 'batchAdd'):detach()
   if batch:nElement() == 0 then return {} end
   if batch:dim() == 1 then return batch:totable() end
   if batch:dim() ~= 2 then
      TH.raise('batchAdd: the %s must have 1 or 2 dimensions, not %d', role, batch:dim())
   end
   return (batch:size(2) == 1 and batch or select(2, batch:max(2))):select(2, 1):totable()
end

---Adds a batch of samples.
---@param predictions torch.Tensor a class, or a row of scores, for each sample
---@param targets torch.Tensor a class, or a one-hot row, for each
function ConfusionMatrix:batchAdd(predictions, targets)
   count(self, classesOf(predictions, 'predictions'), classesOf(targets, 'targets'))
end

---For each class, its right predictions, its samples and its predictions, as rows of doubles.
local function totals(self)
   local counts = self.mat:double()
   return counts:diag():view(1, -1), counts:sum(2):view(1, -1), counts:sum(1)
end

---Computes the scores from the counts.
function ConfusionMatrix:updateValids()
   local right, samples, predicted = totals(self)
   self.valids:copy(torch.cdiv(right, samples))
   self.unionvalids:copy(torch.cdiv(right, samples + predicted - right))
   self.totalValid = right:sum() / samples:sum()
   local seen = samples:gt(0):view(-1)
   self.averageValid = self.valids:maskedSelect(seen):double():sum() / seen:sum()
   self.averageUnionValid = self.unionvalids:maskedSelect(seen):double():sum() / seen:sum()
end

---Each class's false rejection rate, and its false acceptance rate averaged over the other classes.
---@return torch.Tensor rejections -1 for a class without samples
---@return torch.Tensor acceptances likewise
---@return torch.Tensor seenRejections only those of the classes with samples
---@return torch.Tensor seenAcceptances
function ConfusionMatrix:farFrr()
   local counts = self.mat:double()
   local samples = counts:sum(2)
   local seen, unseen = samples:gt(0):view(-1), samples:eq(0):view(-1)
   local shares = torch.cdiv(counts, samples:cmax(1):expandAs(counts))
   local rejections = (1 - shares:diag()):maskedFill(unseen, -1):real()
   local others = shares:sum(1):view(-1) - shares:diag()
   local acceptances = others:div(seen:sum() - 1):maskedFill(unseen, -1):real()
   return rejections, acceptances, rejections:maskedSelect(seen), acceptances:maskedSelect(seen)
end

---Each class against the rest, as 1 x nclasses tensors.
---@return torch.Tensor truePositives
---@return torch.Tensor trueNegatives
---@return torch.Tensor falsePositives
---@return torch.Tensor falseNegatives
function ConfusionMatrix:getErrors()
   local right, samples, predicted = totals(self)
   return right, right - samples - predicted + samples:sum(), predicted - right, samples - right
end

---Makes a method that gives a ratio of `getErrors` for each class, or 0 where it is undefined.
---@param terms function gives the numerator and the denominator
---@return fun(self: optim.ConfusionMatrix): torch.Tensor
local function ratio(terms)
   return function(self)
      local above, below = terms(self:getErrors())
      return torch.cdiv(above, below):maskedFill(below:eq(0), 0)
   end
end

---For each class, the share of its samples that were found: the recall.
ConfusionMatrix.sensitivity = ratio(function(tp, _, _, fn) return tp, tp + fn end)
---For each class, the share of other samples that were not taken for it.
ConfusionMatrix.specificity = ratio(function(_, tn, fp) return tn, tn + fp end)
---For each class, the share of its predictions that were right: the precision.
ConfusionMatrix.positivePredictiveValue = ratio(function(tp, _, fp) return tp, tp + fp end)
---For each class, the share of the samples not taken for it that were not of it.
ConfusionMatrix.negativePredictiveValue = ratio(function(_, tn, _, fn) return tn, tn + fn end)
---For each class, the share of other samples that were taken for it.
ConfusionMatrix.falsePositiveRate = ratio(function(_, tn, fp) return fp, fp + tn end)
---For each class, the share of its predictions that were wrong.
ConfusionMatrix.falseDiscoveryRate = ratio(function(tp, _, fp) return fp, tp + fp end)
---For each class, the share of all samples that were rightly taken, or not taken, for it.
ConfusionMatrix.classAccuracy = ratio(
   function(tp, tn, fp, fn) return tp + tn, tp + tn + fp + fn end
)
---For each class, the harmonic mean of the precision and the recall.
ConfusionMatrix.F1 = ratio(function(tp, _, fp, fn) return tp * 2, tp * 2 + fp + fn end)
---For each class, the correlation between being of it and being taken for it.
ConfusionMatrix.matthewsCorrelation = ratio(function(tp, tn, fp, fn)
   local spread = (tp + fp):cmul(tp + fn):cmul(tn + fp):cmul(tn + fn):sqrt()
   return torch.cmul(tp, tn) - torch.cmul(fp, fn), spread
end)

---The counts and the scores, which it brings up to date.
---@return string
function ConfusionMatrix:__tostring__()
   self:updateValids()
   local cell = ('%%%dd'):format(math.max(8, #('%d'):format(self.mat:max()) + 1))
   local lines = { 'ConfusionMatrix:' }
   for class, row in ipairs(self.mat:totable()) do
      for i, cases in ipairs(row) do
         row[i] = cell:format(cases)
      end
      local name = self.classes and self.classes[1] and tostring(self.classes[class] or '')
      lines[class + 1] = ('%s[%s]%s  %2.3f%% %s'):format(
         class == 1 and '[' or ' ',
         table.concat(row),
         class == self.nclasses and ']' or ' ',
         self.valids[class] * 100,
         name and ('\t[class: %s]'):format(name) or ''
      )
   end
   return table.concat(lines, '\n')
      .. ('\n + average row correct: %s%% '):format(self.averageValid * 100)
      .. ('\n + average rowUcol correct (VOC measure): %s%% '):format(self.averageUnionValid * 100)
      .. ('\n + global correct: %s%%'):format(self.totalValid * 100)
end

---An image of the matrix, in which each cell is as bright as its share of its row.
---@param sortBy? 'score'|'occurrence' which classes come first; the best by default
---@param display? boolean whether to pass the image to `image.display`
---@param block? integer a cell's side, 25 pixels by default
---@param legendWidth? integer the margin for the classes' names, 200 pixels by default
---@return torch.Tensor picture 3 x height x width
function ConfusionMatrix:render(sortBy, display, block, legendWidth)
   block = arguments.integer(block or 25, 'render')
   legendWidth = arguments.integer(legendWidth or 200, 'render')
   if block < 1 or legendWidth < 0 then
      TH.raise('render: cannot draw cells of %d pixels and a legend of %d', block, legendWidth)
   end
   local n, counts = self.nclasses, self.mat:double()
   local shares = torch.cdiv(counts, counts:sum(2):cmax(1):expand(n, n))
   local key = ({ score = shares:diag(), occurrence = counts:sum(2):view(n) })[sortBy or 'score']
   if not key then TH.raise('render: sort by "score" or "occurrence", not %s', describe(sortBy)) end
   local _, order = key:sort(1, true)

   local cells =
      shares:index(1, order):index(2, order):view(n, 1, n, 1):repeatTensor(1, block, 1, block)
   cells:select(2, block):fill(0.1)
   cells:select(4, block):fill(0.1)
   local side = n * block
   local picture = torch.zeros(3, side, side + legendWidth)
   picture:narrow(3, 1, side):copy(cells:view(1, side, side):expand(3, side, side))
   for row = 1, legendWidth > 0 and n or 0 do
      local class = order[row]
      local label = ('%3.0f%% %s'):format(100 * shares[class][class], self.classes[class] or class)
      local style = { color = { 255, 255, 255 }, wrap = false, inplace = true }
      require('image').drawText(picture, label, side + 6, math.floor((row - 0.6) * block), style)
   end
   if display then require('image').display { image = picture, legend = 'Confusion matrix' } end
   return picture
end
