---The JSON of Jupyter's messages. cjson has no empty list, and passes on bytes that are no UTF-8.
local cjson = require('cjson').new()
local validUtf8 = require 'torch.internal.validUtf8'

-- A cell may use these globals for variables of its own, and must still get its reply.
local concat, type = table.concat, type

local json = {}

local List = {}

json.null = cjson.null

---Marks a table as a list, even if it is empty.
---@param items table
---@return table
function json.list(items) return setmetatable(items, List) end

---@param value any
---@return string
function json.encode(value)
   if type(value) ~= 'table' then return validUtf8(cjson.encode(value)) end
   local parts = {}
   if value[1] ~= nil or getmetatable(value) == List then
      for i = 1, #value do
         parts[i] = json.encode(value[i])
      end
      return '[' .. concat(parts, ',') .. ']'
   end
   for key, item in pairs(value) do
      parts[#parts + 1] = json.encode(key .. '') .. ':' .. json.encode(item)
   end
   return '{' .. concat(parts, ',') .. '}'
end

---@param text string
---@return table? object
---@return string? problem
function json.decode(text)
   local ok, value = pcall(cjson.decode, text)
   if ok and type(value) == 'table' then return value end
   return nil, ok and 'it is no object' or value
end

return json
