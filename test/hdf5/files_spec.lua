local hdf5 = require 'hdf5'
local helpers = require 'test.hdf5.helpers'
local shell = require 'test.support.shell'
local threads = require 'threads'
local utils = require 'pl.utils'

local inFolder, save, load, keys = helpers.inFolder, helpers.save, helpers.load, helpers.keys

local ONE = torch.ones(1)

describe('hdf5.open', function()
   it(
      "keeps what is there with 'a' and 'r+', but not with 'w'",
      inFolder(function(path)
         for name, mode in ipairs { 'w-', 'a', 'r+', false } do
            local file = hdf5.open(path, mode or nil)
            file:write(name, ONE)
            file:close()
         end
         assert.are.same({ '1', '2', '3', '4' }, keys(load(path)))
         hdf5.open(path, 'w'):close()
         assert.are.same({}, load(path))
      end)
   )

   it(
      'says why it cannot open a file',
      inFolder(function(path, folder)
         assert.raises(function() hdf5.open(path, 'r') end, path, 'No such file')
         assert.raises(function() hdf5.open(path, 'r+') end, 'No such file')
         assert.raises(function() hdf5.open(folder .. '/none/a.h5', 'w') end, 'No such file')
         assert.raises(function() hdf5.open(folder, 'w') end, 'folder')
         assert.raises(function() hdf5.open(path, 'rw') end, 'mode', 'rw')
         utils.writefile(path, 'some notes')
         assert.raises(function() hdf5.open(path, 'w-') end, 'exists')
         assert.raises(function() hdf5.open(path) end, 'HDF5 file', 'signature')
         assert.are.equal('some notes', utils.readfile(path))
      end)
   )

   it(
      'gives a file that refuses what its mode or its closing forbids',
      inFolder(function(path)
         save(path, { x = ONE })
         local file = hdf5.open(path, 'r')
         local x = file:read('x')
         assert.raises(function() file:write('y', ONE) end, 'reading only')
         file:close()
         file:close()
         assert.raises(function() x:all() end, 'closed')
      end)
   )

   it(
      'shares a file among its handles, and lets only one replace it',
      inFolder(function(path)
         save(path, { old = ONE })
         local before, writer = hdf5.open(path, 'r'), hdf5.open(path, 'w')
         local during = hdf5.open(path, 'r')
         writer:write('new', ONE)
         assert.raises(function() hdf5.open(path, 'w') end, 'close it first')
         writer:close()
         assert.are.same({ { 'old' }, { 'new' } }, { keys(before:all()), keys(during:all()) })
         before:close()
         during:close()
      end)
   )

   it(
      'lets other programs read with it, but not write',
      inFolder(function(path)
         save(path, { x = ONE })
         local file = hdf5.open(path)
         local other = helpers.run(
            path,
            [[
         local file = hdf5.open(path)
         print(select(2, pcall(file.write, file, 'y', torch.ones(1))), file:read('x'):all()[1])]]
         )
         file:close()
         assert.matches('another program has the file open\t1', other.out)
      end)
   )

   it(
      'closes the files that a program has forgotten',
      inFolder(function(path, folder)
         for i = 1, 100 do
            hdf5.open(('%s/%d.h5'):format(folder, i), 'w'):write('x', ONE * i)
         end
         assert.is_true(require('hdf5.native').count() < 50)
         collectgarbage()
         save(path, {})
         assert.close({ 100 }, load(folder .. '/100.h5').x)
      end)
   )
end)

describe('an earlier file', function()
   local WRITE = 'local file = hdf5.open(path, %q); file:write("new", torch.ones(1)); '
   local KILL = 'require("ffi").cdef("int raise(int);"); require("ffi").C.raise(9)'

   -- Limits the size of files, which fails a write as a full disk does.
   local FILL = [[
      local ffi = require 'ffi'
      ffi.cdef 'int setrlimit(int, const uint64_t *);'
      ffi.C.setrlimit(1, ffi.new('uint64_t[2]', 2 ^ 18))
      local file = hdf5.open(path, %q)
      print(pcall(file.write, file, 'new', torch.ones(2 ^ 16)))
      print(pcall(file.close, file))]]

   local function after(path, code)
      save(path, { old = ONE })
      local result = helpers.run(path, code)
      return keys(load(path)), result
   end

   it(
      'is replaced when a program ends well without closing',
      inFolder(function(path) assert.are.same({ 'new' }, (after(path, WRITE:format('w')))) end)
   )

   it(
      'survives a replacement that fails or is killed',
      inFolder(function(path)
         local names, result = after(path, WRITE:format('w') .. 'error("oops")')
         assert.are.same({ 'old' }, names)
         assert.matches('the earlier file is kept', result.err)
         assert.are.same({ 'old' }, (after(path, WRITE:format('w') .. KILL)))
      end)
   )

   it(
      'keeps what was added before a kill',
      inFolder(function(path)
         local names = after(path, WRITE:format('r+') .. KILL)
         assert.are.same({ 'new', 'old' }, names)
      end)
   )

   it(
      'survives a full disk',
      inFolder(function(path, folder)
         for mode, closing in pairs { w = 'false.*is kept', ['r+'] = 'true' } do
            local names, result = after(path, FILL:format(mode))
            assert.are.same({ 'old' }, names)
            assert.matches('cannot write: File too large%s+' .. closing, result.out)
            assert.are.same({ path }, require('pl.dir').getfiles(folder))
         end
      end)
   )
end)

describe('a damaged file', function()
   -- The fixture, with one field changed in the heap of its strings.
   local function withHeapField(path, offset, bytes)
      local sound = utils.readfile('test/hdf5/h5py.h5', true)
      local at = sound:find('GCOL', 1, true) + offset
      utils.writefile(path, sound:sub(1, at - 1) .. bytes .. sound:sub(at + #bytes), true)
      return hdf5.open(path, 'r')
   end

   it(
      'is an error where libhdf5 fails on it, and the rest can be read',
      inFolder(function(path)
         -- libhdf5 1.10 spins on an empty first object, and overruns a buffer for a long one.
         for offset, bytes in pairs { [16] = ('\0'):rep(16), [24] = '\0\0\0\127' } do
            local file = withHeapField(path, offset, bytes)
            assert.raises(function() file:read('text/one'):all() end, path, '/text/one')
            assert.close({ 1, 0, 1 }, file:read('bool'):all())
            file:close()
         end
      end)
   )

   it(
      'is refused if it was cut short',
      inFolder(function(path)
         utils.writefile(path, utils.readfile('test/hdf5/h5py.h5', true):sub(1, -100), true)
         assert.raises(function() hdf5.open(path) end, 'truncated')
      end)
   )
end)

describe('threads', function()
   it(
      'read and append at once, by a handle that is sent or their own',
      inFolder(function(path)
         local file, rows = hdf5.open(path, 'w'), torch.range(1, 200):view(100, 2)
         file:write('rows', rows)
         file:write('log', torch.zeros(1), hdf5.DataSetOptions():setChunked(8))
         local pool, total = threads.Threads(4, function() require 'hdf5' end), 0
         local function job(sent, dataset, i)
            local own = require('hdf5').open(sent:filename())
            local sum = own:read('rows'):partial(i, 1):sum() + dataset:partial(i, 2):sum()
            own:close()
            sent:append('log', torch.Tensor { i })
            return sum
         end
         for i = 1, 100 do
            pool:addjob(job, function(sum) total = total + sum end, file, file:read('rows'), i)
         end
         pool:synchronize()
         pool:terminate()
         file:close()
         assert.are.equal(rows:sum(), total)
         assert.close(torch.range(0, 100), (load(path).log:sort()))
      end)
   )
end)

describe('without libhdf5', function()
   it('require names the package to install', function()
      -- Such a build has no hdf5.native.
      local result = shell.th { '-e', 'package.cpath = ""; require "hdf5"' }
      assert.matches('apt-get install libhdf5-dev', result.err, 1, true)
   end)
end)
