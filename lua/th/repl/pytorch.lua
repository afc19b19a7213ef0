---What PyTorch's names are here, from the tables of the manual's page "Coming from PyTorch".
local PAGE = debug.getinfo(1, 'S').source:match('^@(.*)th/repl/') .. 'th-manual/from-pytorch.md'
local HEADING = '| PyTorch | Moonflow |'

---@class th.Translation
---@field name string the last part of PyTorch's
---@field theirs string how it is used
---@field ours string the same here
---@field names string[] those that it uses here, as they are written

---The dotted names in the pieces of code of a cell, without their arguments.
local function namesIn(cell)
   local found = {}
   for code in cell:gmatch('`(.-)`') do
      for name in code:gsub('%b()', ' '):gmatch('[%a_][%w_.:]*[%w_]') do
         if name:find('[.:]') or name == code then table.insert(found, name) end
      end
   end
   return found
end

---The pieces of code of a cell that is nothing but a list of them.
local function itemsOf(cell)
   local items = {}
   local rest = cell:gsub('`.-`', function(code)
      table.insert(items, code)
      return ''
   end)
   return rest:find('^[, ]*$') and items or {}
end

local translations = {} ---@type th.Translation[]

local function add(theirs, ours)
   for _, name in ipairs(namesIn(theirs)) do
      local last = name:match('[%w_]*$')
      table.insert(
         translations,
         { name = last, theirs = theirs, ours = ours, names = namesIn(ours) }
      )
   end
end

---Two lists of the same length pair off.
local function addRow(theirs, ours)
   ours = ours:gsub(': see %b[]%b().*', ''):gsub('%[([^]`]*)%]%b()', '%1')
   local left, right = itemsOf(theirs), itemsOf(ours)
   if #left == 0 or #left ~= #right then return add(theirs, ours) end
   for i = 1, #left do
      add(left[i], right[i])
   end
end

local isInTable = false
for line in io.lines(PAGE) do
   local theirs, ours = line:match('^| (.-) | (.-) |$')
   if isInTable and theirs then addRow(theirs, ours) end
   isInTable = line == HEADING or isInTable and line:find('^|') ~= nil
end

return translations
