---Arguments and kinds of option that several of the functions from PyTorch take.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local handles = require 'torch.internal.handles'
local options = require 'torch.internal.options'

local C = TH.C

local settings = {}

---A dimension that counts from 1 or from the end, as TH counts it.
---@param value any
---@param name string
---@return integer
function settings.dim(value, name) return arguments.dim(arguments.whole(value, name), name) end

---One whole number, or a list of them.
---@param value any
---@param name string
---@return integer|integer[]
function settings.wholes(value, name)
   if type(value) ~= 'table' then return arguments.whole(value, name) end
   for i = 1, table.maxn(value) do
      arguments.whole(value[i], name)
   end
   return value
end

---@param value any
---@return any[] list the value if it is a list, and otherwise a list of it, or of nothing
function settings.list(value) return type(value) == 'table' and value or { value } end

settings.WHOLES = options.union(options.whole, options.listOf(options.whole))
settings.SIZE = options.numbers(
   options.count.text,
   function(v) return options.whole.accepts(v) and v >= 0 end
)
settings.REDUCTION =
   { options.oneOf { none = C.TH_LOSS_EACH, mean = C.TH_LOSS_MEAN, sum = C.TH_LOSS_SUM }, 'mean' }
settings.DIM = { text = 'a dimension', accepts = options.whole.accepts, convert = arguments.dim }

---A type goes by the name of its tensor class. Those of a device come with `cutorch`.
settings.TYPE = {
   text = 'the name of a tensor type',
   accepts = function(name) return handles.typeNamed[name] ~= nil end,
   convert = function(name) return handles.typeNamed[name] end,
}

---A device goes by its name in `x.device`, or is `'cuda'` for the current one.
settings.DEVICE = {
   text = '"cpu", "cuda" or such as "cuda:1"',
   accepts = function(v)
      return v == 'cpu' or v == 'cuda' or type(v) == 'string' and v:find('^cuda:%d+$') ~= nil
   end,
   convert = function(device, name)
      if device == 'cpu' then return C.TH_CPU end
      local cutorch = require 'cutorch'
      local number, count =
         tonumber(device:match('%d+')) or cutorch.getDevice(), cutorch.getDeviceCount()
      if number >= 1 and number <= count then return number end
      TH.raise('%s: there is no %s, as the devices count from 1 to %d', name, device, count)
   end,
}

---Like `options.reader`, for a function whose option `key` may also be given by position, just
---before the table. A list in that place is the option, as no table of options has a first item.
---@param name string
---@param key string
---@param known table<string, torch.Option>
---@return fun(value?: any, given?: table): table<string, any>
function settings.readerAfter(name, key, known)
   local read = options.reader(name, known)
   return function(value, given)
      if given == nil and type(value) == 'table' and value[1] == nil then return read(value) end
      if value == nil then return read(given) end
      local all = { [key] = value }
      for each, setting in pairs(options.known(given, known, name)) do
         if each == key then TH.raise('%s: %s is given twice', name, key) end
         all[each] = setting
      end
      return read(all)
   end
end

---The shape that a list of sizes, or a LongStorage, stands for.
---@param sizes any
---@param name string
---@param key? string what an error calls the sizes, by default 'size'
---@return any shape a THShape *
function settings.shape(sizes, name, key)
   if handles.kindOf(sizes) == 'storage' then return arguments.shape(name, sizes) end
   options.read(name, key or 'size', options.listOf(options.whole), sizes)
   return arguments.shape(name, unpack(sizes, 1, math.min(#sizes, C.TH_MAX_DIMS + 1)))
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
   if C.TH_holds(dtype, value) then return handles.keptFinite(value, dtype) end
   local text = 'the number %.15g does not fit a torch.%sTensor; convert it first, as by x:double()'
   return TH.raise(text, value, handles.types[dtype].name) --[[@as number]]
end

---A mask for x, which may be on the CPU wherever x is.
---@param x torch.Tensor
---@param mask torch.Tensor
---@return torch.Tensor
function settings.maskFor(x, mask)
   return handles.header(mask).device == C.TH_CPU and handles.beside(mask, x) or mask
end

return settings
