-- IR text and graph files. Whatever is read is also compiled, and run if it is small.
local C = require('torch.internal.TH').C
local draw = require 'test.support.draw'
local ffi = require 'ffi'
local handles = require 'torch.internal.handles'
local mutate = require 'test.fuzz.mutate'
local programs = require 'test.fuzz.programs'
local utils = require 'pl.utils'

ffi.cdef 'unsigned long fuzz_crc32(unsigned long, const char *, unsigned) asm("crc32");'
local zlib = ffi.load('libz.so.1') --[[@as any]]

local MOST_ELEMENTS = 2 ^ 16
local PASSES = {
   'simplify',
   'fold',
   'cse',
   'dce',
   'group',
   'foldNorm',
   'fuse',
   'nhwc',
   'pack',
   'chain',
   'plan',
}

local function somePasses()
   if draw.boolean() then return nil end
   local passes = {}
   for _, name in ipairs(PASSES) do
      if draw.number(0, 1) < 0.7 then table.insert(passes, name) end
   end
   return passes
end

-- Most values are valid as indices, and some as probabilities.
local function elements(Tensor, count)
   local x = torch.DoubleTensor(count):random(1, draw.oneOf { 1, 2, 2 })
   if Tensor.new():type():find('Float') and draw.boolean() then x:uniform() end
   if count > 0 and draw.number(0, 1) < 0.2 then
      x[draw.integer(1, count)] = draw.oneOf { 0, -1, 99, 2 ^ 40, 1 / 0, 0 / 0 }
   end
   return Tensor.new(count):copy(x)
end

local function numbersIn(list)
   local numbers = {}
   for number in list:gmatch('%d+') do
      table.insert(numbers, tonumber(number))
   end
   return numbers
end

local function product(sizes)
   local count = 1
   for _, size in ipairs(numbersIn(sizes)) do
      count = count * size
   end
   return count
end

local function isSmall(printed)
   for sizes in printed:gmatch(' %u%l+(%b[])') do
      if product(sizes) > MOST_ELEMENTS then return false end
   end
   return true
end

-- The elements of the states of a program, or nothing if there would be too many.
local function statesOf(printed)
   local parts = {}
   for attributes, name, sizes in printed:gmatch('= state ([^:]*): (%a+)(%b[])') do
      local count, strides = product(sizes), attributes:match('stride=(%b[])')
      if strides and count > 0 then
         count, strides = 1, numbersIn(strides)
         for d, size in ipairs(numbersIn(sizes)) do
            count = count + (size - 1) * ((strides[d] or 0) - 1)
         end
      end
      if count < 0 or count > MOST_ELEMENTS then return nil end
      local x = elements(torch[name .. 'Tensor'], count)
      table.insert(parts, count > 0 and ffi.string(x:data(), count * x:elementSize()) or '')
   end
   return table.concat(parts)
end

local function sealed(bytes)
   return bytes .. ffi.string(ffi.new('uint32_t[1]', zlib.fuzz_crc32(0, bytes, #bytes)), 4)
end

local function fileOf(text, note, data)
   local header = ffi.new('uint64_t[4]', 1, #text, #note, #data)
   return sealed('MOONGRPH' .. ffi.string(header, 32) .. text .. note .. data)
end

local function inputLike(header)
   local count = tonumber(C.TH_count(header))
   return handles.apply(
      C.TH_view,
      elements(handles.types[header.dtype].Tensor, count),
      header.shape
   )
end

local function loadAndRun(path)
   local graph = nn.Graph.load(path, { passes = somePasses() })
   if not isSmall(graph:ir()) then return end
   local handle, inputs = graph.plans[1].handle, {} ---@diagnostic disable-line: invisible
   for i = 1, C.TH_graphInputCount(handle) do
      inputs[i] = inputLike(C.TH_graphInput(handle, i - 1))
   end
   -- A run may refuse its values, and the second finds what was computed ahead of the first.
   -- A third has a shorter input, which a dynamic graph may take.
   for turn = 1, 3 do
      local x = turn == 3 and inputs[1]
      local dim = x and x:dim() > 0 and draw.integer(1, x:dim())
      if dim and x:size(dim) > 1 then inputs[1] = x:narrow(dim, 2, x:size(dim) - 1) end
      local ok, problem = pcall(graph, unpack(inputs))
      if not ok and problem:find('attempt to') then error(problem, 0) end
   end
end

local function run(printed, folder)
   local data = statesOf(printed)
   if not data then return end
   utils.writefile(folder .. '/graph', fileOf(printed, '', data), true)
   loadAndRun(folder .. '/graph')
end

local graphs = {}

---@type test.fuzz.Format
graphs.text = {
   seeds = programs.seeds,
   mutate = function(input, other)
      return (draw.number(0, 1) < 0.1 and mutate or programs.mutate)(input, other)
   end,
   read = function(input, folder)
      local printed = programs.print(input)
      run(printed, folder)
      if printed:find('tracked', 1, true) then run(programs.withBackward(printed), folder) end
      return printed:gsub('%b{}', ''):gsub('[%d%p%s]+', '')
   end,
}

local function partsOf(file)
   local sizes = ffi.cast('const uint64_t *', file)
   local text, note = 40 + tonumber(sizes[2]), 40 + tonumber(sizes[2] + sizes[3])
   return { file:sub(41, text), file:sub(text + 1, note), file:sub(note + 1, -5) }
end

---@type test.fuzz.Format
graphs.file = {
   seeds = function(folder)
      local seeds, path =
         { utils.readfile('test/nn/compiler/version1.graph', true) }, folder .. '/input'
      local net = nn.Linear(3, 2)
      local graph = nn.Graph(function(x) return { net:forward(x), k = { 0.5, true } }, 'text' end)
      graph(torch.ones(2, 3))
      graph:save(path)
      table.insert(seeds, (utils.readfile(path, true)))
      for _ = 1, 20 do
         local printed = programs.print(draw.oneOf(programs.seeds()))
         table.insert(seeds, fileOf(printed, '', statesOf(printed)))
      end
      return seeds
   end,
   -- The checksum is always right, and the sizes in the header mostly are.
   mutate = function(input, other)
      if #input < 44 or draw.number(0, 1) < 0.2 then
         return sealed(mutate(input:sub(1, -5), other))
      end
      local parts, i = partsOf(input), draw.oneOf { 1, 1, 2, 2, 3 }
      parts[i] = (i == 1 and draw.boolean() and programs.mutate or mutate)(
         parts[i],
         partsOf(other)[i]
      )
      return fileOf(unpack(parts))
   end,
   read = function(_, folder) loadAndRun(folder .. '/input') end,
}

return graphs
