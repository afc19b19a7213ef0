---What the user may have meant by a name that does not exist.
local catalogue = require 'th.catalogue'
local names = require 'th.repl.names'
local translations = require 'th.repl.pytorch'

local MOST_SUGGESTIONS, SHORTEST_STEM = 12, 4

---Tables whose names are better known from elsewhere.
local REPEATS = { ['torch.ops'] = true, ['nn.modern'] = true }

-- How a name may answer to the one that was typed, from the best way to the worst.
local SAME, TRANSLATED, MISSPELT, LONGER, FAR = 1, 2, 3, 4, 5

---@return string owner with its dot or colon
---@return string member
local function split(path) return path:match('^(.-)([^.:]*)$') end

---The same for `log_softmax`, `logSoftmax` and `LogSoftMax`.
local function keyOf(path) return (select(2, split(path)):gsub('_', ''):lower()) end

---How many letters must be added, dropped, replaced or swapped to make one word of the other.
local function distance(a, b)
   local earlier, last = {}, {}
   for j = 0, #b do
      last[j] = j
   end
   for i = 1, #a do
      local row = { [0] = i }
      for j = 1, #b do
         local cost = a:byte(i) == b:byte(j) and 0 or 1
         row[j] = math.min(last[j] + 1, row[j - 1] + 1, last[j - 1] + cost)
         if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
            row[j] = math.min(row[j], earlier[j - 2] + 1)
         end
      end
      earlier, last = last, row
   end
   return last[#b]
end

local function isPublic(name)
   local isInPackage = catalogue.read().classes[name:match('^%w*')]
   return isInPackage and not (name:find('%.[_[]') or name:find('%.internal%.'))
end

---The names in the reference, without objects' fields and the types that describe tables.
---@return table<string, true>
local function documented()
   local index, found = catalogue.read(), {}
   for name, known in pairs(index.subjects) do
      local owner = name:match('^(.*)%.') or ''
      local isValue = not known.field or not owner:find('%.')
      if isValue and isPublic(name) then found[name] = true end
      if not known.field and isPublic(owner) then found[owner] = true end
   end
   for name, class in pairs(index.classes) do
      local isType = #class.field > 0 and not found[class.parent]
      if isPublic(name) and not isType then found[name] = true end
   end
   return found
end

local function addFields(found, owner)
   for name in pairs(names.fieldsOf(names.resolve(owner))) do
      if type(name) == 'string' and name:find('^%a[%w_]*$') then found[owner .. name] = true end
   end
end

---Those, and what the packages' tables and the owner hold now, which may be the user's own.
local function candidatesFor(owner)
   local found = {}
   for name in pairs(documented()) do
      found[name] = true
      local isTable = name:find('%.%l%w*$') and type(names.resolve(name)) == 'table'
      if isTable and not REPEATS[name] then addFields(found, name .. '.') end
   end
   addFields(found, owner)
   return found
end

---@return string[] sentences
---@return table<string, true> names that they use, in full, or by their ends if they are methods
local function translate(key)
   local sentences, used = {}, {}
   for _, row in ipairs(translations) do
      local sentence = ('In PyTorch: %s\nHere:       %s'):format(row.theirs, row.ours)
      if keyOf(row.name) == key and sentence ~= sentences[#sentences] then
         table.insert(sentences, sentence)
         for _, name in ipairs(row.names) do
            used[name:gsub('^F%.', 'nn.functional.'):match('[^:]*$')] = true
         end
      end
   end
   return sentences, used
end

---@return integer? rank nil if the two have nothing to do with each other
local function rankOf(name, key, used)
   local other = keyOf(name)
   if other == key then return SAME end
   if used[name] or used[name:match('^torch%.(%w+)$') or name:match('^torch%.Tensor%.(%w+)$')] then
      return TRANSLATED
   end
   local slips = #key < 3 and 0 or #key < 6 and 1 or 2
   local edits = math.abs(#other - #key) <= slips and distance(key, other) or math.huge
   if edits <= math.min(slips, 1) then return MISSPELT end
   if other:find(key, 1, true) then return LONGER end
   local isStem = #other >= SHORTEST_STEM and key:sub(1, #other) == other
   return (isStem or edits <= slips) and FAR or nil
end

---Lower for a name in the place that was typed, and then for one of its kind: class or function.
---With no place to go by, a package's function comes before some class's method.
local function kinship(name, path)
   local itsOwner, itsMember = split(name)
   local owner, member = split(path)
   local isThere = itsOwner == owner or 'torch.' .. itsOwner == owner
   local isRemote = owner == '' and itsOwner:find('%u') and itsOwner ~= 'torch.Tensor.'
   local isAlike = itsMember:find('^%u') == member:find('^%u')
   return (isThere and 0 or 4) + (isAlike and 0 or 2) + (isRemote and 1 or 0)
end

local function precedes(a, b)
   if a.rank ~= b.rank then return a.rank < b.rank end
   if a.kinship ~= b.kinship then return a.kinship < b.kinship end
   return #a.name < #b.name or #a.name == #b.name and a.name < b.name
end

---A word that is known was not misspelt, and the owner's own method makes other classes' moot.
local function isNoise(match, best, owner)
   if best.rank <= TRANSLATED and (match.rank == MISSPELT or match.rank == FAR) then return true end
   return split(best.name) == owner and match.name:find('%.%u%w*%.') and split(match.name) ~= owner
end

---@param path string
---@param isStrict? boolean whether to leave out names that only resemble it
---@return string[] names the likeliest first
---@return string[] sentences what the manual says to those who know the name from PyTorch
return function(path, isStrict)
   local key, owner = keyOf(path), split(path)
   local sentences, used = translate(key)
   local found, best = {}, {}
   for name in pairs(key ~= '' and candidatesFor(owner) or {}) do
      local rank = name ~= path and rankOf(name, key, used)
      if rank and (rank <= MISSPELT or not isStrict) then
         table.insert(found, { name = name, rank = rank, kinship = kinship(name, path) })
      end
   end
   table.sort(found, precedes)
   for _, match in ipairs(found) do
      if #best == MOST_SUGGESTIONS then break end
      if not isNoise(match, found[1], owner) then table.insert(best, match.name) end
   end
   return best, sentences
end
