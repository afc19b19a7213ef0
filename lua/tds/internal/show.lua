local MOST_ENTRIES = 20

---A container as text, with a line for each of its first entries.
---@param container any
---@param label fun(key: any): string
---@return string
return function(container, label)
   local labels, texts, width = {}, {}, 0
   for key, value in pairs(container) do
      local count = #labels + 1
      labels[count], texts[count] = label(key), tostring(value)
      width = math.max(width, #labels[count])
      if count == MOST_ENTRIES then break end
   end
   local lines = { ('%s[%d]{'):format(torch.type(container), #container) }
   for i, text in ipairs(texts) do
      local indented = text:gsub('\n([^\n])', '\n' .. (' '):rep(width + 3) .. '%1')
      lines[i + 1] = labels[i] .. (' '):rep(width - #labels[i]) .. ' : ' .. indented
   end
   if #container > MOST_ENTRIES then table.insert(lines, '...') end
   return table.concat(lines, '\n') .. '\n}'
end
