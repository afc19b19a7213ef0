---Tensors and storages as text, laid out as Torch7 does.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'

local C = TH.C

---@class torch.Tensor
local Tensor = handles.Tensor

---@class torch.Storage
local Storage = handles.Storage

local LINE_WIDTH = 80

---How the numbers of one tensor are written.
---@class torch.internal.Notation
---@field width integer
---@field format string
---@field scale number a common factor, which is written once

---The number of digits before the point, or minus the number of zeros after it.
local function magnitude(value) return value == 0 and 1 or math.floor(math.log10(value)) + 1 end

---@param storage any a THStorage *
---@return integer least the magnitude of the smallest finite element
---@return integer most that of the largest
---@return boolean whole whether the finite elements are whole numbers
---@return boolean finite whether all elements are finite
local function survey(storage)
   local smallest, largest, whole, finite = math.huge, 0, true, true
   for i = 0, tonumber(storage.size) - 1 do
      local value = math.abs(C.TH_storageGet(storage, i))
      if value < math.huge then
         smallest, largest = math.min(smallest, value), math.max(largest, value)
         whole = whole and value == math.floor(value)
      else
         finite = false
      end
   end
   return magnitude(math.min(smallest, largest)), magnitude(largest), whole, finite
end

---One notation serves a whole storage, so that all views of it line up.
---@param storage torch.Storage
---@return torch.internal.Notation
local function notationFor(storage)
   local least, most, whole, finite = survey(handles.pointer(storage))
   local width, conversion, scale = math.max(most, 1) + 6, '.4f', 1
   if whole and most <= 9 then
      width, conversion = math.max(most + 1, finite and 0 or #'-inf'), 'd'
   elseif whole then
      width, conversion = 11, '.4e'
   elseif most - least > 4 or most < -307 then
      width, conversion = math.max(-least, most) > 99 and 12 or 11, '.4e'
   elseif most > 5 or most < 0 then
      width, scale = 7, 10 ^ (most - 1)
   end
   return { width = width, format = '%' .. width .. conversion, scale = scale }
end

---@param notation torch.internal.Notation
---@return string
local function spell(value, notation)
   if math.abs(value) < math.huge then return notation.format:format(value / notation.scale) end
   return ('%' .. notation.width .. 's'):format(value ~= value and 'nan' or tostring(value))
end

---Adds a list of numbers to `out`, one on each line.
local function writeColumn(out, values, notation)
   if notation.scale ~= 1 then table.insert(out, ('%g *\n'):format(notation.scale)) end
   for _, value in ipairs(values) do
      table.insert(out, spell(value, notation) .. '\n')
   end
end

local function writeBlock(out, rows, first, last, notation, indent)
   if notation.scale ~= 1 then
      table.insert(out, ('%s%g *\n'):format(indent, notation.scale))
      indent = indent .. ' '
   end
   for _, row in ipairs(rows) do
      local cells = {}
      for column = first, last do
         table.insert(cells, spell(row[column], notation))
      end
      table.insert(out, indent .. table.concat(cells, ' ') .. '\n')
   end
end

---Adds a list of rows to `out`, in blocks of as many columns as fit a line.
local function writeMatrix(out, rows, notation, indent)
   local columns, perLine = #rows[1], math.floor((LINE_WIDTH - #indent) / (notation.width + 1))
   for first = 1, columns, perLine do
      local last = math.min(first + perLine - 1, columns)
      if columns > perLine then
         table.insert(
            out,
            ('%sColumns %d to %d\n'):format(first > 1 and '\n' or indent, first, last)
         )
      end
      writeBlock(out, rows, first, last, notation, indent)
   end
end

---Adds each matrix of x under its position. The first index changes fastest.
local function writeSlices(out, x, notation)
   local leading = x:dim() - 2
   for n = 0, x:nElement() / (x:size(-2) * x:size(-1)) - 1 do
      local position, rest = {}, n
      for d = 1, leading do
         position[d], rest = rest % x:size(d) + 1, math.floor(rest / x:size(d))
      end
      table.insert(
         out,
         ('%s(%s,.,.) = \n'):format(n > 0 and '\n' or '', table.concat(position, ','))
      )
      writeMatrix(out, x[position]:totable(), notation, ' ')
   end
end

local function describeSize(x)
   if x:dim() > 0 then return 'of size ' .. table.concat(x:size():totable(), 'x') end
   return x:nElement() == 0 and 'with no dimension' or 'scalar'
end

---Printing needs no other rank.
local function describeGlobal(x)
   local layouts = require 'torch.distributed.internal.layouts'
   local size = require('torch.distributed.internal.parts').describe(x)
   return ('[torch.GlobalTensor: %s, %s]'):format(size, layouts.show(select(2, layouts.of(x))))
end

---The elements, then the type, the sizes and whether autograd tracks it.
---@return string
function Tensor:__tostring__()
   if C.TH_isGlobal(arguments.tensor(self, 'tostring')) then return describeGlobal(self) end
   local x, out = handles.apply(C.TH_detach, self), {}
   if x:nElement() > 0 then
      local notation = notationFor(x:storage())
      if x:dim() <= 1 then
         writeColumn(out, x:totable(), notation)
      elseif x:dim() == 2 then
         writeMatrix(out, x:totable(), notation, '')
      else
         writeSlices(out, x, notation)
      end
   end
   local tracking = C.TH_requiresGrad(self) and ', tracked for gradients' or ''
   return ('%s[%s %s%s]\n'):format(table.concat(out), x:type(), describeSize(x), tracking)
end

---The elements, then the type and the size.
---@return string
function Storage:__tostring__()
   local values, out = Storage.totable(self), {}
   writeColumn(out, values, notationFor(self))
   return ('%s[%s of size %d]\n'):format(table.concat(out), self.__typename, #values)
end
