-- The readers that are fuzzed, each with sound files to start from.
local draw = require 'test.support.draw'
local ffi = require 'ffi'
local graphs = require 'test.fuzz.graphs'
local mutate = require 'test.fuzz.mutate'
local nets = require 'test.support.nets'
local touch = require 'test.fuzz.touch'
local utils = require 'pl.utils'

---@type table<string, test.fuzz.Format>
local formats = { ir = graphs.text, graph = graphs.file, hdf5 = require 'test.fuzz.hdf5' }
formats.onnx, formats.tokenizer = require 'test.fuzz.onnx', require 'test.fuzz.tokenizer'
for name, format in pairs(require 'test.fuzz.caffe') do
   formats[name] = format
end
for name, format in pairs(require 'test.fuzz.python') do
   formats[name] = format
end

local function everyType()
   local x, tensors = draw.tensor({ 2, 3 }, 0, 9), { empty = torch.Tensor() }
   for name in ('byte char short int long half bfloat16 float double'):gmatch('%w+') do
      tensors[name] = x[name](x)
   end
   return tensors
end

formats.t7 = {
   seeds = function()
      local x, cycle, seeds = draw.tensor { 3, 2 }, { true, 0.5, text = 'abc' }, {}
      cycle.self, cycle[cycle] = cycle, false
      local net = nets.chain(nn.SpatialConvolution(1, 1, 2, 2), nn.SpatialBatchNormalization(1))
      for _, value in ipairs {
         x,
         cycle,
         everyType(),
         function() return x, cycle end,
         { x, x:t(), x[2]:expand(3, 2), x:storage() },
         net,
         require('tds').Hash { x, list = { 'a', false, { 2 } } },
         nets.fork(nn.Linear(2, 1), nn.View(-1), nn.Dropout(), nn.LookupTable(2, 1)),
      } do
         table.insert(seeds, torch.serialize(value))
         table.insert(seeds, torch.serialize(value, 'ascii'))
      end
      return seeds
   end,
   read = function(_, folder) touch(torch.load(folder .. '/input')) end,
}

formats.safetensors = {
   seeds = function(folder)
      local seeds, path = {}, folder .. '/input'
      for i, tensors in ipairs { everyType(), { x = torch.ones(2):half() }, {} } do
         torch.safetensors.save(path, tensors, { metadata = { format = 'pt', ['é'] = '"\n' } })
         seeds[i] = utils.readfile(path, true)
      end
      seeds[4] = seeds[2]:gsub('"F16","shape":%[2%]', '"U16","shape":[2]')
      return seeds
   end,
   -- Most changes keep the stated length of the header right, or none would get past it.
   mutate = function(input, other)
      local length = #input >= 8 and tonumber(ffi.cast('const uint64_t *', input)[0])
      if not length or length > #input or draw.number(0, 1) < 0.2 then
         return mutate(input, other)
      end
      local header = mutate(input:sub(9, 8 + length), other:sub(9))
      return ffi.string(ffi.new('uint64_t[1]', #header), 8) .. header .. input:sub(9 + length)
   end,
   read = function(_, folder) touch { torch.safetensors.load(folder .. '/input') } end,
}

local IMAGES = '\0\0\8\3\0\0\0\1\0\0\0\28\0\0\0\28' .. ('\7'):rep(28 * 28)
local LABELS = '\0\0\8\1\0\0\0\1\5'

local function gzipped(bytes, folder)
   utils.writefile(folder .. '/input', bytes, true)
   local pipe = assert(io.popen('gzip -n <' .. utils.quote_arg(folder .. '/input')))
   return pipe:read('*a'), pipe:close()
end

local function readsAsIdx(images, labels, folder)
   utils.writefile(folder .. '/train-images-idx3-ubyte', images, true)
   utils.writefile(folder .. '/train-labels-idx1-ubyte', labels, true)
   local dataset = vision.datasets.MNIST(folder)
   dataset:get(dataset:size())
end

formats.idx = {
   seeds = function(folder)
      return { IMAGES, LABELS, (gzipped(IMAGES, folder)), (gzipped(LABELS, folder)) }
   end,
   mutate = function(input, other)
      if draw.boolean() then return mutate(input, other) end
      return mutate(input:sub(1, 16), other:sub(1, 16)) .. input:sub(17)
   end,
   read = function(input, folder)
      local ok, problem = pcall(readsAsIdx, input, LABELS, folder)
      if ok then return end
      if not problem:find('is not an IDX file', 1, true) then error(problem, 0) end
      readsAsIdx(IMAGES, input, folder)
   end,
}

formats.ppm = {
   seeds = function(folder)
      local seeds = {
         'P2\n# grey\n3 2\n15\n0 1 2\n13 14 15\n',
         'P3 1 2 65535 0 1 2 300 400 65535\n',
         'P5 2 1 1000\n\0\1\3\232',
      }
      for channels, name in pairs { '/seed.pgm', [3] = '/seed.ppm' } do
         image.save(folder .. name, draw.tensor({ channels, 3, 4 }, 0, 1))
         table.insert(seeds, (utils.readfile(folder .. name, true)))
      end
      return seeds
   end,
   read = function(_, folder)
      local depth, kind = draw.oneOf { false, 1, 3 }, draw.oneOf { 'byte', 'float' }
      touch(image.load(folder .. '/input', depth or nil, kind))
   end,
}

return formats
