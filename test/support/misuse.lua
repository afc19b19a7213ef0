-- Calls the public API with arguments that make no sense. A call may work or raise an error, but it
-- must not crash, and must leave nothing behind that spoils the next.
local draw = require 'test.support.draw'

local misuse = {}

-- Called with a description of each call before it is made, to find the one that crashes.
misuse.trace = nil

local function matrix() return draw.tensor { 3, 3 } end

local function shrunk()
   local x = matrix()
   x:storage():resize(2)
   return x
end

local TENSORS = {
   empty = function() return torch.Tensor() end,
   hollow = function() return matrix():narrow(1, 1, 0) end,
   scalar = function() return nn.functional.sum(matrix()) end,
   single = function() return torch.ones(1) end,
   vector = function() return draw.tensor { 3 } end,
   matrix = matrix,
   strided = function() return draw.layout(matrix()) end,
   expanded = function() return draw.tensor({ 1, 3 }):expand(3, 3) end,
   cube = function() return draw.tensor { 3, 3, 3 } end,
   batch = function() return draw.layout(draw.tensor { 2, 3, 4, 3 }) end,
   clips = function() return draw.tensor { 2, 3, 3, 4, 3 } end,
   shrunk = shrunk,
   global = function() return matrix():toGlobal { sbp = torch.sbp.split(2) } end,
   nans = function() return matrix():fill(0 / 0) end,
   floats = function() return matrix():float() end,
   halves = function() return matrix():half() end,
   mask = function() return matrix():gt(0) end,
   index = function() return torch.LongTensor { 3, 1, 2 } end,
   wildIndex = function() return torch.LongTensor { 0, -2 ^ 63, 2 ^ 40 } end,
   indices = function() return torch.LongTensor(3, 3):fill(2) end,
   labels = function() return torch.Tensor { 1, 3, 2 } end,
   leaf = function() return matrix():requireGrad() end,
   tracked = function() return matrix():requireGrad() * 2 end,
}

local OTHERS = {
   ['nil'] = function() return nil end,
   ['true'] = function() return true end,
   ['false'] = function() return false end,
   text = function() return 'no/such/file' end,
   table = function() return {} end,
   numbers = function() return { 1, 2 } end,
   pair = function() return { matrix(), matrix() } end,
   oddPair = function() return { torch.Tensor(), shrunk() } end,
   closure = function()
      return function() end
   end,
   userdata = function() return newproxy() end,
   sizes = function() return torch.LongStorage { 3, 3 } end,
   wildSizes = function() return torch.LongStorage { -3, 2 ^ 62 } end,
   noSizes = function() return torch.LongStorage() end,
   storage = function() return torch.DoubleStorage(4):fill(1) end,
}

misuse.NUMBERS = { 1, 1, 1, 2, 2, 2, 3, 3, 3, 0, -1, -2, 0.5, 40, 2 ^ 53, -2 ^ 53, 1 / 0, 0 / 0 }

local function sortedKeys(map)
   local keys = {}
   for key in pairs(map) do
      if type(key) == 'string' then keys[#keys + 1] = key end
   end
   table.sort(keys)
   return keys
end

local function drawFrom(makers)
   local names = sortedKeys(makers)
   return function()
      local name = draw.oneOf(names)
      return makers[name](), name
   end
end

local anyTensor, anyOther = drawFrom(TENSORS), drawFrom(OTHERS)

-- `tensors` and `numbers` are the chances of those kinds.
local function anyValue(tensors, numbers)
   local chance = draw.number(0, 1)
   if chance < tensors then return anyTensor() end
   if chance > tensors + numbers then return anyOther() end
   local number = draw.oneOf(misuse.NUMBERS)
   return number, tostring(number)
end

misuse.anyValue, misuse.calls = anyValue, 0

local function attempt(name, work, ...)
   misuse.calls = misuse.calls + 1
   if misuse.trace then misuse.trace(name) end
   local ok, result = pcall(work, ...)
   local sound, sum = pcall(function() return torch.ones(2):add(1):sum() end)
   assert(sound and sum == 4, ('after %s: %s'):format(name, sum))
   if not ok and misuse.failed then misuse.failed(name, result) end
   return ok, result
end

misuse.attempt = attempt

-- Calls `work` with `leading` tensors and then `more` values, most of them numbers.
local function callWith(name, work, leading, more)
   local values, names = {}, {}
   for i = 1, leading + more do
      values[i], names[i] = anyValue(i <= leading and 0.95 or 0.15, i <= leading and 0.02 or 0.65)
   end
   name = ('%s(%s)'):format(name, table.concat(names, ', '))
   local ok, result = attempt(name, work, unpack(values, 1, leading + more))
   return ok, result, name
end

-- These change settings of the process, run programs, or write files or to the screen.
local SPARED = {
   'PipeFile',
   'DiskFile',
   'save',
   'class',
   'metatable',
   'include',
   '^Print',
   '^Profile',
   '^set.*[set]$',
}

local function isSpared(name)
   for _, pattern in ipairs(SPARED) do
      if name:find(pattern) then return true end
   end
end

local function isCallable(value)
   local meta = type(value) == 'table' and getmetatable(value)
   return type(value) == 'function' or meta and meta.__call ~= nil
end

misuse.isCallable = isCallable

local function backward(y) return nn.functional.sum(y):backward() end

-- Calls each function of a table `rounds` times, and returns how many of the calls worked.
function misuse.functions(functions, rounds)
   local worked = 0
   for _, key in ipairs(sortedKeys(functions)) do
      for _ = 1, isCallable(functions[key]) and not isSpared(key) and rounds or 0 do
         local ok, y, name = callWith(key, functions[key], draw.integer(0, 3), draw.integer(0, 3))
         if ok then worked = worked + 1 end
         if ok and torch.isTensor(y) and y:nElement() < 1e4 then
            attempt(name .. ':backward()', backward, y)
         end
      end
   end
   return worked
end

local function gradientLike(output)
   if torch.isTensor(output) then return output:detach():clone() end
   if type(output) ~= 'table' then return output end
   local gradients = {}
   for key, item in pairs(output) do
      gradients[key] = gradientLike(item)
   end
   return gradients
end

local function anyInput()
   if draw.number() < 0.5 then return anyValue(0.9, 0.02) end
   local a, first = anyTensor()
   local b, second = anyTensor()
   return { a, b }, ('{%s, %s}'):format(first, second)
end

local function forward(layer, ...) return layer:forward(...) end
local function back(layer, ...) return layer:backward(...) end

-- Backward is given what forward had and gave, or else something that has nothing to do with it.
local function runPasses(layer, name)
   local input, described = anyInput()
   local other, otherName = anyTensor()
   name = ('%s on %s and %s'):format(name, described, otherName)
   local ok, output = attempt(name .. ': forward', forward, layer, input, other)
   local copied, gradOutput = pcall(gradientLike, output)
   if ok and copied and torch.isTypeOf(layer, 'nn.Module') then
      attempt(name .. ': backward', back, layer, input, gradOutput)
      attempt(name .. ': backward at the second', back, layer, other, gradOutput)
   end
   attempt(name .. ': backward of the second', back, layer, input, other)
   return ok
end

-- Programs assign to a layer's fields, and files may hold anything in them.
local function spoilField(layer, name)
   local key = draw.oneOf(sortedKeys(layer))
   if not key then return name end
   local value, described = anyValue(0.4, 0.3)
   rawset(layer, key, draw.number(0, 1) < 0.8 and value)
   return ('%s with %s = %s'):format(name, key, rawget(layer, key) and described)
end

-- Builds each layer and criterion `rounds` times, and returns how many forward passes worked.
function misuse.layers(rounds)
   local worked = 0
   for _, key in ipairs(sortedKeys(nn)) do
      for _ = 1, key:find('^%u') and isCallable(nn[key]) and not isSpared(key) and rounds or 0 do
         local ok, layer, name = callWith(key, nn[key], 0, draw.integer(0, 7))
         for turn = 1, ok and type(layer) == 'table' and layer.forward and 6 or 0 do
            if turn > 4 then name = spoilField(layer, name) end
            if runPasses(layer, name) then worked = worked + 1 end
         end
      end
   end
   return worked
end

return misuse
