---What the classes of `vision.datasets` share.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local options = require 'torch.internal.options'
local steps = require 'vision.internal.steps'

local datasets = {}

---Checks a constructor's arguments, and keeps them as fields.
---@param dataset table
---@param root any
---@param known table the options besides the transforms
---@param given? table
function datasets.configure(dataset, root, known, given)
   local name = datasets.classOf(dataset)
   dataset.root = Stream.checkName(root, name):gsub('(.)/+$', '%1')
   known.transform, known.targetTransform = { steps.KIND }, { steps.KIND }
   for key, value in pairs(options.resolve(name, known, given)) do
      dataset[key] = value
   end
   -- Not the copies that `resolve` makes: the program may go on to change its own transform.
   dataset.transform = given and given.transform
   dataset.targetTransform = given and given.targetTransform
end

---@param dataset table
---@return string
function datasets.classOf(dataset) return (torch.type(dataset):match('[^.]*$')) end

---@param dataset torch.Dataset
---@param index any
---@return integer index
function datasets.checkIndex(dataset, index)
   local size = dataset:size()
   if type(index) ~= 'number' or not (index >= 1 and index <= size and index % 1 == 0) then
      local text = '%s: there is no sample %s among %d'
      TH.raise(text, datasets.classOf(dataset), arguments.describe(index), size)
   end
   return index
end

return datasets
