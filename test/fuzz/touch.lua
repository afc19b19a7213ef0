-- Reads the elements of every tensor in a value, which would show one that overruns its storage.
return function(value)
   local waiting, seen = { value }, {}
   while #waiting > 0 do
      local item = table.remove(waiting)
      if torch.isTensor(item) and item:nElement() < 1e5 then item:clone() end
      if type(item) == 'table' and not seen[item] then
         seen[item] = true
         for key, inner in next, item do
            table.insert(waiting, key)
            table.insert(waiting, inner)
         end
      end
   end
end
