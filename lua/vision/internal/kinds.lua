---What the arguments and the options of transforms may be, and how they are read.
local Encoded = require 'vision.internal.Encoded'
local TH = require 'torch.internal.TH'
local options = require 'torch.internal.options'
local pictures = require 'image.internal.pictures'

local C, raise = TH.C, TH.raise

local kinds = {}

---@param low number
---@param high number
---@return torch.OptionKind
function kinds.between(low, high)
   local text = ('a number from %s to %s'):format(low, high)
   return options.numbers(text, function(v) return v >= low and v <= high end)
end

---@param low integer
---@param high integer
---@return torch.OptionKind
function kinds.wholeBetween(low, high)
   local text = ('a whole number from %d to %d'):format(low, high)
   return options.numbers(text, function(v) return v >= low and v <= high and v % 1 == 0 end)
end

---@param ... string|number
---@return torch.OptionKind
function kinds.oneOf(...)
   local choices, texts = {}, {}
   for i, choice in ipairs { ... } do
      choices[choice], texts[i] = true, type(choice) == 'string' and ('%q'):format(choice) or choice
   end
   local text = 'one of ' .. table.concat(texts, ', ')
   return { text = text, accepts = function(v) return choices[v] ~= nil end }
end

---@param kind torch.OptionKind
---@param length? integer
---@return torch.OptionKind
function kinds.oneOrList(kind, length) return options.union(kind, options.listOf(kind, length)) end

---@param kind torch.OptionKind that of both ends
---@return torch.OptionKind
function kinds.range(kind)
   local pair = options.listOf(kind, 2)
   return {
      text = '{low, high}, each ' .. kind.text,
      accepts = function(v) return pair.accepts(v) and v[1] <= v[2] end,
   }
end

local LONGEST = C.TH_MAX_PIXELS

kinds.chance = kinds.between(0, 1)
kinds.positive = options.numbers('a number above 0', function(v) return v > 0 and v < 1 / 0 end)
kinds.side = kinds.wholeBetween(1, LONGEST)
kinds.position = kinds.wholeBetween(-LONGEST, LONGEST)
kinds.size = kinds.oneOrList(kinds.side, 2)
kinds.perChannel = kinds.oneOrList(options.finite)
kinds.level = kinds.oneOrList(kinds.wholeBetween(0, 255))
kinds.interpolation = kinds.oneOf('nearest', 'bilinear', 'bicubic', 'lanczos')
kinds.sampling = kinds.oneOf('nearest', 'bilinear', 'bicubic')
kinds.paddingMode = kinds.oneOf('constant', 'edge', 'reflect', 'symmetric')

local margin = kinds.wholeBetween(0, LONGEST)
kinds.padding = options.union(kinds.oneOrList(margin, 2), options.listOf(margin, 4))

kinds.INTERPOLATIONS = {
   nearest = C.TH_IMAGE_NEAREST,
   bilinear = C.TH_IMAGE_BILINEAR,
   bicubic = C.TH_IMAGE_BICUBIC,
   lanczos = C.TH_IMAGE_LANCZOS,
}

---The two numbers of a list, or a single one twice.
---@param value number|number[]
---@return any, any
function kinds.both(value)
   if type(value) == 'number' then return value, value end
   return value[1], value[2]
end

---A value for each channel, from a list of as many or from a single one.
---@param name string
---@param key string
---@param value number|number[]
---@param channels integer
---@return number[]
function kinds.spread(name, key, value, channels)
   local given, values = type(value) == 'table' and value or { value }, {}
   if #given ~= 1 and #given ~= channels then
      raise('%s: %s has %d values for %d channels', name, key, #given, channels)
   end
   for c = 1, channels do
      values[c] = given[c] or given[1]
   end
   return values
end

---Checks an image of any type, which may be an Encoded, and measures it.
---@param x any
---@param name string
---@return integer height
---@return integer width
---@return integer channels
function kinds.measure(x, name)
   if Encoded.is(x) then return x.height, x.width, 3 end
   return pictures.size(x, name)
end

---Checks an image for TH's work on bytes.
---@param x any
---@param name string
---@return torch.Tensor
function kinds.bytes(x, name)
   pictures.size(x, name)
   if not pictures.isBytes(x) then
      local text = "%s: takes a ByteTensor, not a %s: load with the type 'byte', and convert last"
      raise(text, name, x:type())
   end
   return x
end

return kinds
