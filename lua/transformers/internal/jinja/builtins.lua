---Families of functions that a template may call. Each is defined with its signature, such as
---`split(s: str, sep?: str, maxsplit?: int)`, by which its arguments are matched, checked and
---converted. An optional one is nil if it is left out, or is None and has a type other than
---`text`. For `...` come a list of the other arguments and a dict of the other keywords.
local limits = require 'transformers.internal.jinja.limits'
local printing = require 'transformers.internal.jinja.printing'
local values = require 'transformers.internal.jinja.values'

local fail = limits.fail

local builtins = {}

---@alias jinja.Builtin fun(arguments: jinja.Value[], keywords?: jinja.Dict): jinja.Value

---What a parameter of each type makes of a value, or nil if it will not do.
local TYPES = {
   str = function(value) return type(value) == 'string' and value or nil end,
   dict = function(value) return values.kindOf(value) == 'dict' and value or nil end,
   int = values.toInt,
   number = values.toNumber,
   text = printing.str,
   flag = values.isTrue,
   items = values.items,
}

---The parameters of a builtin or of a macro.
---@class jinja.Signature
---@field name string
---@field places table<string, integer> of the parameters, by name
---@field isOpen? boolean whether it takes any further arguments
---@field [integer] { name: string, type?: string, isOptional?: boolean }

---Gives each argument its parameter.
---@param signature jinja.Signature
---@param arguments jinja.Value[]
---@param keywords? jinja.Dict
---@return table<integer, jinja.Value> matched
function builtins.match(signature, arguments, keywords)
   local count = #signature
   limits.spend(2 + count + #arguments)
   local matched = table.move(arguments, 1, count, 1, {})
   if signature.isOpen then
      matched[count + 1] = table.move(arguments, count + 1, #arguments, 1, {})
      matched[count + 2] = keywords or values.dict()
      return matched
   end
   if #arguments > count then fail('%s is given too many arguments', signature.name) end
   for _, name in ipairs(keywords and keywords.keys or {}) do
      local place = signature.places[name]
      if not place then fail('%s has no parameter %s', signature.name, printing.brief(name)) end
      if matched[place] ~= nil then fail('%s is given %s twice', signature.name, name) end
      limits.spend(1)
      matched[place] = assert(keywords).map[name]
   end
   return matched
end

---@return jinja.Signature
local function parse(declaration)
   local name, parameters = declaration:match('^(%S+)%((.*)%)$')
   local signature = { name = name, places = {}, isOpen = parameters:find('%.%.%.$') ~= nil }
   for parameter, mark, type in parameters:gmatch('([%w_]+)(%??):? ?(%a*)') do
      table.insert(signature, { name = parameter, type = type, isOptional = mark == '?' })
      signature.places[parameter] = #signature
   end
   return signature
end

local function converted(value, parameter, name)
   if value == nil and not parameter.isOptional then fail('%s needs %s', name, parameter.name) end
   if value == nil or parameter.type == '' then return value end
   if value == values.NONE and parameter.isOptional and parameter.type ~= 'text' then return nil end
   local result = TYPES[parameter.type](value)
   if result == nil then
      local kind = values.kindOf(values.defined(value))
      fail('%s: %s must be of type %s, not %s', name, parameter.name, parameter.type, kind)
   end
   return result
end

---@return table<string, jinja.Builtin> family
---@return fun(declaration: string, body: function) define
function builtins.family()
   local family = {}
   local function define(declaration, body)
      local signature = parse(declaration)
      family[signature.name] = function(arguments, keywords)
         local matched = builtins.match(signature, arguments, keywords)
         for i, parameter in ipairs(signature) do
            matched[i] = converted(matched[i], parameter, signature.name)
         end
         return body(unpack(matched, 1, #signature + (signature.isOpen and 2 or 0)))
      end
   end
   return family, define
end

---Calls a member of a family on a value.
---@param builtin jinja.Builtin
---@param subject jinja.Value
---@param arguments jinja.Value[] the others
---@param keywords? jinja.Dict
---@return jinja.Value
function builtins.apply(builtin, subject, arguments, keywords)
   return builtin(table.move(arguments, 1, #arguments, 2, { subject }), keywords)
end

---@param family table<string, jinja.Builtin>
---@param what string what its members are called
---@param name jinja.Value
---@return jinja.Builtin
function builtins.find(family, what, name)
   return family[name] or fail('the %s %s is not supported', what, printing.brief(name))
end

return builtins
