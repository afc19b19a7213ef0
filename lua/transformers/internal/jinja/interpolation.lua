---Python's two ways to put values into a string: `%`, and `str.format`.
local limits = require 'transformers.internal.jinja.limits'
local printing = require 'transformers.internal.jinja.printing'
local text = require 'transformers.internal.jinja.text'
local values = require 'transformers.internal.jinja.values'

local fail = limits.fail

local interpolation = {}

---@param flags string all that is between the `%` and the letter
local function converted(value, flags, letter)
   if flags == '' and letter == 's' then return printing.str(value) end
   if flags == '' and letter == 'r' then return printing.repr(value) end
   local isWellFormed = flags:find('^[-+0]?%d?%d?$') or flags:find('^[-+0]?%d?%d?%.%d%d?$')
   if not (isWellFormed and letter:find('[dieEfgG]')) then
      fail('the conversion %s is not supported', printing.brief('%' .. flags .. letter))
   end
   local number = values.toNumber(value)
   if not number then fail('%%%s needs a number, not %s', letter, values.kindOf(value)) end
   limits.spend(16)
   if letter:find('[di]') then
      number = values.int(
         (
            math.modf(number --[[@as number]])
         )
      )
   end
   return ('%' .. flags .. letter):format(number)
end

---@param format string
---@param arguments jinja.Value[]
---@return string
function interpolation.percent(format, arguments)
   local used = 0
   local result = text.substitute(format, '%%[-+#%d. ]*.?', function(field)
      if field == '%%' then return '%' end
      used = used + 1
      if used > #arguments then fail('the format has more fields than there are values') end
      return converted(arguments[used], field:sub(2, -2), field:sub(-1))
   end)
   if used < #arguments then fail('the format has fewer fields than there are values') end
   return result
end

---The text of `{}`, `{0}` or `{name}`.
local function fieldText(name, arguments, keywords)
   if name:find('[^%w_]') then
      fail('the field %s is not supported', printing.brief('{' .. name .. '}'))
   end
   local value = keywords.map[name]
   if not name:find('%D') then value = arguments[tonumber(name) + 1] end
   if value == nil then fail('format has no value for the field %s', printing.brief(name)) end
   return printing.str(value)
end

---@param format string
---@param arguments jinja.Value[]
---@param keywords jinja.Dict
---@return string
function interpolation.braces(format, arguments, keywords)
   local parts, from, unnamed = {}, 1, 0
   limits.scan(4 * #format)
   while true do
      local at = format:find('[{}]', from)
      table.insert(parts, format:sub(from, (at or 0) - 1))
      if not at then return text.join(parts, '') end
      limits.spend(8)
      local pair, name = format:sub(at, at + 1), format:match('^{([^{}]*)}', at)
      if pair == '{{' or pair == '}}' then
         table.insert(parts, pair:sub(2))
         from = at + 2
      elseif name then
         table.insert(
            parts,
            fieldText(name == '' and tostring(unnamed) or name, arguments, keywords)
         )
         from, unnamed = at + #name + 2, name == '' and unnamed + 1 or unnamed
      else
         fail('the format has a single %s', pair:sub(1, 1))
      end
   end
end

return interpolation
