---The `gnuplot` package: curves, histograms, images and surfaces, drawn by the gnuplot program.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local drawings = require 'gnuplot.internal.drawings'
local figures = require 'gnuplot.internal.figures'
local program = require 'gnuplot.internal.program'
local torch = require 'torch'

---@class gnuplot
local gnuplot = {}
_G.gnuplot = gnuplot

local describe = arguments.describe

local function text(value, name)
   if type(value) ~= 'string' and type(value) ~= 'number' then
      TH.raise('%s: expected a string, got %s', name, describe(value))
   end
   return tostring(value)
end

local function fileName(path, name)
   if text(path, name):find('%z') then TH.raise('%s: a path cannot hold a zero byte', name) end
   return tostring(path)
end

local function choose(choices, value, name)
   return choices[value] or TH.raise('%s: unknown choice %s', name, describe(value))
end

---Selects a figure, or starts one. It shows in a notebook's cell or in a window, or else in a
---temporary PNG file.
---@param id? integer by default, a new figure
---@return integer id
function gnuplot.figure(id)
   figures.select(id and arguments.integer(id, 'figure'))
   return figures.current --[[@as integer]]
end

local function fileFigure(kind, path, id)
   path = fileName(path, kind .. 'figure')
   figures.close(id)
   local figure = figures.all[gnuplot.figure(id)]
   figure.path, figure.terminal = path, figures.TERMINALS[kind]
   return figures.current --[[@as integer]]
end

---Starts a figure in a PNG file.
---@param path string
---@param id? integer
---@return integer id
function gnuplot.pngfigure(path, id) return fileFigure('png', path, id) end

---Starts a figure in an SVG file.
---@param path string
---@param id? integer
---@return integer id
function gnuplot.svgfigure(path, id) return fileFigure('svg', path, id) end

---Starts a figure in an EPS file.
---@param path string
---@param id? integer
---@return integer id
function gnuplot.epsfigure(path, id) return fileFigure('eps', path, id) end

---Starts a figure in a PDF file.
---@param path string
---@param id? integer
---@return integer id
function gnuplot.pdffigure(path, id) return fileFigure('pdf', path, id) end

---Saves the current figure.
---@param path string ends in .png, .svg, .eps or .pdf
function gnuplot.figprint(path)
   path = fileName(path, 'figprint')
   local terminal = choose(figures.TERMINALS, path:lower():match('[^.]*$'), 'figprint')
   local figure = figures.all[figures.current]
   if not figure or not figure.drawing then TH.raise('figprint: nothing has been plotted') end
   figures.save(path, terminal, figure.settings, figure.drawing)
end

---Ends a figure in Torch7's programs. Its file is whole already, as each call writes it.
function gnuplot.plotflush() io.stdout:flush() end

---Forgets a figure. Its file or its window stays.
---@param id? integer by default, the current one
function gnuplot.close(id) figures.close(id or figures.current) end

---Forgets all figures.
function gnuplot.closeall()
   for id in pairs(figures.all) do
      figures.close(id)
   end
end

---Sets which program draws.
---@param path string
function gnuplot.setgnuplotexe(path) program.name = fileName(path, 'setgnuplotexe') end

---Sets the terminal of figures that have no file.
---@param terminal string one of gnuplot's, such as 'qt', or 'dumb' to draw with characters
function gnuplot.setterm(terminal) figures.terminal = text(terminal, 'setterm') end

---Draws a curve from `[legend,] [x,] y [, style]`, or several, each from a table of those. A style
---is '.', '+', '-', '+-', '~' (smooth), '|' (boxes), 'v' (vectors) or a clause of gnuplot's.
---@param ... string|torch.Tensor|table
function gnuplot.plot(...) figures.change(nil, drawings.series('plot', ...)) end

---Draws a surface from the matrices `[legend,] [x, y,] z`, or several, each from a table of those.
---@param ... string|torch.Tensor|table
function gnuplot.splot(...) figures.change(nil, drawings.series('splot', ...)) end

---Draws points in space from `[legend,] x, y, z`, or several sets, each from a table of those.
---@param ... string|torch.Tensor|table
function gnuplot.scatter3(...) figures.change(nil, drawings.series('scatter3', ...)) end

---Draws a matrix as an image, with its first row on top.
---@param z torch.Tensor
---@param palette? string 'gray' (the default), 'color', or one in gnuplot's language
function gnuplot.imagesc(z, palette) figures.change(nil, drawings.image(z, palette or 'gray')) end

---Draws bars from `[x,] y`.
---@param x torch.Tensor
---@param y? torch.Tensor
function gnuplot.bar(x, y) gnuplot.plot(y and { x, y, '|' } or { x, '|' }) end

---Draws a histogram of the elements of x.
---@param x torch.Tensor
---@param bins? integer default 100
---@param min? number by default, the smallest element
---@param max? number by default, the largest
---@return torch.Tensor counts
function gnuplot.hist(x, bins, min, max)
   x, bins = drawings.values(x, 'hist'), arguments.integer(bins or 100, 'hist')
   min, max = arguments.number(min or x:min(), 'hist'), arguments.number(max or x:max(), 'hist')
   if min == max then
      min, max = min - 1, max + 1
   end
   local counts = torch.histc(x, bins, min, max)
   gnuplot.bar(x.new():range(1, bins):add(-0.5):mul((max - min) / bins):add(min), counts)
   return counts
end

local function label(name, value)
   figures.change(('set %s %s'):format(name, program.text(text(value, name))))
end

---Sets the figure's title.
---@param title string
function gnuplot.title(title) label('title', title) end

---Names the x axis.
---@param name string
function gnuplot.xlabel(name) label('xlabel', name) end

---Names the y axis.
---@param name string
function gnuplot.ylabel(name) label('ylabel', name) end

---Names the z axis.
---@param name string
function gnuplot.zlabel(name) label('zlabel', name) end

local function switch(setting, on)
   figures.change((on and on ~= 'off' and 'set ' or 'unset ') .. setting)
end

---Shows or hides the grid.
---@param on boolean|'on'|'off'
function gnuplot.grid(on) switch('grid', on) end

---Sets whether the y axis is logarithmic.
---@param on boolean|'on'|'off'
function gnuplot.logscale(on) switch('logscale y', on) end

local ACROSS = { left = 'left', right = 'right', center = 'center' }
local DOWN = { top = 'top', bottom = 'bottom', middle = 'center' }

---Places the legend.
---@param across 'left'|'right'|'center'
---@param down 'top'|'bottom'|'middle'
function gnuplot.movelegend(across, down)
   figures.change(
      ('set key %s %s'):format(
         choose(ACROSS, across, 'movelegend'),
         choose(DOWN, down, 'movelegend')
      )
   )
end

local AXES = {
   auto = 'set autoscale',
   image = 'set size ratio -1',
   equal = 'set size ratio -1',
   fill = 'set size noratio',
}

---Sets the axes' proportions, or their limits as { xmin, xmax, ymin, ymax }, where '' keeps one.
---@param axis 'auto'|'image'|'equal'|'fill'|(number|string)[]
function gnuplot.axis(axis)
   if type(axis) ~= 'table' then return figures.change(choose(AXES, axis, 'axis')) end
   local limits = {}
   for i = 1, 4 do
      limits[i] = (axis[i] == '' or axis[i] == '*') and axis[i] or arguments.number(axis[i], 'axis')
   end
   figures.change(('set xrange [%s:%s]; set yrange [%s:%s]'):format(unpack(limits)))
end

---Adds a command in gnuplot's own language to the figure. A `plot` or `splot` replaces its drawing.
---@param command string
function gnuplot.raw(command)
   command = text(command, 'raw')
   if command:find('^%s*replot%s*$') or command:find('^%s*refresh%s*$') then
      return figures.change()
   end
   if ('\n' .. command):find('[\n;]%s*s?plot%f[%W]') then return figures.change(nil, command) end
   figures.change(command)
end

return gnuplot
