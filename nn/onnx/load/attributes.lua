---Checks a node's attributes against what its operator declares.
local format = require 'nn.onnx.internal.format'
local options = require 'torch.internal.options'
local refuse = require 'nn.onnx.load.refuse'

local attributes = {}

local FIELDS = {}
for field, number in pairs(format.ATTRIBUTE_TYPES) do
   FIELDS[number] = field
end

---The attributes that a node has, by name. In a function, some stand for those of its call.
---@param messages table[]
---@param ofCall table<string, table>
---@return table<string, table>
function attributes.byName(messages, ofCall)
   local named = {}
   for _, message in ipairs(messages) do
      if named[message.name] then refuse('it has the attribute %q twice', message.name) end
      named[message.name] = message.ref_attr_name == '' and message or ofCall[message.ref_attr_name]
   end
   return named
end

---@param message table an `Attribute`
---@param name string
---@return any value
---@return string field that has it
function attributes.valueOf(message, name)
   local field = FIELDS[message.type]
      or refuse('its attribute %q has a type that is not supported', name)
   return message[field], field
end

---Gives the value of a tensor or a graph among the attributes, as it is to be kept.
---@alias nn.onnx.Nested fun(message: table, field: string, name: string): any

local function read(message, name, kind, nested)
   local value, field = attributes.valueOf(message, name)
   if field == 't' or field == 'g' then
      if kind.field ~= field then refuse('its attribute %q must be %s', name, kind.text) end
      return nested(value, field, name)
   end
   if field == 'ints' then value = value:totable() end
   if kind.field or not kind.accepts(value) then
      local shown = type(value) == 'table' and '[' .. table.concat(value, ', ') .. ']' or value
      shown = kind.show and kind.show(value) or shown
      refuse('its attribute %q must be %s, not %s', name, kind.text, shown)
   end
   return options.check('onnx.load', name, kind, value)
end

---@param operator nn.onnx.Operator
---@param given table<string, table> from `byName`
---@param nested nn.onnx.Nested
---@return table<string, any> with the defaults
function attributes.resolve(operator, given, nested)
   local resolved = {}
   for name in pairs(given) do
      if not operator.attributes[name] then refuse('its attribute %q is not supported', name) end
   end
   for name, declared in pairs(operator.attributes) do
      if given[name] then
         resolved[name] = read(given[name], name, declared.kind, nested)
      elseif declared.isRequired then
         refuse('it lacks the attribute %q', name)
      elseif declared.default ~= nil then
         resolved[name] = options.check('onnx.load', name, declared.kind, declared.default)
      end
   end
   return resolved
end

return attributes
