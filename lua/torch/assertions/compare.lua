---Says how two numbers, tensors, storages or nested tables of them differ.
local torch = require 'torch'

local TOLERANCES = { ['torch.FloatTensor'] = 1e-4, ['torch.CudaTensor'] = 1e-4 }
local DEFAULT_TOLERANCE = 1e-9

---A storage as a list, and a tensor as a number or as the list of its slices.
---@param x any
---@return any
local function opened(x)
   if torch.isStorage(x) then return x:totable() end
   if not torch.isTensor(x) then return x end
   if x:dim() == 0 and x:nElement() == 1 then return x:item() end
   local slices, values = {}, x:detach()
   for i = 1, x:dim() > 0 and x:size(1) or 0 do
      slices[i] = values[i]
   end
   return slices
end

---@param expected number
---@param actual number
---@param tolerance number
---@return boolean
local function areClose(expected, actual, tolerance)
   if expected ~= expected and actual ~= actual then return true end
   local allowed = tolerance * (1 + math.abs(expected))
   return allowed < math.huge and math.abs(expected - actual) <= allowed
end

local compare

---@param expected table
---@param actual table
---@param tolerance? number
---@return string?
local function compareTables(expected, actual, tolerance)
   if #expected ~= #actual then
      return (': expected %d elements, got %d'):format(#expected, #actual)
   end
   for key, value in pairs(expected) do
      local found = compare(value, actual[key], tolerance)
      if found then return ('[%s]%s'):format(tostring(key), found) end
   end
   for key in pairs(actual) do
      if expected[key] == nil then return ('[%s]: expected nothing'):format(tostring(key)) end
   end
end

---@param expected any
---@param actual any
---@param tolerance? number
---@return string? difference starts with the indices that lead to it
function compare(expected, actual, tolerance)
   if torch.isTensor(actual) then
      if torch.isTensor(expected) and expected:type() ~= actual:type() then
         return (': expected a %s, got a %s'):format(expected:type(), actual:type())
      end
      tolerance = tolerance or TOLERANCES[actual:type()]
   end
   expected, actual = opened(expected), opened(actual)
   if type(expected) == 'table' and type(actual) == 'table' then
      return compareTables(expected, actual, tolerance)
   end
   if expected == actual then return nil end
   local areNumbers = type(expected) == 'number' and type(actual) == 'number'
   if areNumbers and areClose(expected, actual, tolerance or DEFAULT_TOLERANCE) then return nil end
   return (': expected %s, got %s'):format(tostring(expected), tostring(actual))
end

return compare
