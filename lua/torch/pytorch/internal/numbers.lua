---Python's numbers as Lua's.
local ffi = require 'ffi'

local numbers = {}

---A number if a double holds the integer exactly. Otherwise its digits, so that nothing is lost.
---@param digits string in decimal, perhaps after a minus sign
---@return number|string
function numbers.ofDigits(digits)
   local number = tonumber(digits) --[[@as number]]
   return (math.abs(number) < 2 ^ 53 or ('%.0f'):format(number) == digits) and number or digits
end

local GROUP = 1e7

---@param bytes string with the least first
---@param isSigned boolean
---@return number|string
function numbers.ofBytes(bytes, isSigned)
   local isNegative = isSigned and #bytes > 0 and bytes:byte(-1) >= 128
   local groups = { 0 } -- of 7 digits, with the least first
   for i = #bytes, 1, -1 do
      local carry = isNegative and 255 - bytes:byte(i) + (i == 1 and 1 or 0) or bytes:byte(i)
      for g, group in ipairs(groups) do
         carry = group * 256 + carry
         groups[g], carry = carry % GROUP, math.floor(carry / GROUP)
      end
      groups[#groups + 1] = carry > 0 and carry or nil
   end
   local parts = { isNegative and '-' or '' }
   for g = #groups, 1, -1 do
      parts[#parts + 1] = (g == #groups and '%d' or '%07d'):format(groups[g])
   end
   return numbers.ofDigits(table.concat(parts))
end

local double = ffi.new('union { uint8_t bytes[8]; uint64_t bits; double value; }') --[[@as any]]
local INFINITE_BITS = ffi.new('uint64_t', 0x7ff) * 2 ^ 52

---@param bytes string those of a double, with the sign first
---@return number
function numbers.ofDouble(bytes)
   for i = 1, 8 do
      double.bytes[8 - i] = bytes:byte(i)
   end
   -- LuaJIT keeps its values in the bits of NaNs, so no NaN of a file's may reach it.
   if double.bits * 2 > INFINITE_BITS * 2 then return 0 / 0 end
   return double.value
end

return numbers
