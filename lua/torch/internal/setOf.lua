---The set of the words in a text.
---@param words string
---@return table<string, true>
return function(words)
   local set = {}
   for word in words:gmatch('%S+') do
      set[word] = true
   end
   return set
end
