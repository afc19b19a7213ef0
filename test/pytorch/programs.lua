-- Spells a case out as a program in Lua and one in Python. Each prints the result, and then every
-- input and its gradient. What is run is thus exactly what a failure shows.
local function snake(name)
   return (name:gsub('%u', function(c) return '_' .. c:lower() end))
end

local function number(value, infinity, nan)
   if value ~= value then return nan end
   if math.abs(value) == math.huge then return (value < 0 and '-' or '') .. infinity end
   return ('%.14g'):format(value)
end

-- The gradients that start a backward pass are exact in every type, and never 0.
local LUA = {
   header = "local F, optim = require('nn').functional, require 'optim'",
   list = '{ %s }',
   options = '{ %s }',
   none = 'nil',
   booleans = { [true] = 'true', [false] = 'false' },
   track = ':requireGrad()',
   declare = 'local %s = %s',
   backward = 'y:backward(y:detach():clone():copy('
      .. 'torch.range(1, y:nElement()):cos():mul(64):floor():add(0.5) / 64))',
   number = function(value) return number(value, 'math.huge', '0 / 0') end,
   ordinal = function(value) return value end,
   option = function(key, value) return key .. ' = ' .. value end,
   dtype = function(type) return ("'torch.%sTensor'"):format(type) end,
   call = function(name) return 'local y = ' .. name .. '($*)' end,
}

function LUA.tensor(x, values, sizes, strides, onGpu)
   local name = x.type == 'Mask' and 'Byte' or x.type
   local class = 'torch.' .. (onGpu and 'Cuda' .. name:gsub('^Float$', '') or name)
   if #x.sizes == 0 then return ('F.amax(%sTensor %s)'):format(class, values) end
   local text = '%sTensor(%sStorage %s, 1, torch.LongStorage %s, torch.LongStorage %s)'
   return text:format(class, class, values, sizes, strides)
end

function LUA.autocast(body, type)
   local text = "local y = torch.autocast('%s', function()\n%s\nreturn y\nend)"
   return text:format(type:lower(), body)
end

local DTYPES = {
   Mask = 'bool',
   Byte = 'uint8',
   Char = 'int8',
   Short = 'int16',
   Int = 'int32',
   Long = 'int64',
   Half = 'float16',
   BFloat16 = 'bfloat16',
   Float = 'float32',
   Double = 'float64',
}

local PYTHON = {
   header = 'import math, torch, torch.nn.functional as F; torch.set_default_dtype(torch.float64)',
   list = '[%s]',
   options = '%s',
   none = 'None',
   booleans = { [true] = 'True', [false] = 'False' },
   track = '.requires_grad_()',
   declare = '%s = %s',
   backward = 'seed = (torch.arange(1.0, y.numel() + 1).cos().mul(64).floor() + 0.5) / 64\n'
      .. 'y.backward(seed.view(y.shape).to(y.dtype))',
   number = function(value) return number(value, 'math.inf', 'math.nan') end,
   ordinal = function(value) return value > 0 and value - 1 or value end,
   option = function(key, value) return snake(key) .. '=' .. value end,
   dtype = function(type) return 'torch.' .. DTYPES[type] end,
   call = function(name) return 'y = ' .. name:gsub('[^.]*$', snake, 1) .. '($*)' end,
}

function PYTHON.tensor(x, values, sizes, strides, onGpu)
   local start = onGpu and ("empty(%d, device='cuda'"):format(#x.values) or 'tensor(' .. values
   local text = 'torch.%s, dtype=%s).as_strided(%s, %s)'
   return text:format(start, PYTHON.dtype(x.type), sizes, strides)
end

-- Without a GPU, `with torch.autocast('cuda')` would do nothing.
function PYTHON.autocast(body, type, onGpu)
   local device = onGpu and "'cuda'" or "'cpu'"
   return table.concat({
      ('torch.set_autocast_dtype(%s, %s)'):format(device, PYTHON.dtype(type)),
      ('torch.set_autocast_enabled(%s, True)'):format(device),
      body,
      ('torch.set_autocast_enabled(%s, False)'):format(device),
   }, '\n')
end

local spell

local function spellEach(program, values)
   local texts = {}
   for i, value in ipairs(values) do
      texts[i] = spell(program, value)
   end
   return texts
end

local function spellOptions(program, fields)
   local keys, texts = require('pl.tablex').keys(fields), {}
   table.sort(keys)
   for i, key in ipairs(keys) do
      texts[i] = program.language.option(key, spell(program, fields[key]))
   end
   return program.language.options:format(table.concat(texts, ', '))
end

-- Adds the line that makes x, and returns its name.
local function declare(program, x)
   local language, name = program.language, 'x' .. #program.lines
   -- PyTorch cannot track a tensor on a GPU that is not there.
   local isTracked = x.tracked and not (program.onGpu and language == PYTHON)
   local made = language.tensor(
      x,
      spell(program, x.values),
      spell(program, x.sizes),
      spell(program, x.strides),
      program.onGpu
   )
   table.insert(
      program.lines,
      language.declare:format(name, made .. (isTracked and language.track or ''))
   )
   table.insert(program.names, name)
   if not x.ordinals and not program.onGpu then table.insert(program.printed, name) end
   if x.tracked and not program.onGpu then table.insert(program.printed, name .. '.grad') end
   program.tracked = program.tracked or x.tracked
   return name
end

function spell(program, value)
   local language = program.language
   if type(value) == 'number' then return language.number(value) end
   if type(value) == 'boolean' then return language.booleans[value] end
   if type(value) == 'string' then return "'" .. value .. "'" end
   if value.kind == 'none' then return language.none end
   if value.kind == 'ordinal' then return language.number(language.ordinal(value.value)) end
   if value.kind == 'dtype' then return language.dtype(value.type) end
   if value.kind == 'options' then return spellOptions(program, value.fields) end
   if value.kind == 'tensor' then return declare(program, value) end
   return language.list:format(table.concat(spellEach(program, value), ', '))
end

-- In `body`, $1 stands for the first argument and $* for all. One that has no $ is just a name.
local function write(language, body, row, arguments, how)
   local program =
      { language = language, lines = { language.header }, printed = { 'y' }, onGpu = how.onGpu }
   program.names = {}
   local texts = spellEach(program, arguments)
   local words = { ['*'] = table.concat(texts, ', ') }
   for i, text in ipairs(texts) do
      words[tostring(i)] = text
   end
   if not body:find('$', 1, true) then body = language.call(body) end
   body = body:gsub('%$([%d*])', words)
   body = how.autocast and language.autocast(body, how.autocast, how.onGpu) or body
   if language == LUA then
      local names = table.concat(program.names, ', ')
      local made, call = table.concat(program.lines, '\n'), 'function(%s)\n%s\nreturn y\nend'
      program.asFunction = ('%s\nreturn %s, { %s }'):format(made, call:format(names, body), names)
   end
   table.insert(program.lines, body)
   if program.tracked and not row.forwardOnly and not how.onGpu then
      table.insert(program.lines, language.backward)
   end
   table.insert(program.lines, 'print(' .. table.concat(program.printed, ', ') .. ')')
   return table.concat(program.lines, '\n'), program.printed, program.asFunction
end

-- The two programs for a row of ops.lua with these arguments, and the names of what they print.
-- `asFunction` is a third, which returns the case as a function and a list of its tensors.
-- `how` may have the type of an `autocast`, and `onGpu`, where only the result is printed.
return function(row, arguments, how)
   local lua, printed, asFunction = write(LUA, row.lua or row.name, row, arguments, how or {})
   local python = write(PYTHON, row.python or row.name, row, arguments, how or {})
   return { lua = lua, python = python, printed = printed, asFunction = asFunction }
end
