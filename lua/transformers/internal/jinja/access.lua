---The parts of a value: `x.name`, `x[key]` and `x[start:stop:step]`. This is the only way from one
---value to another, and it leads to nothing but data and the methods that are listed for a kind.
local builtins = require 'transformers.internal.jinja.builtins'
local limits = require 'transformers.internal.jinja.limits'
local methods = require 'transformers.internal.jinja.methods'
local placesOf = require 'transformers.internal.jinja.placesOf'
local printing = require 'transformers.internal.jinja.printing'
local text = require 'transformers.internal.jinja.text'
local values = require 'transformers.internal.jinja.values'

local fail, kindOf = limits.fail, values.kindOf

local access = {}

---Python's methods that change a list or a dict.
-- stylua: ignore
local CHANGING = placesOf {
   'append', 'clear', 'extend', 'insert', 'pop', 'popitem', 'remove', 'reverse', 'setdefault',
   'sort', 'update',
}

local function methodOf(subject, name)
   local family = methods[kindOf(subject)]
   local method = family and family[name]
   return method and values.callable(function(...) return builtins.apply(method, subject, ...) end)
end

local function characterAt(s, index)
   local at = text.offset(s, index)
   local stop = index == -1 and #s + 1 or text.offset(s, index + 1)
   return at < stop and text.sub(s, at, stop - 1) or nil
end

---@return jinja.Value?
local function partOf(subject, key)
   local kind, index = kindOf(values.defined(subject)), values.toInt(key)
   if kind == 'dict' or kind == 'namespace' then return subject.map[key] end
   if kind == 'loop' then return subject:attribute(key) end
   if index and kind == 'str' then return characterAt(subject, index) end
   if index and values.isList(subject) then
      return subject[index < 0 and #subject + index + 1 or index + 1]
   end
   return nil
end

---`subject[key]`, which falls back on a method.
---@param subject jinja.Value
---@param key jinja.Value
---@return jinja.Value
function access.item(subject, key)
   local part = partOf(subject, key)
   if part ~= nil then return part end
   local why = CHANGING[key] and '%s has no %s, as a template cannot change a list or a dict'
      or '%s has no attribute or item %s'
   return methodOf(subject, key) or values.undefined(why, kindOf(subject), printing.brief(key))
end

---`subject.name`, where a method comes first.
---@param subject jinja.Value
---@param name string
---@return jinja.Value
function access.attribute(subject, name)
   return methodOf(subject, name) or access.item(subject, name)
end

---What follows the option `attribute` of a filter, such as 'function.name' or 0, from an item.
---@param path? jinja.Value
---@return fun(item: jinja.Value): jinja.Value
function access.getter(path)
   if path == values.NONE then path = nil end
   local keys = type(path) == 'string' and text.split(path, '.') or { path }
   for i, key in ipairs(keys) do
      if type(key) == 'string' and not key:find('%D') then keys[i] = tonumber(key) or key end
   end
   return function(item)
      limits.spend(#keys)
      for _, key in ipairs(keys) do
         item = access.item(item, key)
      end
      return item
   end
end

local function boundOf(value)
   if value == values.NONE then return nil end
   return values.toInt(value) or fail('a slice takes int, not %s', kindOf(values.defined(value)))
end

local function sliceOf(items, start, stop, step)
   local low, high = step > 0 and 0 or -1, step > 0 and #items or #items - 1
   local function clamped(bound)
      return bound and math.max(low, math.min(high, bound < 0 and bound + #items or bound))
   end
   local first = clamped(start) or step > 0 and low or high
   local last = (clamped(stop) or step > 0 and high or low) - (step > 0 and 1 or -1)
   local slice = {}
   for index = first, last, step do
      slice[#slice + 1] = items[index + 1]
   end
   return slice
end

---@param subject jinja.Value
---@param start jinja.Value None if it is left out, as are the next two
---@param stop jinja.Value
---@param step jinja.Value
---@return jinja.Value
function access.slice(subject, start, stop, step)
   start, stop, step = boundOf(start), boundOf(stop), boundOf(step) or 1
   if step == 0 then fail('the step of a slice is zero') end
   if values.isList(subject) then
      return values.list(sliceOf(subject, start, stop, step), subject.kind)
   end
   if type(subject) ~= 'string' then
      fail('%s cannot be sliced', kindOf(values.defined(subject)))
   end
   if step ~= 1 then return text.join(sliceOf(text.characters(subject), start, stop, step), '') end
   local last = stop and text.offset(subject, stop) - 1
   return text.sub(subject, text.offset(subject, start or 0), last)
end

return access
