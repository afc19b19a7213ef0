---The unsigned number in some bytes, which have the least first.
---@param bytes string
---@return integer
return function(bytes)
   local number = 0
   for i = #bytes, 1, -1 do
      number = number * 256 + bytes:byte(i)
   end
   return number
end
