---Writing and appending tensors, and tables of them.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local hdf5 = require 'hdf5.internal.package'
local library = require 'hdf5.internal.library'
local names = require 'hdf5.internal.names'
local objects = require 'hdf5.internal.objects'

local writing = {}

---@class hdf5.internal.Step
---@field operation 'makeGroup'|'write'|'append'
---@field path string
---@field tensor? torch.Tensor
---@field chunk? integer[]

---A call of `write` or `append`, which is checked whole before any of it is done.
---@class hdf5.internal.Plan
---@field file hdf5.HDF5File
---@field appends boolean
---@field options hdf5.DataSetOptions
---@field steps hdf5.internal.Step[]
---@field planned table<string, true> the paths that the data names
---@field entered table<table, true> the tables that are being walked

local function checkRows(file, path, size, existing)
   if #size == #existing and #size > 0 then
      if table.concat(size, 'x', 2) == table.concat(existing, 'x', 2) then return end
   end
   local text = 'cannot append a tensor of size {%s} to a dataset of size {%s}'
   library.refuse(file, path, text, table.concat(size, ', '), table.concat(existing, ', '))
end

---@param plan hdf5.internal.Plan
local function planTensor(plan, path, x, existing)
   local step, size = { operation = 'write', path = path, tensor = x }, handles.sizesOf(x)
   if plan.appends and existing.kind == 'dataset' then
      checkRows(plan.file, path, size, existing.size)
      step.operation = 'append'
   elseif existing.kind == 'none' then
      step.chunk = plan.options:_chunkFor(size, plan.appends)
   else
      library.refuse(plan.file, path, 'there is a %s of that name already', existing.kind)
   end
   table.insert(plan.steps, step)
end

---@param plan hdf5.internal.Plan
local function planValue(plan, path, value)
   local file = plan.file
   if plan.planned[path] then library.refuse(file, path, 'the data has that name twice') end
   plan.planned[path] = true
   local existing = library.describe(file, path)
   if torch.isTensor(value) then return planTensor(plan, path, value, existing) end
   if type(value) ~= 'table' then
      local text = 'expected a tensor or a table of them, got %s'
      library.refuse(file, path, text, arguments.describe(value))
   elseif plan.entered[value] then
      library.refuse(file, path, 'the table holds itself')
   elseif existing.kind == 'none' then
      table.insert(plan.steps, { operation = 'makeGroup', path = path })
   elseif existing.kind ~= 'group' then
      library.refuse(file, path, 'there is a %s of that name already', existing.kind)
   end
   plan.entered[value] = true
   for key, item in pairs(value) do
      planValue(plan, names.join(path, key), item)
   end
   plan.entered[value] = nil
end

---@param plan hdf5.internal.Plan
---@param step hdf5.internal.Step
local function perform(plan, step)
   local file, x = plan.file, step.tensor
   if x then
      x = handles.toDevice(x:detach(), TH.C.TH_CPU):contiguous()
      -- Few readers of HDF5 know bfloat16, and a float holds each of its values.
      if handles.header(x).dtype == TH.C.TH_BFLOAT16 then x = x:float() end
      TH.check(TH.C.TH_readable(x))
      local level = step.chunk and plan.options._deflate
      library.call(file, step.operation, step.path, nil, handles.sizesOf(x), x, step.chunk, level)
   elseif library.describe(file, step.path).kind == 'none' then
      library.call(file, step.operation, step.path)
   end
   objects.announce(file, step.path)
end

---@param file hdf5.HDF5File
---@param path string
---@param data torch.Tensor|table
---@param options? hdf5.DataSetOptions
---@param appends boolean
function writing.store(file, path, data, options, appends)
   if file._mode == 'r' then library.refuse(file, path, 'the file was opened for reading only') end
   if options and not torch.isTypeOf(options, hdf5.DataSetOptions) then
      library.refuse(file, path, 'expected DataSetOptions, got %s', arguments.describe(options))
   end
   local plan = { file = file, appends = appends, steps = {}, planned = {}, entered = {} }
   plan.options = options or hdf5.DataSetOptions()
   planValue(plan, path, data)
   for _, step in ipairs(plan.steps) do
      perform(plan, step)
   end
end

return writing
