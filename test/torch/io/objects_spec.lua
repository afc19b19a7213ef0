local draw = require 'test.support.draw'
local helpers = require 'test.torch.io.helpers'

local lines = helpers.lines
local TYPES = { 'Byte', 'Char', 'Short', 'Int', 'Long', 'Float', 'Double', 'Half', 'BFloat16' }

local Plain = torch.class('spec.Plain', {})
local Packed = torch.class('spec.Packed', {})
Packed.__version = 3

function Packed:write(file) file:writeObject(self.contents) end

function Packed:read(file, version)
   self.contents, self.version = file:readObject(), version
end

local function again(value, mode) return torch.deserialize(torch.serialize(value, mode), mode) end

local function drawTensor(pool)
   local other = draw.oneOf(pool)
   if torch.isTensor(other) then return other.new(other:storage(), other:storageOffset(), 1) end
   local x = draw.layout(draw.tensor(draw.sizes(draw.integer(1, 4), 3), 0, 100))
   local Tensor = torch[draw.oneOf(TYPES) .. 'Tensor']
   local storage = Tensor(1):storage():resize(#x:storage()):copy(x:storage())
   return Tensor(storage, x:storageOffset(), x:size(), x:stride())
end

local function drawString()
   local bytes = {}
   for i = 1, draw.integer(0, 6) do
      bytes[i] = draw.oneOf { '\n', '\r', '\0', ' ', '7', 'a', '\255' }
   end
   return table.concat(bytes)
end

-- A value that may refer to any in `pool`, so that graphs have sharing and cycles.
local function drawValue(pool, depth)
   local kind = draw.integer(1, depth < 4 and 9 or 5)
   if kind == 1 then return draw.oneOf { draw.number() * 1e9, 1 / 0, 5e-324, true, false } end
   if kind == 2 then return drawString() end
   if kind == 3 then return draw.oneOf(pool) end
   local value = kind <= 5 and drawTensor(pool) or kind == 6 and Plain.new() or {}
   if kind == 5 then value = value:storage() end
   table.insert(pool, value)
   for i = 1, kind > 5 and draw.integer(0, 5) or 0 do
      value[draw.oneOf { i, drawString(), i + 0.5 }] = drawValue(pool, depth + 1)
   end
   return value
end

-- Checks that two graphs have the same values, and that their objects pair off one to one.
local function assertAlike(a, b, partners)
   assert(torch.type(a) == torch.type(b), 'the types differ')
   if type(a) ~= 'table' and type(a) ~= 'userdata' then
      return assert(a == b, 'the values differ')
   end
   local first, second = torch.pointer(a), torch.pointer(b)
   assert(first ~= second, 'the copy is the original')
   if partners[first] or partners[second] then
      return assert(partners[first] == second, 'the sharing differs')
   end
   partners[first], partners[second] = second, first
   if torch.isStorage(a) then
      assert.are.same(a:totable(), b:totable())
   elseif torch.isTensor(a) then
      local function layout(x)
         return { x:size():totable(), x:stride():totable(), x:storageOffset() }
      end
      assert.are.same(layout(a), layout(b))
      assertAlike(a:storage(), b:storage(), partners)
   else
      for key in pairs(b) do
         assert(a[key] ~= nil, 'the copy has another key')
      end
      for key, value in pairs(a) do
         assertAlike(value, b[key], partners)
      end
   end
end

describe('serialization', function()
   for _, mode in ipairs { 'binary', 'ascii', 'b32' } do
      it('keeps the values and the sharing of random graphs in the mode ' .. mode, function()
         for _ = 1, 60 do
            local root = {}
            local pool = { root }
            for i = 1, 5 do
               root[i] = drawValue(pool, 1)
            end
            assertAlike(root, again(root, mode), {})
         end
      end)
   end

   it("writes Torch7's format", function()
      local x = torch.FloatTensor { 1, 2.5 }
      local expected = lines { 3, 1, 2, 1, 1 }
         .. lines { 4, 2, { 'V 1' }, { 'torch.FloatTensor' }, 1, 2, 1, 1 }
         .. lines { 4, 3, { 'V 1' }, { 'torch.FloatStorage' }, 2, '1 2.5' }
         .. lines { 1, 2, 4, 2 }
      assert.are.equal(expected, torch.serialize({ x, x }, 'ascii'))
      assert.are.equal('\2\0\0\0\2\0\0\0hi', torch.serialize('hi'))
   end)

   it('goes to and from a storage', function()
      local bytes = torch.serializeToStorage { 'a' }
      assert.are.equal(#torch.serialize { 'a' }, #bytes)
      assert.are.same({ 'a' }, torch.deserializeFromStorage(bytes))
   end)

   it('keeps long strings whole', function()
      local text = ('\n'):rep(200001)
      assert.is_true(text == again(text) and text == again(text, 'ascii'))
   end)

   it('writes a tracked scalar as a plain vector of one', function()
      local copy = again(torch.Tensor({ 1, 2 }):requireGrad():sum())
      assert.close({ 3 }, copy)
      assert.are.equal('number', type(copy:sum()))
   end)

   it("passes the file's version of a class to its read method, and 0 if it has none", function()
      local packed = Packed.new()
      packed.contents, packed.dropped = packed, true
      local copy = again(packed)
      assert.is_true(rawequal(copy, copy.contents) and copy.version == 3 and not copy.dropped)
      local old = torch.deserialize(lines { 4, 1, { 'spec.Packed' }, 1, 8 })
      assert.are.same({ 8, 0 }, { old.contents, old.version })
   end)

   it('stores an object again each time if the file is not referenced', function()
      local list, options = {}, { referenced = false }
      local copy = again({ list, list }, options)
      assert.is_false(copy[1] == copy[2])
      list[1] = list
      assert.raises(function() torch.serialize(list, options) end, '100000', 'cycle')
   end)

   it('passes every value through a hook', function()
      local file = torch.MemoryFile()
      file:writeObject({ a = { b = 1 } }, nil, function(v) return v == 1 and 'one' or v end)
      assert.are.same({ a = { b = 'one' } }, file:seek(1):readObject())
   end)

   it('takes objects nested deeper than a Lua stack could hold', function()
      local chain = 'end'
      for i = 1, 20000 do
         local link = (i % 2 == 0 and Plain or Packed).new()
         link.contents, chain = chain, link
      end
      local copy, length = again(chain), 0
      while copy ~= 'end' do
         copy, length = copy.contents, length + 1
      end
      assert.are.equal(20000, length)
   end)

   it('says where a value that cannot be written lies', function()
      local thread = coroutine.create(function() end)
      local value = { outer = { function() return thread end } }
      assert.raises(function() torch.serialize(value) end, '<thread> at <?>.outer.1.thread')
   end)

   it('leaves out, with a warning, a field of an object that cannot be written', function()
      local object, printing = Plain.new(), stub(_G, 'print')
      finally(function() printing:revert() end)
      object.kept, object.log = 1, io.stdout
      local copy = again(object)
      assert.is_true(copy.kept == 1 and copy.log == nil)
      assert.stub(printing).was.called(1)
   end)

   describe('of functions', function()
      it('keeps recursion, and upvalues that are shared or nil', function()
         local count, nothing = 1, nil
         local function factorial(n) return n < 2 and 1 or n * factorial(n - 1) end
         local function bump() count = count + 1 end
         local copy = again { bump, function() return nothing, count end, factorial }
         copy[1]()
         assert.are.same({ 1, 2, 120 }, { count, select(2, copy[2]()), copy[3](5) })
      end)

      it('reads the two older kinds', function()
         local word = 'unused'
         local code = string.dump(function() return word end)
         local upvalues = lines { 3, 2, 1, 1, 1, 2, { 'old' } }
         assert.are.equal('old', torch.deserialize(lines { 6, { code } } .. upvalues)())
         assert.are.equal('old', torch.deserialize(lines { 7, 1, { code } } .. upvalues)())
      end)

      it('opens the bytecode of another Lua, keeps it, and refuses to run it', function()
         local text = lines { 8, 1, { '\27LuaQ' }, 3, 2, 0 }
         local foreign = torch.deserialize(text)
         assert.raises(foreign, 'another version')
         assert.are.equal(text, torch.serialize(foreign, 'ascii'))
      end)

      it('is refused by a safe load, even inside a class that reads itself', function()
         local packed = Packed.new()
         packed.contents = function() end
         local text = torch.serialize(packed)
         assert.raises(function() torch.deserialize(text, { safe = true }) end, 'safe')
         assert.close(
            { 1 },
            torch.deserialize(torch.serialize(torch.Tensor { 1 }), { safe = true })
         )
      end)
   end)
end)
