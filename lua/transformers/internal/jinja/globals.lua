---The functions that every template has: Jinja's, and the two that Hugging Face adds.
local builtins = require 'transformers.internal.jinja.builtins'
local limits = require 'transformers.internal.jinja.limits'
local text = require 'transformers.internal.jinja.text'
local values = require 'transformers.internal.jinja.values'

local fail = limits.fail

local globals, define = builtins.family()

define('range(start: int, stop?: int, step?: int)', function(start, stop, step)
   if not stop then
      start, stop = 0, start
   end
   step = step or 1
   if step == 0 then fail('the step of a range is zero') end
   local count, items = math.ceil((stop - start) / step), {}
   limits.checkList(count)
   for i = 1, count do
      items[i] = start + (i - 1) * step
   end
   return values.list(items)
end)

---@param source jinja.Value a dict, or pairs of a key and a value
local function update(dict, source)
   local isDict = values.kindOf(source) == 'dict'
   for _, entry in ipairs(isDict and values.entries(source) or values.items(source)) do
      local pair = values.items(entry)
      if #pair ~= 2 then fail('a %s is made of pairs, not of %d items', dict.kind, #pair) end
      values.put(dict, pair[1], pair[2])
   end
end

for _, kind in ipairs { 'dict', 'namespace' } do
   define(kind .. '(...)', function(arguments, keywords)
      if #arguments > 1 then fail('%s is given too many arguments', kind) end
      local dict = values.dict(kind)
      if #arguments == 1 then update(dict, arguments[1]) end
      update(dict, keywords)
      return dict
   end)
end

define('raise_exception(message: text)', function(message) fail('%s', message) end)

-- One directive at a time, since `os.date` has formats of its own, and the C library takes widths.
define('strftime_now(format: str)', function(format)
   local now = os.time()
   return text.substitute(format, '%%%-?.?', function(directive)
      if not directive:find('^%%%-?[aAbBcdDeFGHIjmMpRSTuUVwWxXyY%%]$') then
         fail('strftime_now: %s is not supported', directive)
      end
      limits.spend(32)
      return os.date(directive, now) --[[@as string]]
   end)
end)

return globals
