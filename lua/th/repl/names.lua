---Finds values by name, and the names in a value, without running the program's code.
local TH = require 'torch.internal.TH'
local handles = require 'torch.internal.handles'

local names = {}

local LONGEST_CHAIN = 50

---Those of a tensor's attributes, such as `shape`, that it has a value for.
local function attributesOf(x)
   local values = {}
   for name, read in pairs(require 'torch.tensor.attributes') do
      local ok, value = pcall(read, x)
      if ok then values[name] = value end
   end
   return values
end

---The tables in which indexing `value` looks: itself, its class and that class's ancestors.
---@return table[]
local function tablesBehind(value)
   local tables, attributes = {}, handles.kindOf(value) == 'tensor' and attributesOf(value) or nil
   for _ = 1, LONGEST_CHAIN do
      if type(value) == 'table' then table.insert(tables, value) end
      local metatable = debug.getmetatable(value)
      if not metatable then break end
      local list = rawget(metatable, '__fields') -- of a package that has members on demand
      if type(list) == 'function' and TH.isOwn(list) then table.insert(tables, list(value)) end
      -- A class with an __index function of its own still keeps its methods in its metatable.
      local index = rawget(metatable, '__index')
      value = type(index) == 'table' and index or metatable
   end
   tables[#tables + 1] = attributes
   return tables
end

---@param value any
---@return table<any, any> fields its own and those that it inherits
function names.fieldsOf(value)
   local fields = {}
   for _, source in ipairs(tablesBehind(value)) do
      for key, field in next, source do
         if fields[key] == nil then fields[key] = field end
      end
   end
   return fields
end

---The value of a path such as `net.modules[1].weight`, or nil. The empty path gives the globals.
---@param path string
---@return any
function names.resolve(path)
   local value = _G ---@type any
   for bracket, key in path:gmatch('(%[?)([%w_]+)') do
      local index, owner = bracket == '' and key or tonumber(key) or rawget(_G, key), value
      value = nil
      for _, source in ipairs(tablesBehind(owner)) do
         if value == nil then value = rawget(source, index) end
      end
   end
   return value
end

return names
