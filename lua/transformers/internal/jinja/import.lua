---Copies a program's data into a template's values, so that the template never holds a table of the
---program's.
local OrderedMap = require 'pl.OrderedMap'
local json = require 'cjson'
local limits = require 'transformers.internal.jinja.limits'
local placesOf = require 'transformers.internal.jinja.placesOf'
local tablex = require 'pl.tablex'
local values = require 'transformers.internal.jinja.values'

local fail = limits.fail

---A Lua table has no order. These keys come first, as they do in the messages and the descriptions
---of tools that models are trained on, and the others follow alphabetically.
-- stylua: ignore
local RANKS = placesOf {
   'role', 'type', 'function', 'name', 'description', 'parameters', 'arguments', 'properties',
   'required', 'content',
}

---An empty table is a list, except under these keys.
local MAPPINGS = placesOf { 'arguments', 'parameters', 'properties' }

local function precedes(a, b)
   limits.spend(1)
   local rank, other = RANKS[a] or math.huge, RANKS[b] or math.huge
   if rank ~= other then return rank < other end
   return a < b
end

---The place that some keys lead to, as Lua writes it.
local function shown(path)
   local steps = tablex.imap(
      function(key) return type(key) == 'number' and ('[%d]'):format(key) or '.' .. key end,
      path
   )
   return table.concat(steps):sub(2)
end

---@return any[]? keys nil for a list
local function keysOf(data, path)
   if getmetatable(data) == OrderedMap then return OrderedMap.keys(data) end
   local keys, strings, indices = {}, 0, 0
   for key in next, data do
      table.insert(keys, key)
      if type(key) == 'string' then strings = strings + 1 end
      if rawget(data, #keys) ~= nil then indices = indices + 1 end
   end
   if #keys == 0 and MAPPINGS[path[#path]] then return keys end
   if indices == #keys then return nil end
   if strings < #keys then
      fail('%s is neither a list nor a table with string keys', shown(path))
   end
   table.sort(keys, precedes)
   return keys
end

local import

local function importTable(data, path, entered)
   local function field(key)
      table.insert(path, key)
      local value = import(rawget(data, key), path, entered)
      table.remove(path)
      return value
   end
   local keys = keysOf(data, path)
   if not keys then return values.list(values.map(tablex.range(1, #data), field)) end
   local dict = values.dict()
   for _, key in ipairs(keys) do
      values.put(dict, key, field(key))
   end
   return dict
end

---@param path (string|integer)[] the keys that lead here
---@param entered table<table, boolean?> the tables on the way
function import(data, path, entered)
   local kind = type(data)
   if kind == 'string' or kind == 'boolean' then return data end
   if kind == 'number' then
      local isInt = data % 1 == 0 and math.abs(data) < values.INEXACT
      return isInt and values.int(data) or values.float(data)
   end
   if rawequal(data, json.null) then return values.NONE end
   if kind ~= 'table' then fail('%s is a %s, which a template cannot take', shown(path), kind) end
   if entered[data] then fail('%s contains itself', shown(path)) end
   limits.descend()
   entered[data] = true
   local value = importTable(data, path, entered)
   entered[data] = nil
   return limits.ascend(value)
end

---@param data any
---@param name string what an error calls it
---@return jinja.Value
return function(data, name) return import(data, { name }, {}) end
