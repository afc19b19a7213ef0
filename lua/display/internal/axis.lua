---An axis of a plot: where values lie along it, and which are marked.
local tablex = require 'pl.tablex'

---@class display.internal.Axis
---@field low number
---@field high number these two are logarithms, if the axis is
---@field isLog? boolean
local Axis = {}
Axis.__index = Axis

local MOST_TICKS, MARGIN, LARGEST = 8, 0.03, 1e300

---The value on the axis's scale, or nil if it has no place there.
local function scaled(value, isLog)
   value = tonumber(value)
   value = value and isLog and math.log10(value) or value
   return value and math.abs(value) <= (isLog and math.log10(LARGEST) or LARGEST) and value or nil
end

---@param columns table<integer, number>[] the values that it must span
---@param ends any those that the user chose, of which either may be missing
---@param isLog? boolean
---@return display.internal.Axis
function Axis.new(columns, ends, isLog)
   local low, high = math.huge, -math.huge
   for _, column in ipairs(columns) do
      for _, value in pairs(column) do
         local at = scaled(value, isLog)
         low, high = math.min(low, at or low), math.max(high, at or high)
      end
   end
   if low > high then
      low, high = 0, 1
   end
   local margin = MARGIN * (high - low)
   ends = type(ends) == 'table' and ends or {}
   low, high = scaled(ends[1], isLog) or low - margin, scaled(ends[2], isLog) or high + margin
   if math.abs(high - low) <= 1e-12 * math.abs(low) + 1 / LARGEST then
      margin = not isLog and math.abs(low) > 1 / LARGEST and 0.1 * math.abs(low) or 1
      low, high = low - margin, high + margin
   end
   return setmetatable({ low = low, high = high, isLog = isLog }, Axis)
end

---How far along a value lies, from 0 to 1, or nil if it cannot be shown.
---@param value? number
---@return number?
function Axis:place(value)
   local at = scaled(value, self.isLog)
   return at and (at - self.low) / (self.high - self.low)
end

---The multiples of a round step, of at least `finest`, between two numbers.
local function roundNumbers(low, high, finest)
   local least = math.max((high - low) / MOST_TICKS, finest)
   local unit = 10 ^ math.floor(math.log10(least))
   local step = unit
      * (least <= unit and 1 or least <= 2 * unit and 2 or least <= 5 * unit and 5 or 10)
   local numbers = {}
   for i = math.ceil(low / step), math.floor(high / step) do
      table.insert(numbers, i == 0 and 0 or i * step)
   end
   return numbers
end

---A logarithmic axis has powers of ten, if it spans a few.
local function candidates(low, high, isLog)
   if not isLog then return roundNumbers(low, high, 0) end
   if high - low < 2 then return roundNumbers(10 ^ low, 10 ^ high, 1 / LARGEST) end
   return tablex.imap(function(power) return 10 ^ power end, roundNumbers(low, high, 1))
end

---The values to mark, each of which has a place.
---@return number[]
function Axis:ticks()
   local low, high = math.min(self.low, self.high), math.max(self.low, self.high)
   return tablex.filter(candidates(low, high, self.isLog), function(v) return self:place(v) end)
end

return Axis
