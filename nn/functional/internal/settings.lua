---The trailing options of `nn.functional`, and arguments that several of its functions take.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'

local C, header, describe = TH.C, handles.header, arguments.describe

local settings = {}

---An option whose check takes its value and the name to blame, and returns what to use.
---@alias nn.internal.Option { check: (fun(value: any, name: string): any), default?: any }

local function expecting(kind)
   return function(value, name)
      if type(value) ~= kind then
         TH.raise('%s: expected a %s, got %s', name, kind, describe(value))
      end
      return value
   end
end

local CHECKS = { number = expecting 'number', boolean = expecting 'boolean' }

---@param value any
---@param name string
---@return integer
function settings.whole(value, name)
   if CHECKS.number(value, name) % 1 ~= 0 then
      TH.raise('%s: expected a whole number, got %s', name, describe(value))
   end
   return arguments.integer(value, name)
end

---A dimension that counts from 1 or from the end, as TH counts it.
---@param value any
---@param name string
---@return integer
function settings.dim(value, name) return arguments.dim(settings.whole(value, name), name) end

---One whole number, or a list of them.
---@param value any
---@param name string
---@return integer|integer[]
function settings.wholes(value, name)
   if type(value) ~= 'table' then return settings.whole(value, name) end
   for i = 1, table.maxn(value) do
      settings.whole(value[i], name)
   end
   return value
end

---@param value any
---@return any[] list the value if it is a list, and otherwise a list of it, or of nothing
function settings.list(value) return type(value) == 'table' and value or { value } end

---@param names table<string, any> what each permitted string stands for
---@param default? string
---@return nn.internal.Option
function settings.oneOf(names, default)
   local function check(value, name)
      if names[value] ~= nil then return names[value] end
      local known = {}
      for each in pairs(names) do
         known[#known + 1] = describe(each)
      end
      table.sort(known)
      TH.raise('%s: expected one of %s, got %s', name, table.concat(known, ', '), describe(value))
   end
   return { check = check, default = default and names[default] }
end

-- Kinds of option that are nil unless given. A type goes by the name of its tensor class.
settings.TENSOR, settings.WHOLES = { check = arguments.tensor }, { check = settings.wholes }
settings.NUMBER, settings.BOOLEAN = { check = CHECKS.number }, { check = CHECKS.boolean }
settings.WHOLE, settings.DIM = { check = settings.whole }, { check = settings.dim }
settings.TYPE = settings.oneOf(handles.typeNamed)

---Makes the function that checks the options of `name` and fills in their defaults.
---@param name string
---@param known table<string, nn.internal.Option|number|boolean> a bare value is a default
---@return fun(options?: table): table<string, any>
function settings.reader(name, known)
   local checks, blamed, defaults = {}, {}, {}
   for key, option in pairs(known) do
      if type(option) ~= 'table' then
         option = { check = CHECKS[type(option)], default = option }
      end
      checks[key], blamed[key], defaults[key] = option.check, name .. "'s " .. key, option.default
   end
   local inherit = { __index = defaults }
   return function(options)
      if options == nil then return defaults end
      local read = setmetatable({}, inherit)
      for key, value in pairs(arguments.options(options, checks, name)) do
         read[key] = checks[key](value, blamed[key])
      end
      return read
   end
end

---The THDims of x that a dimension or a list of them names. A scalar counts as a vector.
---@param x torch.Tensor
---@param dims? integer|integer[]
---@param name string
---@return integer set 0 if there are none
function settings.dimSet(x, dims, name)
   local set, count = 0, math.max(header(x).dim, 1)
   for _, given in ipairs(settings.list(dims)) do
      local dim = settings.dim(given, name)
      if dim < -count or dim >= count then
         TH.raise('%s: a tensor of %d dimensions has no dimension %d', name, header(x).dim, given)
      end
      local member = bit.lshift(1, dim % count)
      if bit.band(set, member) ~= 0 then
         TH.raise('%s: dimension %d is named twice', name, given)
      end
      set = bit.bor(set, member)
   end
   return set
end

---The dtype in which fractions of `dtype` are held: itself if it is floating, else the default.
---@param dtype? integer
---@return integer
function settings.floating(dtype)
   if dtype and handles.types[dtype].isFloating then return dtype end
   return handles.default.isFloating and handles.default.dtype or C.TH_DOUBLE
end

---A number that is to go into a tensor, which must be able to hold it.
---@param value number
---@param dtype integer
---@return number
function settings.fitting(value, dtype)
   if C.TH_holds(dtype, value) then return value end
   local text = 'the number %.15g does not fit a torch.%sTensor; convert it first, as by x:double()'
   return TH.raise(text, value, require('ffi').string(C.TH_dtypeName(dtype))) --[[@as number]]
end

return settings
