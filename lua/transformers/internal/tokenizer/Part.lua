---An object in one of a tokenizer's JSON files. Its fields are checked as they are read, and its
---errors say where it is.
local TH = require 'torch.internal.TH'
local cjson = require 'cjson'
local option = require 'torch.internal.options'
local utf8 = require 'torch.internal.utf8'

---@class transformers.Part
---@field fields table<any, any> as they were parsed, with cjson's null
---@field name string
local Part = {}
Part.__index = Part

---@type torch.OptionKind
Part.OBJECT =
   { text = 'an object', accepts = function(v) return type(v) == 'table' and not v[1] end }

---@type torch.OptionKind
Part.LIST = {
   text = 'a list',
   accepts = function(v) return type(v) == 'table' and (v[1] ~= nil or next(v) == nil) end,
}

---A number that fits C's int32_t, with room to count on from it.
Part.INDEX = option.numbers(
   'a whole number from 0 to 2^30',
   function(v) return v >= 0 and v <= 2 ^ 30 and v % 1 == 0 end
)

---@param fields any
---@param name string
---@return transformers.Part
function Part.new(fields, name)
   if not Part.OBJECT.accepts(fields) then TH.raise('%s must be an object', name) end
   return setmetatable({ fields = fields, name = name }, Part)
end

---@param text? string without which the object is empty
---@param name string
---@return transformers.Part
function Part.parse(text, name)
   local ok, value = pcall(cjson.decode, utf8.unmarked(text or '{}'))
   if not ok then TH.raise('%s: not JSON: %s', name, value) end
   return Part.new(value, name)
end

---@param message string a format
---@param ... any
function Part:refuse(message, ...) TH.raise('%s: %s', self.name, message:format(...)) end

---@param key any
---@return boolean has whether the field is there, and not null
function Part:has(key) return self.fields[key] ~= nil and self.fields[key] ~= cjson.null end

---A field that must be there.
---@param key any
---@param kind torch.OptionKind
---@return any
function Part:need(key, kind)
   if not self:has(key) then self:refuse('%s is missing', key) end
   return option.read(self.name, key, kind, self.fields[key])
end

---A field that may be missing.
---@param key string
---@param kind torch.OptionKind
---@param default? any
---@return any
function Part:get(key, kind, default)
   if self:has(key) then return self:need(key, kind) end
   return default
end

---The object in a field that must be there.
---@param key string
---@return transformers.Part
function Part:part(key) return Part.new(self:need(key, Part.OBJECT), self.name .. ': ' .. key) end

---The objects in a list, which may be missing.
---@param key string
---@return transformers.Part[]
function Part:parts(key)
   local parts = {}
   for i, fields in ipairs(self:get(key, Part.LIST, {})) do
      parts[i] = Part.new(fields, ('%s: %s[%d]'):format(self.name, key, i))
   end
   return parts
end

---The field in which a Sequence of each kind of component has its members.
local MEMBERS = {
   normalizer = 'normalizers',
   pre_tokenizer = 'pretokenizers',
   post_processor = 'processors',
   decoder = 'decoders',
}

---The components in a field of tokenizer.json, with each Sequence replaced by its members.
---@param key 'normalizer'|'pre_tokenizer'|'post_processor'|'decoder'
---@return transformers.Part[]
function Part:components(key)
   local all = {}
   local function gather(part)
      if part:need('type', option.text) ~= 'Sequence' then return table.insert(all, part) end
      part:need(MEMBERS[key], Part.LIST)
      for _, member in ipairs(part:parts(MEMBERS[key])) do
         gather(member)
      end
   end
   if self:has(key) then gather(self:part(key)) end
   return all
end

---What a table has for this component's type.
---@generic T
---@param supported table<string, T>
---@return T
function Part:choose(supported)
   local kind = self:need('type', option.text)
   return supported[kind] or self:refuse('the type %s is not supported', kind)
end

return Part
