---The comparison behind `torch.Tester`'s checks of equality.
local torch = require 'torch.internal.package'

---The largest distance between the elements of two tensors with equally many, or NaN.
---@param a torch.Tensor
---@param b torch.Tensor
---@return number
local function largestDistance(a, b)
   local count = a:nElement()
   if count == 0 then return 0 end
   -- Longs are subtracted as they are, since not all of them fit a double.
   local Flat = a:type() == 'torch.LongTensor' and torch.LongTensor or torch.DoubleTensor
   local x, y = Flat(count):copy(a:detach()), Flat(count):copy(b:detach())
   local equal = x:eq(y) -- Equal infinities are no distance apart.
   return x:csub(y):double():abs():maskedFill(equal, 0):max()
end

---@param tensor torch.Tensor
---@return string
local function sizesOf(tensor) return table.concat(tensor:size():totable(), 'x') end

---@class torch.Tester.Rules
---@field tolerance number
---@field ignoreShape? boolean tensors need only have equally many elements
---@field seen? table<table, table<table, true>> the pairs of tables that have been met

---@param a torch.Tensor
---@param b torch.Tensor
---@param rules torch.Tester.Rules
---@return string?
local function ofTensors(a, b, rules)
   if a:type() ~= b:type() then
      return ('the tensors have different types: %s and %s'):format(a:type(), b:type())
   end
   if a:nElement() ~= b:nElement() or not rules.ignoreShape and sizesOf(a) ~= sizesOf(b) then
      return ('the tensors have different sizes: [%s] and [%s]'):format(sizesOf(a), sizesOf(b))
   end
   local distance = largestDistance(a, b)
   if distance <= rules.tolerance then return nil end
   return ('max diff=%s, tolerance=%s'):format(distance, rules.tolerance)
end

---@param storage torch.Storage
---@return torch.Tensor
local function asTensor(storage)
   return torch.getconstructortable((torch.type(storage):gsub('Storage$', 'Tensor')))(storage)
end

local difference

---@param a table
---@param b table
---@param rules torch.Tester.Rules
---@return string?
local function ofTables(a, b, rules)
   -- A pair that comes up again, as in a cycle, is settled where it was first met.
   local seen = rules.seen or {}
   rules.seen, seen[a] = seen, seen[a] or {}
   if seen[a][b] then return nil end
   seen[a][b] = true
   for _, side in ipairs { a, b } do
      for key in pairs(side) do
         local isNew = rawequal(side, a) or rawget(a, key) == nil
         local found = isNew and difference(rawget(a, key), rawget(b, key), rules)
         if found then return ('at [%s]: %s'):format(tostring(key), found) end
      end
   end
   return nil
end

---Says how two values differ, looking into tables, tensors and storages; nil if they do not.
---@param a any
---@param b any
---@param rules torch.Tester.Rules
---@return string?
function difference(a, b, rules)
   if torch.isTensor(a) and torch.isTensor(b) then return ofTensors(a, b, rules) end
   if torch.isStorage(a) and torch.isStorage(b) then
      return ofTensors(asTensor(a), asTensor(b), rules)
   end
   if type(a) == 'table' and type(b) == 'table' then return ofTables(a, b, rules) end
   if torch.type(a) ~= torch.type(b) then
      return ('the values have different types: %s and %s'):format(torch.type(a), torch.type(b))
   end
   if a == b then return nil end
   if type(a) ~= 'number' then return ('%s ~= %s'):format(tostring(a), tostring(b)) end
   if math.abs(a - b) <= rules.tolerance then return nil end
   return ('%s ~= %s, diff=%s, tolerance=%s'):format(a, b, math.abs(a - b), rules.tolerance)
end

return difference
