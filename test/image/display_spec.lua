local shell = require 'test.support.shell'

describe('image.minmax', function()
   it('maps a range onto 0 to 1', function()
      local x = torch.Tensor { -1, 0, 3 }
      assert.close({ 0, 0.25, 1 }, image.minmax { tensor = x })
      assert.close({ 1 / 3, 0.5, 1 }, image.minmax { tensor = x, symm = true })
      assert.close({ 0, 0, 1 }, image.minmax { tensor = x, min = 0, max = 2, saturate = true })
      assert.close({ 0, 0.5, 1 }, image.minmax { tensor = torch.ByteTensor { 10, 20, 30 } })
      assert.close({ 0, 0 }, image.minmax { tensor = torch.ones(2) })
      assert.close({ -1, 0, 3 }, x)
      assert.equal('torch.DoubleTensor', image.minmax({ tensor = x:float() }):type())
   end)
end)

describe('image.toDisplayTensor', function()
   local a, b, c = torch.Tensor { { 0, 1 } }, torch.Tensor { { 2, 4 } }, torch.Tensor { { 3, 0 } }

   it('lays pictures out in rows', function()
      local grid = image.toDisplayTensor { input = { a, b, c }, nrow = 2 }
      assert.close({ { { 0, 1, 2, 4 }, { 3, 0, 4, 4 } } }, grid * 4)
      local padded = image.toDisplayTensor({ a, b }, 2, 6, true)
      assert.close({ 1, 0, 1, 1, 1, 0, 1, 1 }, padded[1][2])
   end)

   it('refuses pictures that differ in size', function()
      assert.raises(function() image.toDisplayTensor { a, b:t() } end, 'picture 2', '2x1')
   end)
end)

describe('image.display', function()
   it('says once where its file is, when there is no desktop', function()
      local script = [[
         require 'image'
         local win = image.display { image = torch.eye(2), legend = 'eye' }
         image.display { image = torch.eye(2), zoom = 3, win = win }
         io.write(win.path, ' ', image.load(win.path):sum())
         os.remove(win.path)]]
      local run = shell.th { '-e', script, env = 'DISPLAY= WAYLAND_DISPLAY=' }
      local path, sum = run.out:match('^(.*) (%d+)$')
      assert.are.same({ 'eye: see ' .. path .. '\n', '18' }, { run.err, sum })
   end)
end)

describe('drawing', function()
   local WHITE = { color = { 255, 255, 255 } }

   it('outlines a rectangle on a copy, up to the edges', function()
      local blank = torch.zeros(3, 3, 4)
      local drawn = image.drawRect(blank, 2, 1, 9, 3)
      assert.close({ { 0, 1, 1, 1 }, { 0, 1, 0, 0 }, { 0, 1, 1, 1 } }, drawn[1])
      assert.close({ 7, 0 }, { drawn:sum(), blank:sum() })
   end)

   it('gives each printable character a shape of its own', function()
      local seen = {}
      for code = 32, 126 do
         local cell = image.drawText(torch.ByteTensor(8, 6):zero(), string.char(code), 0, 0, WHITE)
         local shape = table.concat(cell:view(-1):totable())
         assert.is_nil(seen[shape])
         seen[shape] = code
      end
   end)

   it('wraps, enlarges and backs text', function()
      local blank = torch.zeros(3, 16, 14)
      local lines = image.drawText(blank, 'ab\n?', 0, 0)
      assert.close(lines, image.drawText(blank, 'ab\195\169', 0, 0))
      local large = image.drawText(torch.zeros(3, 32, 28), 'ab?', 0, 0, { size = 2 })
      assert.close(image.scale(lines, '*2', 'simple'), large)
      image.drawText(blank, 7, 1, 1, { bg = { 0, 0, 255 }, inplace = true })
      assert.close(6 * 8, blank:sum())
   end)

   it("has Torch7's defaults for the place, the background and the text", function()
      local grey = torch.Tensor(3, 10, 8):fill(0.5)
      local drawn = image.drawText(grey, 'a', nil, nil, { bg = { -1, -1, -1 } })
      assert.close(image.drawText(grey, 'a', 1, 1), drawn)
      assert.close({ grey, grey }, { image.drawText(grey), image.drawRect(grey) })
   end)
end)

describe('the test pictures', function()
   it('have the sizes of the photographs of Torch7', function()
      assert.are.same({ 3, 512, 512 }, image.lena():size():totable())
      assert.are.same({ 257, 271 }, image.fabio():size():totable())
   end)
end)

describe('requiring image', function()
   it('leaves the globals that it did in Torch7', function()
      local code = "require 'image'; io.write(type(dok), type(xlua), type(sys))"
      code = 'dok, package.loaded.dok = nil; ' .. code -- `th` may have loaded it
      assert.equal('tabletabletable', shell.th({ '-e', code }).out)
   end)
end)
