---Lists the public names of the packages, by walking the tables that they load into.
local catalogue = require 'th.catalogue'
local classes = require 'torch.internal.classes'

---Whether a field is Lua's or the class system's own, or is private by Torch7's convention.
local function isHidden(key) return type(key) ~= 'string' or key:find('^_') or key == 'new' end

---Whether a table holds values, as `sys.COLORS` does, rather than functions or classes.
local function isData(holder)
   for _, value in pairs(holder) do
      if type(value) == 'function' or classes.names[getmetatable(value)] then return false end
   end
   return true
end

---Adds a class and its ancestors, some of which no package holds, with their methods.
---@param class? table
---@param found table<string, true>
local function addClass(class, found)
   if not class then return end
   found[class.__typename] = true
   addClass(getmetatable(class), found)
   for key, value in pairs(class) do
      if not isHidden(key) and type(value) == 'function' then
         found[class.__typename .. '.' .. key] = true
      end
   end
end

local function addFields(prefix, holder, found, seen)
   seen[holder] = true
   for key, value in pairs(holder) do
      if not isHidden(key) then
         local name = prefix .. '.' .. key
         found[name] = true
         if type(value) == 'table' and classes.names[getmetatable(value)] then
            addClass(getmetatable(value), found)
         elseif type(value) == 'table' and not seen[value] and not isData(value) then
            addFields(name, value, found, seen)
         end
      end
   end
end

---@return string[] names sorted, such as 'torch.sum' and 'nn.Linear.noBias'
return function()
   local found, seen, names = {}, { [require('nn').modern] = true }, {} -- nn has those too
   require('torch.internal.cuda').askForStandIn()
   for _, name in ipairs(catalogue.PACKAGES) do
      require(name)
   end
   for _, name in ipairs(catalogue.PACKAGES) do
      addFields(name, require(name), found, seen)
   end
   -- The methods of objects that `torch.class` does not make are known only from the source.
   for name, known in pairs(catalogue.read().subjects) do
      local owner, method = name:match('^(.*)%.([^.]+)$')
      if known.subject.isMethod and found[owner] and not isHidden(method) then
         found[name] = true
      end
   end
   for name in pairs(found) do
      table.insert(names, name)
   end
   table.sort(names)
   return names
end
