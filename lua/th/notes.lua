---Adds to an error of Lua's own what Moonflow knows of its cause.

local MOST_NAMES = 4

local function toRequire(name)
   return package.searchpath(name, package.path) and ("require '%s' first"):format(name)
end

---The error does not say whose member is missing, so only close names are offered.
local function toCall(name)
   local similar, parts = require('th.repl.suggest')(name, true)
   if #similar > 0 then
      local names = table.concat(similar, ', ', 1, math.min(#similar, MOST_NAMES))
      table.insert(parts, 1, 'you may mean ' .. names)
   elseif #parts > 0 then
      table.insert(parts, 1, name .. " is PyTorch's name")
   end
   return #parts > 0 and table.concat(parts, '\n')
end

local function toRead() return require('torch.internal.hints').ITEM end

local NOTES = {
   ["attempt to index global '(%w+)' %(a nil value%)"] = toRequire,
   ["attempt to call field '([%w_]+)' %(a nil value%)"] = toCall,
   ["attempt to call method '([%w_]+)' %(a nil value%)"] = toCall,
   ['number expected, got userdata'] = toRead,
   ['attempt to compare number with userdata'] = toRead,
   ['attempt to compare userdata with number'] = toRead,
}

local function noteOn(problem)
   for pattern, write in pairs(NOTES) do
      local subject = problem:match(pattern)
      if subject then return write(subject) end
   end
end

---@param problem string
---@return string
return function(problem)
   -- The program may have left Lua in any state, and its error must still be shown.
   local ok, note = pcall(noteOn, problem)
   return ok and note and problem .. '\nnote: ' .. note or problem
end
