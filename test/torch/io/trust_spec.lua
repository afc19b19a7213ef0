local helpers = require 'test.torch.io.helpers'
local threads = require 'threads'

local lines = helpers.lines

-- Keeps its contents as bytes of their own, and decodes them as it is read.
local Sealed = torch.class('spec.Sealed', {})

function Sealed:write(file) file:writeObject(torch.serializeToStorage(self.contents)) end

function Sealed:read(file)
   local bytes = file:readObject()
   self.contents = torch.deserializeFromStorage(bytes)
   bytes:resize(#bytes + 1)[#bytes] = 0
   self.again = torch.MemoryFile(bytes, 'r'):binary():readObject()
   self.own = torch.deserialize(torch.serialize(function() return 'own' end))
end

describe('a function in a file', function()
   local folder, path

   before_each(function()
      folder = helpers.newFolder()
      path = folder .. '/model.t7'
      torch.save(path, { answer = function() return 42 end, size = 3 })
   end)

   after_each(function() helpers.removeFolder(folder) end)

   local function assertInert(closure)
      assert.raises(closure, 'model.t7', 'safe = false', 'MOONFLOW_TRUST_FILES=1')
   end

   -- Saves a value, and loads it with trust.
   local function trusted(value)
      torch.save(folder .. '/again.t7', value)
      return torch.load(folder .. '/again.t7', { safe = false })
   end

   it('runs only if the file is trusted, and leaves the rest whole', function()
      assert.are.equal(3, torch.load(path).size)
      assertInert(torch.load(path).answer)
      assert.are.equal(42, torch.load(path, { safe = false }).answer())
      assert.raises(function() torch.load(path, { safe = true }) end, path, 'refuses')
   end)

   it('is trusted by the environment, unless the load is safe', function()
      local source = [[
         local ran = pcall(torch.load('model.t7').answer)
         print(ran, (pcall(torch.load, 'model.t7', { safe = true })))
      ]]
      assert.are.equal('true\tfalse\n', helpers.run(folder, source, 'MOONFLOW_TRUST_FILES=1'))
      assert.are.equal('false\tfalse\n', helpers.run(folder, source, 'MOONFLOW_TRUST_FILES=0'))
   end)

   it('is the same for readObject on a disk, a pipe and a mapped file', function()
      local padded = helpers.write(path .. '.0', helpers.read(path) .. '\0')
      for _, open in ipairs {
         function() return torch.DiskFile(path) end,
         function() return torch.DiskFile(path):quiet() end,
         function() return torch.PipeFile('cat ' .. path) end,
         function() return torch.MemoryFile(torch.CharStorage(padded), 'r') end,
      } do
         assert.raises(open():binary():readObject().answer, 'safe = false')
         assert.are.equal(42, open():binary():readObject({ safe = false }).answer())
         assert.raises(function() open():binary():readObject { safe = true } end, 'refuses')
      end
   end)

   it('is inert in the older kinds, and with CRLF line ends', function()
      local word = 'unused'
      local code = string.dump(function() return word end, true)
      local upvalues = lines { 3, 2, 1, 1, 1, 2, { 'old' } }
      for _, start in ipairs { lines { 6, { code } }, lines { 7, 1, { code } } } do
         for _, text in ipairs { start .. upvalues, ((start .. upvalues):gsub('\n', '\r\n')) } do
            local loaded = torch.load(helpers.write(path, text))
            assertInert(loaded)
            assert.are.equal('old', trusted(loaded)())
         end
      end
   end)

   it('is saved again unchanged, with its shared upvalues and its cycles', function()
      local count, nothing, list = 1, nil, {}
      list[1] = function() count = count + 1 end
      list[2] = function() return count, nothing, list end
      torch.save(path, list)
      local own = 10
      local copies = trusted { torch.load(path), torch.load(path), function() return own end }
      copies[1][1]()
      assert.are.same({ 2, 1, 10 }, { copies[1][2](), copies[2][2](), copies[3]() })
      assert.are.equal(copies[1], select(3, copies[1][2]()))
      trusted(torch.load(path))
      assert.are.equal(helpers.read(path), helpers.read(folder .. '/again.t7'))
   end)

   it('stays inert in every kind of copy, and can still be saved', function()
      local module = nn.Identity()
      module.answer, module.own = torch.load(path).answer, function() return 7 end
      local file, pool = torch.MemoryFile(), threads.Threads(1)
      file:writeObject(module)
      local copies = { module:clone():clone(), torch.deserialize(torch.serialize(module, 'ascii')) }
      table.insert(copies, file:seek(1):readObject())
      local fields, sent = { answer = module.answer, own = module.own }, folder .. '/sent.t7'
      pool:addjob(function()
         torch.save(sent, fields.answer)
         return fields, (pcall(fields.answer))
      end, function(copy, ran)
         assert.is_false(ran)
         table.insert(copies, copy)
      end)
      pool:terminate()
      assert.are.equal(4, #copies)
      assert.are.equal(42, torch.load(sent, { safe = false })())
      for _, copy in ipairs(copies) do
         assertInert(copy.answer)
         assert.are.same({ 7, 42 }, { copy.own(), trusted(copy).answer() })
      end
   end)

   it("is inert in bytes that a class decodes as it is read, unlike the program's own", function()
      local sealed = Sealed.new()
      sealed.contents = function() return 42 end
      torch.save(path, sealed)
      local loaded = torch.load(path)
      assert.raises(loaded.contents, 'safe = false')
      assert.raises(loaded.again, 'safe = false')
      assert.are.same({ 'own', 42 }, { loaded.own(), trusted(loaded).contents() })
      assert.raises(function() torch.load(path, { safe = true }) end, 'refuses')
      assert.are.equal(42, torch.deserialize(torch.serialize(sealed)).contents())
   end)

   it('is not called to finish a module whose methods it overrides', function()
      local module = nn.WeightNorm(nn.Linear(3, 2))
      module:updateWeight()
      local weight = module.weight:clone()
      module.weight, module.updateWeight = nil, function() error('ran') end
      module.permuteOut = module.updateWeight
      torch.save(path, module)
      local loaded = torch.load(path)
      assert.close(weight, loaded.weight)
      assertInert(function() loaded:forward(torch.ones(3)) end)
   end)
end)
