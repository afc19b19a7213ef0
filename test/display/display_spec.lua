local dir = require 'pl.dir'
local display = require 'display'
local shell = require 'test.support.shell'
local utils = require 'pl.utils'

describe('display', function()
   local home, stderr

   before_each(function()
      home, stderr = shell.folder(), io.stderr
      io.stderr = io.tmpfile() -- luacheck: ignore 122
      display.configure { folder = home }
   end)

   after_each(function()
      io.stderr = stderr -- luacheck: ignore 122
      paths.rmall(home, 'yes')
   end)

   local function files(pattern) return dir.getallfiles(home, pattern) end

   local function only(pattern)
      assert.are.equal(1, #files(pattern))
      return files(pattern)[1]
   end

   local function shown(input, options)
      options = options or {}
      options.win = 'picture'
      display.image(input, options)
      return image.load(only('*.png'), nil, 'byte')
   end

   local function plotted(data, options)
      options = options or {}
      options.win = 'plot'
      display.plot(data, options)
      return utils.readfile(only('*.svg'))
   end

   it('stretches a picture over its finite range, or over a given one', function()
      local x = torch.Tensor { { -2, 8, 0 }, { 0 / 0, 1 / 0, -1 / 0 } }
      assert.close({ { { 0, 255, 51 }, { 0, 255, 0 } } }, shown(x))
      assert.close({ { 0, 255, 102 } }, shown(x[{ { 1 } }], { min = -2, max = 3 })[1])
      assert.close({ { { 255 } } }, shown(torch.ones(1, 1):byte()))
      assert.are.equal(-2, x[1][1])
   end)

   it('lays out batches, planes and lists of unlike pictures', function()
      assert.are.same({ 3, 8, 15 }, shown(torch.rand(5, 3, 4, 5)):size():totable())
      assert.are.same({ 1, 4, 30 }, shown(torch.rand(6, 4, 5), { nperrow = 6 }):size():totable())
      local list = { torch.Tensor { { 0, 1 } }, torch.Tensor { 0, 5, 10 }:view(3, 1, 1) }
      assert.close({ 0, 255, 255 }, shown(list, { normalize = true })[3][1]:narrow(1, 1, 3))
      assert.are.equal(2, list[1]:dim())
   end)

   it('keeps one file for a window, and returns its id', function()
      local win = display.text('first')
      assert.are_not.equal(win, display.text('second'))
      assert.are.equal(win, display.image(torch.rand(2, 2), { win = win }))
      assert.are.equal(7, display.plot({}, { win = 7 }))
      assert.are.equal('second', utils.readfile(only('*.txt')))
      assert.are.equal(4, #files('*'))
      assert.are.equal(display.folder() .. '/index.html', only('*.html'))
   end)

   it('drops the stalest of too many windows', function()
      for i = 1, 510 do
         display.text(i, { win = i % 100 == 1 and 'kept' or nil })
      end
      assert.are.equal(500, #files('*.txt'))
      assert.are.equal('501', utils.readfile(only('*kept.txt')))
   end)

   it('keeps names and labels as text, inside its folder', function()
      local text = '../../<b>"&\0\255é'
      display.images({ torch.rand(2, 2) }, { win = text, labels = { text } })
      display.text(text, { win = text:gsub('<', '>'), title = text })
      local svg = plotted(
         { { 1, 2 } },
         { title = text, labels = { text, text }, colors = { text } }
      )
      for _, page in ipairs { svg, (utils.readfile(only('*.html'))) } do
         assert.matches('../../&lt;b&gt;&quot;&amp;��é', page, 1, true)
         assert.is_nil(page:find('<b>') or page:find('[%z\255]'))
      end
      assert.are.equal(4, #dir.getfiles(display.folder()))
   end)

   it('plots each column, with gaps where values are missing', function()
      local ends = { dateWindow = { 0, 4 }, valueRange = { 0, 4 } }
      local svg = plotted({ { 0, 0, 4 }, { 1, 2 }, { 2, 0 / 0, 1 }, { 4, 4, 0 } }, ends)
      assert.matches('"M0.0 280.0L135.0 140.0M540.0 0.0"', svg, 1, true)
      assert.matches('"M0.0 0.0M270.0 210.0L540.0 280.0"', svg, 1, true)
      svg = plotted(
         torch.Tensor { { 0, 1 }, { 2, 100 } },
         { logscale = true, valueRange = { 1, 1e4 } }
      )
      assert.matches('"M0.0 280.0L270.0 140.0"', svg, 1, true)
   end)

   it('plots flat, tiny and huge values', function()
      for i, value in ipairs { 0, 5, 1e-310, 1e299, 1 / 0 } do
         for _, logscale in ipairs { false, true } do
            display.plot(
               { { value, value }, { value, value } },
               { win = 'e' .. i, logscale = logscale }
            )
            local svg = utils.readfile(only('*e' .. i .. '.svg'))
            assert.is_nil(svg:find('nan') or svg:find('inf'))
         end
      end
   end)

   it('writes samples as a WAV file', function()
      display.audio(torch.Tensor { { 1, -1 }, { 0, 0.5 } }, { rate = 8000 })
      local header = 'RIFF,\0\0\0WAVEfmt \16\0\0\0\1\0\2\0@\31\0\0\0}\0\0\4\0\16\0data\8\0\0\0'
      assert.are.equal(header .. '\255\127\1\128\0\0\0@', utils.readfile(only('*.wav'), true))
   end)

   it('refuses what it cannot show, before it writes anything', function()
      assert.raises(
         function() display.image(torch.rand(2, 5, 3, 3)) end,
         '1 or 3 channels',
         '5x3x3'
      )
      assert.raises(function() display.image(torch.Tensor()) end, 'display.image')
      assert.raises(function() display.images {} end, 'no pictures')
      assert.raises(function() display.plot { { 1, 'loss' } } end, 'row 1', 'loss')
      assert.raises(function() display.plot(torch.rand(3)) end, 'a matrix')
      assert.raises(function() display.text('', { win = {} }) end, 'win must be')
      assert.raises(function() display.audio('notes.txt') end, 'notes.txt')
      assert.are.same({}, dir.getdirectories(home))
   end)

   it('gives each run a folder, says so once, and takes CUDA tensors', function()
      local code =
         [[require 'cutorch'; local display, x = require 'display', torch.rand(2, 2):cuda()
         display.image(x, { win = 1 }); display.plot(x, { win = 2 })]]
      local env = 'MOONFLOW_DISPLAY=' .. utils.quote_arg(home)
      for _ = 1, 2 do
         local result = shell.th { '--cuda-on-cpu', '-e', code, env = env }
         assert.is_true(paths.filep(result.err:match('^display: see ([^\n]*)\n$')))
      end
      assert.are.equal('', shell.th({ '-e', 'require "display"', env = env }).err)
      assert.are.same({ 2, 6 }, { #dir.getdirectories(home), #files('*') })
   end)

   it('warns once and goes on when it cannot write', function()
      local code = 'local display = require "display"; display.text(1); print(display.text(2))'
      local result = shell.th { '-e', code, files = { taken = '' }, env = 'MOONFLOW_DISPLAY=taken' }
      assert.are.same({ 0, 'pane_2\n' }, { result.status, result.out })
      assert.matches('^display: nothing is shown: taken[^\n]*\n$', result.err)
   end)
end)
