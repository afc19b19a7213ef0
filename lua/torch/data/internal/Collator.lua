---Joins samples into a batch. The first sample sets its layout: a column for each of its values.
---A tensor is copied to its row at once, so a dataset may fill the same one for every sample.
local describe = require('torch.internal.arguments').describe
local handles = require 'torch.internal.handles'
local torch = require 'torch.internal.package'

---@class torch.internal.Column
---@field kind string that of its values
---@field path string the way to them within a sample
---@field tensor? torch.Tensor the rows, of which the later ones are yet to be filled
---@field fields? table<any, torch.internal.Column> for tables
---@field values? any[] for anything else

---@class torch.internal.Collator
---@field capacity integer how many samples there may be
---@field count integer how many there are
---@field allocate fun(typeName: string, sizes: integer[]): torch.Tensor
---@field columns torch.internal.Column[]
local Collator = {}
Collator.__index = Collator

---@param capacity integer
---@param allocate fun(typeName: string, sizes: integer[]): torch.Tensor
---@return torch.internal.Collator
function Collator.new(capacity, allocate)
   return setmetatable({ capacity = capacity, count = 0, allocate = allocate }, Collator)
end

local sizesOf = handles.sizesOf

---What the values of one column must have in common, in words.
local function kindOf(value)
   if torch.isTensor(value) then
      return ('a %s of size {%s}'):format(value:type(), table.concat(sizesOf(value), ', '))
   end
   if value == nil then return 'missing' end
   return type(value) == 'table' and getmetatable(value) and 'an object' or 'a ' .. type(value)
end

---A name is given whole, since a path also tells its column from the others.
local function pathTo(column, key)
   return ('%s[%s]'):format(
      column.path,
      type(key) == 'string' and ('%q'):format(key) or describe(key)
   )
end

---@return torch.internal.Column
function Collator:newColumn(value, path)
   local column = { kind = kindOf(value), path = path }
   if torch.isTensor(value) then
      if value:nElement() == 0 then error(path .. ' is an empty tensor', 0) end
      column.tensor = self.allocate(value:type(), { self.capacity, unpack(sizesOf(value)) })
   elseif column.kind == 'a table' then
      column.fields = {}
      for key, field in pairs(value) do
         column.fields[key] = self:newColumn(field, pathTo(column, key))
      end
   else
      column.values = {}
   end
   return column
end

local function mismatch(path, kind, expected)
   local text = '%s is %s, but in the first sample of the batch it is %s'
   error(text:format(path, kind, expected), 0)
end

local function rowOf(column, row)
   if column.tensor:dim() > 1 then return column.tensor:select(1, row) end
   return column.tensor:narrow(1, row, 1)
end

---@param column torch.internal.Column
local function put(column, row, value)
   local kind = kindOf(value)
   if kind ~= column.kind then mismatch(column.path, kind, column.kind) end
   if column.tensor then
      local target = rowOf(column, row)
      if not target:isSetTo(value) then
         target:copy(value:requiresGrad() and value:detach() or value)
      end
   elseif column.fields then
      for key, field in pairs(value) do
         if not column.fields[key] then mismatch(pathTo(column, key), kindOf(field), 'missing') end
      end
      for key, field in pairs(column.fields) do
         put(field, row, value[key])
      end
   else
      column.values[row] = value
   end
end

---Adds a sample, or raises an error if it is unlike the first.
---@param sample table its values, with their number as `n`
function Collator:add(sample)
   if self.count == 0 then
      self.columns = {}
      for i = 1, sample.n do
         self.columns[i] = self:newColumn(sample[i], 'value ' .. i)
      end
   end
   for i = 1, math.max(sample.n, #self.columns) do
      if self.columns[i] then
         put(self.columns[i], self.count + 1, sample[i])
      elseif sample[i] ~= nil then
         mismatch('value ' .. i, kindOf(sample[i]), 'missing')
      end
   end
   self.count = self.count + 1
end

---Where the tensors among the next sample's values belong, with nil for its other values.
---@return torch.Tensor? ...
function Collator:nextRows()
   local rows = {}
   for i, column in ipairs(self.columns) do
      rows[i] = column.tensor and column.tensor:dim() > 1 and rowOf(column, self.count + 1) or nil
   end
   return unpack(rows, 1, #self.columns)
end

function Collator:flagsOf(booleans)
   local flags = {}
   for row, flag in ipairs(booleans) do
      flags[row] = flag and 1 or 0
   end
   return self.allocate('torch.ByteTensor', { #flags }):copy(torch.ByteTensor(flags))
end

---Puts the contents of a column in `holder[key]`.
---@param column torch.internal.Column
---@param batch torch.internal.Batch
function Collator:deliver(column, batch, holder, key)
   if column.tensor then
      holder[key] = column.tensor:narrow(1, 1, self.count)
   elseif column.fields then
      holder[key] = {}
      for name, field in pairs(column.fields) do
         self:deliver(field, batch, holder[key], name)
      end
   elseif column.kind == 'a number' then
      holder[key] = torch.DoubleTensor(column.values)
      table.insert(batch.numbers, { holder = holder, key = key, path = column.path })
   elseif column.kind == 'a boolean' then
      holder[key] = self:flagsOf(column.values)
   elseif column.kind ~= 'missing' then
      holder[key] = column.values
   end
end

---@return torch.internal.Batch
function Collator:finish()
   local batch = { n = #self.columns, numbers = {} }
   for i, column in ipairs(self.columns) do
      self:deliver(column, batch, batch, i)
   end
   return batch
end

return Collator
