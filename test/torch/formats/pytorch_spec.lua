local ffi = require 'ffi'
local pickles = require 'test.support.pickles'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'
require 'nn'

local call, global, int, text = pickles.call, pickles.global, pickles.int, pickles.text

local function fixture(name) return 'test/torch/formats/fixtures/' .. name end
local function load(name, options) return torch.pytorch.load(fixture(name), options) end

local path
before_each(function() path = os.tmpname() end)
after_each(function() os.remove(path) end)

local function refuses(...)
   assert.raises(function() torch.pytorch.load(path) end, path .. ': ', ...)
end

for _, name in ipairs { 'checkpoint.pt', 'protocol5.pt', 'older.pt', 'deflated.pt' } do
   describe('torch.pytorch.load of ' .. name, function()
      local file
      before_each(function() file = load(name) end)

      it("gives a state dict that makes our model give PyTorch's output", function()
         local net = nn.Sequential(nn.Linear(3, 2), nn.BatchNormalization(2)):float()
         net:loadStateDict(file.model)
         net:evaluate()
         assert.close(file.output, net:forward(torch.ones(1, 3):float()), 1e-6)
      end)

      it("keeps an optimizer's integer keys, and counts lists from 1", function()
         local group = file.optimizer.param_groups[1]
         assert.are.same({ { 0, 1, 2, 3 }, { 0.9, 0.999 } }, { group.params, group.betas })
         assert.are.same({ 2, 3 }, file.optimizer.state[0].exp_avg:size():totable())
         assert.are.equal(1, file.optimizer.state[3].step:item())
      end)

      it('keeps offsets, strides and shared storages', function()
         local grid, turned, part, expanded, scalar, empty = unpack(file.views)
         assert.close(torch.range(0, 11):view(3, 4):t():float(), turned, 0)
         assert.are.same({ 0, 1 }, expanded:stride():totable())
         assert.are.same({ 0, 6 }, { scalar:dim(), scalar:item() })
         assert.are.same({ 0, 4 }, empty:size():totable())
         grid:neg()
         assert.are.same({ { -4, -6 }, { -8, -10 } }, part:totable())
         assert.are.same({ -9, -11 }, { expanded[2][2], file.storage[12] })
      end)

      it('gives the values of parameters and of tensors with attributes or notes', function()
         assert.are.same({ 1, 1 }, file.parameter:totable())
         assert.is_false(file.parameter:requiresGrad())
         assert.are.same({ 1, -2 }, { file.noted[1], file.negated[1] })
      end)

      it("gives Python's plain values", function()
         -- stylua: ignore
         assert.are.same({
            true, false, -1, 300, -70000, 2 ^ 40, -2 ^ 70, 0.5, 'é猫', '\0\255', '', '\128', {},
            { 7 }, { 8 }, { 2, 3 }, 'torch.float16', 'cuda:1', { a = 2 }, { 9 }, { a = { 1 } },
         }, file.plain)
         assert.are.same({ [2] = 1, n = 3 }, file.holes)
         assert.is_nil(file.none)
         assert.are.equal(file.shared[1], file.shared[2])
         assert.are.equal(file.cycle, file.cycle.self)
      end)

      it('gives the digits of an integer that a number would round', function()
         local digits = { '9223372036854775807', '-1267650600228229401496703205377' }
         assert.are.same({ digits[1], digits[2], '18446744073709551615' }, file.large)
      end)

      it("gives NumPy's scalars and arrays", function()
         assert.are.same({ 1.5, -3, false, 'é', '>i2' }, file.numpy)
         assert.close(torch.range(0, 23):view(2, 3, 4):transpose(1, 2):short(), file.array, 0)
      end)

      it('is what torch.load does, and gives what torch.save takes', function()
         torch.save(path, torch.load(fixture(name)))
         assert.are.same(file.plain, torch.load(path).plain)
      end)

      it('refuses the file if it is cut short anywhere', function()
         local bytes = utils.readfile(fixture(name), true)
         for length = 10, #bytes - 1, math.floor(#bytes / 9) do
            utils.writefile(path, bytes:sub(1, length), true)
            refuses('cut short')
         end
      end)
   end)
end

describe('torch.pytorch.load', function()
   it('reads each type of element, in either byte order', function()
      -- stylua: ignore
      local expected = {
         float64 = 'Double', float32 = 'Float', float16 = 'Half', bfloat16 = 'BFloat16',
         int64 = 'Long', int32 = 'Int', int16 = 'Short', int8 = 'Char', uint8 = 'Byte',
         bool = 'Byte', uint16 = 'Int', uint32 = 'Long', uint64 = 'Long',
         float8_e4m3fn = 'Float', float8_e5m2 = 'Float',
      }
      for _, file in ipairs { load('types.pt'), load('big.pt') } do
         for name, class in pairs(expected) do
            assert.are.equal('torch.' .. class .. 'Tensor', file[name]:type())
            assert.are.same({ 0, 1, name == 'bool' and 1 or 96 }, file[name]:totable())
         end
      end
      assert.are.same({ 1, 2, 3 }, load('types.pt').bytes:totable())
   end)

   it('lets a safetensors file have the types that were widened', function()
      torch.safetensors.save(path, load('big.pt'))
      local _, _, codes = torch.safetensors.load(path)
      assert.are.same({ 'BOOL', 'U16', 'F8_E5M2' }, { codes.bool, codes.uint16, codes.float8_e5m2 })
   end)

   it("reads the first releases' archives, with their views of storages", function()
      local file = torch.load(fixture('first.pt'))
      assert.are.same({ { 0, 1, 2 }, { 3, 4, 5 } }, file.whole:totable())
      file.whole:mul(2)
      assert.are.same({ 6, 10 }, file.part:totable())
   end)

   it("reads Python 2's dictionaries, and the early forms of tensors and parameters", function()
      local state = '(' .. pickles.storage('0', 1) .. int(0) .. pickles.ints { 1 }:rep(2) .. 't'
      local tensor = call('torch.FloatTensor') .. state .. 'b'
      local parameter = global('torch.nn.parameter.Parameter') .. ')\129q\0(' .. tensor .. 'NNtb'
      local pairs = ']((U\1a' .. parameter .. 'l(I5000000000\nh\0le'
      pickles.write(path, call('collections.OrderedDict', pairs), { ['0'] = '\0\0\192\63' })
      local file = torch.pytorch.load(path)
      assert.are.same({ 1.5 }, file.a:totable())
      assert.are.equal(file.a, file[5e9])
   end)

   it("gives PyTorch's version as a string", function()
      pickles.write(path, global('torch.torch_version.TorchVersion') .. text('2.1') .. '\133\129')
      assert.are.equal('2.1', torch.pytorch.load(path))
   end)

   it('gives a plain NaN for one with any bits', function()
      pickles.write(path, '(G\255\255\255\255\255\255\255\255G\255\240\0\0\0\0\0\0t')
      local nan, infinity = unpack(torch.pytorch.load(path))
      assert.are.same({ 'number', true, -math.huge }, { type(nan), nan ~= nan, infinity })
   end)

   it('reads any depth of nesting, and values that are shared without end', function()
      pickles.write(path, ')' .. ('2\134'):rep(20000))
      local level, depth = torch.pytorch.load(path), 0
      while level[1] and level[1] == level[2] do
         level, depth = level[1], depth + 1
      end
      assert.are.equal(20000, depth)
   end)

   it('names a class or a function that is not on its list, however it is called', function()
      for _, instructions in ipairs {
         call('posix.system', text('true')),
         text('posix') .. text('system') .. '\147',
         text('posix.system') .. ')R',
         call('torch._tensor._rebuild_from_type_v2', text('posix.system'), 'N)N'),
      } do
         pickles.write(path, instructions)
         refuses('"posix.system"')
      end
      assert.raises(function() load('model.pt') end, 'torch.nn.modules.linear.Linear', 'state_dict')
      assert.raises(function() torch.load(fixture('others.pt')) end, 'argparse.Namespace', 'strict')
      pickles.write(path, pickles.storage('0', 0):gsub('Float', 'ComplexFloat'), { ['0'] = '' })
      refuses('torch.complex64')
   end)

   it('gives other objects as data if it is not strict', function()
      local file = load('others.pt', { strict = false })
      assert.are.same(
         { class = 'argparse.Namespace', arguments = {}, state = { rate = 0.5 } },
         file.args
      )
      assert.are.equal(1, file.x[1])
      assert.raises(function() return file.z:sum() end, 'others.pt', 'torch.complex64')
      assert.raises(function() return file.objects:sum() end, 'Python objects')
      assert.are.equal(1, load('model.pt', { strict = false }).state._parameters.weight:nElement())
      pickles.write(path, call('easydict.EasyDict') .. text('a') .. int(1) .. 's')
      assert.are.same({ a = 1 }, torch.pytorch.load(path, { strict = false }).items)
      assert.raises(function() load('others.pt', { strict = 0 }) end, 'strict')
   end)

   it('says what a file of another kind is', function()
      assert.raises(function() load('script.pt') end, 'TorchScript')
      assert.raises(function() load('arrays.npz') end, 'torch.numpy.load')
      pickles.zip(path, { ['model.pth'] = '' })
      refuses('"model.pth"', 'unpack')
      torch.safetensors.save(path, {})
      refuses('safetensors')
      for bytes, kind in pairs { ['\128\4K\1.'] = 'pickle', ['<html>'] = 'HTML', [''] = 'empty' } do
         utils.writefile(path, bytes, true)
         refuses(kind)
      end
   end)

   it('notices a changed element, unless the file has no checksums', function()
      local bytes = pickles.save(path, { x = torch.FloatTensor { 1.5 } })
      utils.writefile(path, bytes:gsub('%z%z\192%?', '\0\0\192\64'), true)
      refuses('"a/data/0" is damaged')
      assert.are.same({ 0, 1, 2 }, load('unchecked.pt'):totable())
   end)

   it('checks a tensor against its storage, and that against its bytes', function()
      local function write(count, ...)
         local tensor = pickles.tensor(pickles.storage('0', count), ...)
         pickles.write(path, tensor, { ['0'] = ('\0'):rep(16) })
      end
      write(4, 1, { 2, 2 }, { 2, 1 })
      refuses('needs 5 elements of a storage that has 4')
      write(2 ^ 30, 0, { 1 }, { 1 })
      refuses('16 bytes for 1073741824 elements')
      write(4, 3, { 2 }, { -1 })
      refuses('list of sizes')
      write(4, 0, torch.ones(17):totable(), torch.ones(17):totable())
      refuses('17 dimensions')
      write(4, 0, { 2 ^ 30, 2 ^ 30, 2 ^ 30 }, { 0, 0, 0 })
      refuses()
      pickles.write(path, pickles.storage('1', 1))
      refuses('lacks "a/data/1"')
   end)

   it('refuses a pickle that asks for far more than it holds', function()
      local large = global('builtins.bytes') .. 'q\0' .. text(('x'):rep(5000)) .. '\133q\1'
      pickles.write(path, large .. ('h\0h\1R'):rep(5))
      assert.are.equal(5000, #torch.pytorch.load(path))
      pickles.write(path, large .. ('h\0h\1R'):rep(50))
      refuses('8 times its own size')
      pickles.write(path, (']'):rep(2 ^ 22), {}, true)
      refuses('100 times its size')
      pickles.write(path, '\142\0\0\0\0\0\1\0\0')
      refuses('1099511627776 bytes are needed')
      pickles.write(path, '\139\0\1\0\0' .. ('\1'):rep(256))
      refuses('an integer has 256 bytes')
   end)

   it('refuses an archive whose directory claims what it cannot hold', function()
      local function claim(packedSize, size)
         local bytes = pickles.write(path, 'N', {}, true)
         local at, sizes = bytes:find('PK\1\2') + 19, ffi.new('uint32_t[2]', packedSize, size)
         utils.writefile(path, bytes:sub(1, at) .. ffi.string(sizes, 8) .. bytes:sub(at + 9), true)
      end
      claim(6, 2 ^ 30)
      refuses('6 bytes cannot unpack to 1073741824')
      claim(2 ^ 21, 2 ^ 30)
      refuses('its members claim 2097152')
      claim(6, 3)
      refuses('"a/data.pkl" is damaged')
   end)

   it('refuses a key that a table cannot have', function()
      pickles.write(path, '}NK\1s')
      refuses('key None')
   end)

   it('names the package that a build without zip lacked, and reads what needs none', function()
      local script = ([[
         local search = package.searchpath
         function package.searchpath(name, path)
            return search((name:gsub('libTHZip', 'absent')), path)
         end
         print(package.loaded['torch.pytorch'], torch.load(%q).noted[1])
         torch.load(%q)]]):format(
         paths.concat(fixture('older.pt')),
         paths.concat(fixture('big.pt'))
      )
      local result = shell.th { '-e', script }
      assert.matches('^nil%s+1', result.out)
      assert.matches('libzip-dev', result.err, 1, true)
   end)
end)
