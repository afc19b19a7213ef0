---A model's files of settings. Tables have no nulls, so those are remembered by their keys.
local Stream = require 'torch.io.stream'
local cjson = require('cjson').new()
local hub = require 'torch.hub'
local tree = require 'torch.internal.tree'

local json = {}

local function withoutNulls(value)
   if type(value) ~= 'table' then return value end
   for key, item in pairs(value) do
      if item == cjson.null then
         value[key] = nil
      else
         value[key] = withoutNulls(item)
      end
   end
   return value
end

---@param model string
---@param file string
---@param options? torch.hub.FileOptions
---@return any value
---@return string[] nulls the keys of its own that were null
function json.read(model, file, options)
   local value, nulls = hub.json(model, file, options), {}
   for key, item in pairs(type(value) == 'table' and value or {}) do
      nulls[#nulls + 1] = item == cjson.null and key or nil
   end
   return withoutNulls(value), nulls
end

---In order and indented, for people to read and compare. cjson does neither, and rounds numbers.
local function encode(value, indent)
   if type(value) == 'number' then
      return tonumber(tostring(value)) == value and cjson.encode(value) or ('%.17g'):format(value)
   end
   if type(value) ~= 'table' then return cjson.encode(value) end
   local inner, lines, length = indent .. '  ', {}, table.maxn(value)
   local isList = length > 0
   for i, key in ipairs(isList and require('pl.tablex').range(1, length) or tree.keys(value)) do
      local label = isList and '' or cjson.encode(tostring(key)) .. ': '
      lines[i] = '\n' .. inner .. label .. encode(value[key], inner)
   end
   local text = table.concat(lines, ',') .. (lines[1] and '\n' .. indent or '')
   return (isList and '[%s]' or '{%s}'):format(text)
end

---@param path string
---@param values table
---@param nulls? string[] keys to write as null, unless they have values
function json.write(path, values, nulls)
   local all = {}
   for _, key in ipairs(nulls or {}) do
      all[key] = cjson.null
   end
   for key, value in pairs(values) do
      all[key] = value
   end
   Stream.replace(path, Stream.writeBytes, encode(all, '') .. '\n')
end

return json
