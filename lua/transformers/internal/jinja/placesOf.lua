---The place of each word in a list, which also serves as a set. Penlight's sets will not do for
---keys that a template chooses, as they answer to the names of their methods too.
---@param words string[]
---@return table<any, integer>
return function(words)
   local places = {}
   for place, word in ipairs(words) do
      places[word] = place
   end
   return places
end
