-- Usage: luajit prepare.lua PREFIX PACKAGE...
-- Checks that the packages and their libraries load from PREFIX, and writes a tiny data set in
-- Fashion-MNIST's format to the current folder.
local prefix = arg[1]

local NEEDS_GPU = { cutorch = true, cunn = true, cudnn = true }

for i = 2, #arg do
   local ok, problem = pcall(require, arg[i])
   assert(ok or NEEDS_GPU[arg[i]] and problem:find('--cuda-on-cpu', 1, true), problem)
   local path = assert(package.searchpath(arg[i], package.path))
   assert(path:sub(1, #prefix) == prefix, path .. ' is not under ' .. prefix)
end

local maps = assert(io.open('/proc/self/maps')):read('*a')
assert(maps:find(prefix .. '/lib/lua/5.1/torch/libTH.so', 1, true), 'another libTH was loaded')
assert(not maps:find('openblas-pthread', 1, true), 'OpenBLAS has a thread pool of its own')

-- A GIF of one white pixel, whose reader is in a library that is loaded on demand.
local gif = 'GIF89a\1\0\1\0\128\0\0\255\255\255\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;'
assert(require('image').decompress(torch.ByteTensor { gif:byte(1, -1) }):min() == 1)

-- These start a program, and load libraries, that must have been installed beside the modules.
local store = require('hdf5').open('check.h5', 'w')
store:write('x', torch.ones(2))
assert(store:read('x'):all():sum() == 2)
store:close()
require 'protobind.library'()
require 'transformers.internal.tokenizer.library'()

local function write(name, bytes)
   local file = assert(io.open(name, 'wb'))
   assert(file:write(string.char(0, 0, 8, bytes:dim())))
   for dim = 1, bytes:dim() do
      assert(file:write(string.char(0, 0, 0, bytes:size(dim))))
   end
   assert(file:write(bytes:storage():string()))
   assert(file:close())
end

for part, count in pairs { train = 128, t10k = 10 } do
   write(part .. '-images-idx3-ubyte', torch.ByteTensor(count, 28, 28):random(0, 255))
   write(part .. '-labels-idx1-ubyte', torch.ByteTensor(count):random(0, 9))
end
