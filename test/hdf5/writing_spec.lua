local draw = require 'test.support.draw'
local hdf5 = require 'hdf5'
local helpers = require 'test.hdf5.helpers'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

local inFolder, save, load = helpers.inFolder, helpers.save, helpers.load

local function chunked(...) return hdf5.DataSetOptions():setChunked(...) end

describe('hdf5 writes', function()
   it(
      'every type of tensor, whatever its strides',
      inFolder(function(path)
         local x, data = draw.tensor({ 3, 4 }, 0, 99):floor(), {}
         for _, name in ipairs { 'byte', 'char', 'short', 'int', 'long', 'float', 'double' } do
            data[name] = x[name](x):t()
         end
         save(path, { data = data, half = x:half(), empty = torch.Tensor() })
         local read = load(path)
         for name, written in pairs(data) do
            assert.are.equal(written:type(), read.data[name]:type())
            assert.close(written, read.data[name], 0)
         end
         assert.close(x:float(), read.half, 0)
         assert.are.equal(0, read.empty:nElement())
      end)
   )

   it(
      'CUDA tensors',
      inFolder(function(path)
         local code = 'require "cutorch"; require("hdf5").open(%q):write("x", torch.ones(2):cuda())'
         assert.are.equal('', shell.th({ '--cuda-on-cpu', '-lhdf5', '-e', code:format(path) }).err)
         assert.close({ 1, 1 }, load(path).x)
      end)
   )

   it(
      'tables as groups, and makes the groups on the way',
      inFolder(function(path)
         local file, x = hdf5.open(path, 'w'), torch.ones(1)
         local children = file._rootGroup._children
         file:write('/a/b/c', { x, empty = {}, ['é f'] = { g = x } })
         file:read('a'):write({ 'b', 'd' }, x)
         assert.are.same({ 'a' }, helpers.keys(children))
         file:close()
         local b = load(path).a.b
         assert.are.same({ '1', 'empty', 'é f' }, helpers.keys(b.c))
         assert.close({ x, x }, { b.d, b.c['é f'].g })
      end)
   )

   it(
      'datasets of many bands and tiles, and reads any part of them',
      inFolder(function(path)
         local x = torch.range(1, 300 * 40 * 30):view(300, 40, 30)
         local layouts = { hdf5.DataSetOptions(), chunked(70, 1, 2), chunked(7, 40, 30) }
         for _, options in ipairs(layouts) do
            save(path, { x = x }, options)
            local file = hdf5.open(path, 'r')
            assert.is_true(x:equal(file:read('x'):all()))
            local part = file:read('x'):partial({ 3, 290 }, { 2, 39 }, { 2, 30 })
            assert.is_true(x:sub(3, 290, 2, 39, 2, 30):equal(part))
            file:close()
         end
      end)
   )

   it(
      'compressed, with or without a chunk size',
      inFolder(function(path)
         local x, plain = torch.ones(200, 200), hdf5.DataSetOptions()
         for _, options in ipairs {
            chunked(64, 999):setDeflate(),
            plain:setDeflate(1),
         } do
            save(path, { x = x }, options)
            assert.is_true(#utils.readfile(path, true) < 20000)
            assert.is_true(x:equal(load(path).x))
         end
      end)
   )

   it(
      'nothing of a call that it refuses',
      inFolder(function(path)
         save(path, { x = torch.ones(1) })
         local file, y, cycle = hdf5.open(path), torch.zeros(1), {}
         cycle.self = cycle
         assert.raises(function() file:write('/', { y = y, x = y }) end, '/x', 'already')
         assert.raises(function() file:write('g', { y = y, z = 'text' }) end, '/g/z', 'a tensor')
         assert.raises(function() file:write('g', { y, ['1'] = y }) end, '/g/1', 'twice')
         assert.raises(function() file:write('g', cycle) end, 'holds itself')
         assert.raises(function() file:write('g', y, chunked(1, 1)) end, '2 dimensions')
         assert.raises(function() file:write('x/y', y) end, '/x/y')
         assert.raises(function() file:write('a\0b', y) end, 'expected a path')
         file:close()
         assert.are.same({ 'x' }, helpers.keys(load(path)))
         assert.close({ 1 }, load(path).x)
      end)
   )
end)

describe('append', function()
   it(
      'adds rows, which datasets that were read before can see',
      inFolder(function(path)
         local file, x = hdf5.open(path, 'w'), draw.tensor { 2, 3 }
         file:write('x', x, chunked(1, 3))
         local dataset = file:read('x')
         file:append('/', { x = x:t():contiguous():t(), new = x })
         assert.close(x, dataset:partial({ 3, 4 }, { 1, 3 }), 0)
         file:close()
         file = hdf5.open(path, 'r+')
         file:append('new', x)
         file:close()
         assert.close({ x:cat(x, 1), x:cat(x, 1) }, { load(path).x, load(path).new }, 0)
      end)
   )

   it(
      'leaves the dataset as it was when the rows do not fit',
      inFolder(function(path)
         local file, row = hdf5.open(path, 'w'), torch.ByteTensor { { 1, 2 } }
         file:write('fixed', row)
         file:append('x', row)
         assert.raises(function() file:append('fixed', row) end, 'setChunked')
         assert.raises(function() file:append('x', torch.ones(1, 3)) end, '{1, 3}', '{1, 2}')
         for _, value in ipairs { 256, -1, 0.5, 0 / 0 } do
            assert.raises(
               function() file:append('x', torch.Tensor { { 1, value } }) end,
               'cannot hold'
            )
         end
         file:append('x', torch.Tensor { { 3, 255 } })
         file:close()
         assert.close({ { 1, 2 }, { 3, 255 } }, load(path).x)
      end)
   )
end)
