---A model's `config.json`, with a checked way to each setting.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local json = require 'transformers.internal.json'
local option = require 'torch.internal.options'
local tablex = require 'pl.tablex'

---@class transformers.Config
---@field name string for messages
---@field values table<string, any>
local Config = {}
Config.__index = Config

local function upTo(most)
   local text = ('a whole number from 1 to %d'):format(most)
   return option.numbers(text, function(n) return n >= 1 and n <= most and n % 1 == 0 end)
end

local LAYERS, WIDTH, COUNT = upTo(2 ^ 10), upTo(2 ^ 20), upTo(2 ^ 26)

Config.WIDTH = WIDTH

---@param name string
---@param values any
---@return transformers.Config
function Config.new(name, values)
   if torch.type(values) ~= 'table' then
      TH.raise('%s: expected a table of settings, got %s', name, arguments.describe(values))
   end
   return setmetatable({ name = name, values = values }, Config)
end

---The settings in one of a model's files. An optional file that is missing has none.
---@param model string
---@param file string
---@param options torch.hub.FileOptions
---@return transformers.Config
---@return string[] nulls as `json.read` gives them
function Config.open(model, file, options)
   local values, nulls = json.read(model, file, options)
   if options.optional then values = values or {} end
   return Config.new(model .. '/' .. file, values), nulls
end

---@param message string a format
---@param ... any
function Config:refuse(message, ...) TH.raise('%s: %s', self.name, message:format(...)) end

---A setting that has to be there, unless it has a default.
---@param key string
---@param kind torch.OptionKind
---@param default? any
---@return any
function Config:read(key, kind, default)
   local value = self.values[key]
   if value == nil then value = default end
   if value == nil then self:refuse('it lacks %s', key) end
   return option.read(self.name, key, kind, value)
end

---@param kind torch.OptionKind
---@return fun(self: transformers.Config, key: string, default?: any): any
local function reader(kind)
   return function(self, key, default) return self:read(key, kind, default) end
end

Config.layers, Config.width, Config.count = reader(LAYERS), reader(WIDTH), reader(COUNT)
Config.flag, Config.amount = reader(option.flag), reader(option.amount)
Config.probability = reader(option.share)

---A token, counted from 1.
---@param key string
---@param default integer as Hugging Face counts
---@return integer
function Config:id(key, default) return self:read(key, option.count, default) + 1 end

---The names of a classifier's classes.
---@return string[]
function Config:labels()
   local named, labels = self:part 'id2label', {}
   for id = 0, (named and tablex.size(named.values) or self:width('num_labels', 2)) - 1 do
      labels[id + 1] = named and named:read(tostring(id), option.text) or 'LABEL_' .. id
   end
   if #labels == 0 then self:refuse('id2label is empty') end
   return labels
end

---The width of each of the heads that share a vector.
---@param width integer
---@param key string that of the number of heads
---@param default? integer
---@return integer
function Config:headWidth(width, key, default)
   local heads = self:width(key, default)
   if width % heads ~= 0 then self:refuse('%d heads cannot share a width of %d', heads, width) end
   return width / heads
end

---Refuses a setting that would change the model in a way that is not written.
---@param supported table<string, any> the one value that each may have. An empty list is false
function Config:insist(supported)
   for key, wanted in pairs(supported) do
      local value = self.values[key]
      if type(value) == 'table' and next(value) == nil then value = false end
      if value ~= nil and value ~= wanted then
         self:refuse('%s = %s is not supported', key, arguments.describe(self.values[key]))
      end
   end
end

---The settings in a table among these, or nil.
---@param key string
---@return transformers.Config?
function Config:part(key)
   return self.values[key] ~= nil and Config.new(self.name .. ': ' .. key, self.values[key]) or nil
end

return Config
