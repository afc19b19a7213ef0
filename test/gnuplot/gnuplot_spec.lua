local gnuplot = require 'gnuplot'
local readfile = require('pl.utils').readfile
local shell = require 'test.support.shell'

describe('gnuplot', function()
   local folder
   before_each(function() folder = shell.folder() end)
   after_each(function()
      gnuplot.closeall()
      paths.rmall(folder, 'yes')
   end)

   -- The points that gnuplot draws, as it lists them itself.
   local function drawn(draw, ...)
      gnuplot.svgfigure(folder .. '/a.svg')
      gnuplot.raw(('set table "%s/points"'):format(folder))
      draw(...)
      local points = {}
      for x, y in readfile(folder .. '/points'):gmatch('\n *([-%d.]+) +([-%d.]+)') do
         table.insert(points, { tonumber(x), tonumber(y) })
      end
      return points
   end

   it('takes curves in all of their forms', function()
      local x, y, both = torch.IntTensor { 3, 4 }, torch.Tensor { 5, 6 }, { { 3, 5 }, { 4, 6 } }
      assert.are.same({ { 1, 5 }, { 2, 6 } }, drawn(gnuplot.plot, y))
      assert.are.same(both, drawn(gnuplot.plot, 'name', x, y, '-'))
      assert.are.same(both, drawn(gnuplot.plot, { torch.Tensor(both), 'lines lw 2' }))
      assert.are.equal(4, #drawn(gnuplot.plot, { x }, { 'b', y, '+' }))
      assert.are.equal(4, #drawn(gnuplot.plot, { { x }, { y } }))
      assert.are.same({ { 1, 2 }, { 3, 1 } }, drawn(gnuplot.hist, torch.Tensor { 0, 1, 4 }, 2))
   end)

   it('draws a matrix with its first row on top', function()
      gnuplot.pngfigure(folder .. '/a.png')
      gnuplot.imagesc(torch.Tensor { { 0 }, { 1 } })
      local picture = image.load(folder .. '/a.png', 3)
      assert.close({ 0, 1 }, { picture[1][150][300], picture[1][450][300] }, 0.01)
   end)

   it('saves surfaces and points in the format that a name asks for', function()
      gnuplot.svgfigure(folder .. '/a.svg')
      gnuplot.splot(torch.rand(3, 4))
      gnuplot.figprint(folder .. '/a.pdf')
      gnuplot.scatter3('cloud', torch.rand(3), torch.rand(3), torch.rand(3))
      assert.matches('^%%PDF', readfile(folder .. '/a.pdf'))
      assert.matches('cloud', readfile(folder .. '/a.svg'))
   end)

   it('keeps titles and file names as text', function()
      local text = [[a_b^2 `echo x`1 "q" 'r' @m \n $(y); é #]]
      local path = folder .. '/|' .. text .. '.svg'
      gnuplot.svgfigure(path)
      gnuplot.plot(text, torch.rand(3))
      gnuplot.title('T' .. text)
      assert.matches('>' .. text .. '<', readfile(path), 1, true)
      assert.matches('>T' .. text .. '<', readfile(path), 1, true)
   end)

   it('refuses bad input, and keeps the figure', function()
      gnuplot.svgfigure(folder .. '/a.svg')
      gnuplot.plot('kept', torch.rand(3))
      assert.raises(function() gnuplot.plot(torch.rand(2), torch.rand(3)) end, '2 and 3')
      assert.raises(function() gnuplot.plot(torch.Tensor()) end, 'empty')
      assert.raises(function() gnuplot.raw('set bogus') end, 'bogus')
      assert.raises(function() gnuplot.figprint(folder .. '/no/a.png') end, 'no/a.png: cannot')
      gnuplot.axis { 0, 5, '', '' }
      assert.matches('kept', readfile(folder .. '/a.svg'))
   end)

   it('draws with characters when asked to', function()
      local code = "require 'gnuplot' gnuplot.setterm('dumb') "
         .. "gnuplot.plot('curve', -torch.range(1, 3))"
      assert.matches('curve', shell.th({ '-e', code }).out)
   end)
end)
