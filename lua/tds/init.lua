---The `tds` package: containers that lie outside Lua's heap, and that threads can share. They hold
---numbers, strings, booleans, tensors and each other. One that holds itself is never freed.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local newCounter = require 'tds.AtomicCounter'
local newHash = require 'tds.internal.Hash'
local newVec = require 'tds.Vec'

---@class tds
local tds = {}

-- The first releases of tds saved a hash under this name.
local classes = require 'torch.internal.classes'
classes.byName.tds_hash = classes.byName['tds.Hash']

local fill

---A table as a vector if all its keys are positions, and else as a hash. Other values stay.
---@param value any
---@param within table<table, true> the tables that are being converted
local function converted(value, within)
   if type(value) ~= 'table' then return value end
   for key in pairs(value) do
      if type(key) ~= 'number' or key < 1 or key % 1 ~= 0 then
         return fill(newHash(), value, within)
      end
   end
   return fill(newVec(), value, within)
end

function fill(container, entries, within)
   if within[entries] then TH.raise('tds cannot hold a table that contains itself') end
   within[entries] = true
   for key, value in pairs(entries) do
      container[converted(key, within)] = converted(value, within)
   end
   within[entries] = nil
   return container
end

---A map, which `[key]`, `#` and `pairs` work on. It keeps its keys in the order in which they came.
---```lua
---local tds = require 'tds'
---local counts = tds.Hash { cat = 2, sizes = { 3, 4 } }
---print(#counts, counts.cat, counts.sizes[2]) --> 2 2 4
---```
---@param entries? table whose inner tables become vectors and hashes
---@return any
function tds.Hash(entries)
   if entries ~= nil and type(entries) ~= 'table' then
      TH.raise('tds.Hash: expected a table, got %s', arguments.describe(entries))
   end
   return fill(newHash(), entries or {}, {})
end

---A list, which `[index]`, `#`, `pairs` and `ipairs` work on. It may hold nil.
---```lua
---local tds = require 'tds'
---local list = tds.Vec(3, 'cat')
---list:insert(torch.ones(2))
---print(#list, list[3]) --> 3 {1, 1}
---```
---@param ... any the values, or one table of them
---@return tds.Vec
function tds.Vec(...)
   local isList = select('#', ...) == 1 and type(...) == 'table'
   return fill(newVec(), isList and ... or { ... }, {})
end

---@return tds.AtomicCounter
function tds.AtomicCounter() return newCounter() end

tds.hash, tds.vec, tds.atomic_counter = tds.Hash, tds.Vec, tds.AtomicCounter

return tds
