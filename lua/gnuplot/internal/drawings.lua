---Turns the arguments of `plot` and its like into gnuplot's commands, with their data.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local program = require 'gnuplot.internal.program'
local torch = require 'torch'

local drawings = {}

local STYLES = {
   ['.'] = 'with dots',
   ['+'] = 'with points',
   ['-'] = 'with lines',
   ['+-'] = 'with linespoints',
   ['~'] = 'smooth csplines',
   ['|'] = 'with boxes fill solid 0.5',
   v = 'with vectors',
}
local CLAUSES =
   { with = true, w = true, using = true, u = true, smooth = true, axes = true, every = true }

---@param x any
---@param name string
---@return torch.Tensor
function drawings.values(x, name)
   if arguments.tensor(x, name):nElement() == 0 then TH.raise('%s: the tensor is empty', name) end
   return x:detach():double():contiguous()
end

local function size(x) return table.concat(x:size():totable(), 'x') end

---A matrix as lines of text, with a blank one after every `run` of them.
local function spell(matrix, run)
   local lines = {}
   for i, row in ipairs(matrix:totable()) do
      for j, value in ipairs(row) do
         row[j] = math.abs(value) < math.huge and ('%.17g'):format(value) or 'NaN'
      end
      lines[i] = table.concat(row, ' ') .. (run and i % run == 0 and '\n' or '')
   end
   return table.concat(lines, '\n')
end

---Reads `[legend,] tensors... [, style]`.
local function readSeries(name, list)
   local series = {}
   for i = 1, table.maxn(list) do
      if type(list[i]) ~= 'string' then
         table.insert(series, drawings.values(list[i], name))
      else
         series[i == 1 and 'legend' or 'style'] = list[i]
      end
   end
   if #series == 0 then TH.raise('%s: expected a tensor to draw', name) end
   return series
end

local layouts = {}

function layouts.plot(series, name)
   local columns = {}
   for i, x in ipairs(series) do
      if x:dim() > 2 then TH.raise('%s: expected a vector or a matrix, got %s', name, size(x)) end
      columns[i] = x:dim() == 2 and x or x:view(-1, 1)
      if columns[i]:size(1) ~= columns[1]:size(1) then
         TH.raise('%s: the lengths of %s and %s differ', name, size(series[1]), size(x))
      end
   end
   local data = torch.cat(columns, 2)
   if data:size(2) == 1 then
      data = torch.cat(data.new():range(1, data:size(1)):view(-1, 1), data, 2)
   end
   return spell(data), series.style == 'v' and 'using 1:3:2:4 with vectors'
end

local function points(series, name, run)
   if #series ~= 3 then TH.raise('%s: expected x, y and z, got %d tensors', name, #series) end
   local columns = {}
   for i, x in ipairs(series) do
      if not x:isSameSizeAs(series[3]) then
         TH.raise('%s: the sizes %s and %s differ', name, size(x), size(series[3]))
      end
      columns[i] = x:view(-1, 1)
   end
   return spell(torch.cat(columns, 2), run)
end

function layouts.scatter3(series, name)
   return points(series, name), not series.style and 'with points'
end

local function matrix(z, name)
   if z:dim() ~= 2 then TH.raise('%s: expected a matrix, got %s', name, size(z)) end
   return z
end

function layouts.splot(series, name)
   local z = matrix(series[#series], name)
   if #series == 1 then
      local x, y = z.new():range(1, z:size(1)), z.new():range(1, z:size(2))
      series[1], series[2], series[3] =
         x:view(-1, 1):expandAs(z):contiguous(), y:view(1, -1):expandAs(z):contiguous(), z
   end
   return points(series, name, z:size(2)), not series.style and 'with lines'
end

---The drawing of one series given as arguments, of several given as tables, or of a list of those.
---@param name 'plot'|'splot'|'scatter3'
---@param ... any
---@return string
function drawings.series(name, ...)
   local lists, blocks, clauses = { ... }, {}, {}
   if type(lists[1]) ~= 'table' then lists = { lists } end
   if type(lists[1][1]) == 'table' then lists = lists[1] end
   for i, list in ipairs(lists) do
      local series = readSeries(name, type(list) == 'table' and list or { list })
      local data, style = layouts[name](series, name)
      style = style or STYLES[series.style or '+-'] or series.style
      if not CLAUSES[style:match('%a+')] then style = 'with ' .. style end
      local legend = series.legend and ' title ' .. program.text(series.legend) or ''
      blocks[i], clauses[i] =
         ('$d%d << END\n%s\nEND\n'):format(i, data), ('$d%d %s%s'):format(i, style, legend)
   end
   local verb = name == 'plot' and 'plot ' or 'set hidden3d\nsplot '
   return table.concat(blocks) .. verb .. table.concat(clauses, ', ')
end

local PALETTES = { gray = 'gray', color = 'rgbformulae 22,13,-31' }

---@param z any
---@param palette any
---@return string
function drawings.image(z, palette)
   z = matrix(drawings.values(z, 'imagesc'), 'imagesc')
   if type(palette) ~= 'string' then
      TH.raise('imagesc: expected the name of a palette, got %s', arguments.describe(palette))
   end
   local height, width = z:size(1), z:size(2)
   -- gnuplot draws no image that is one pixel thick; the ranges hide the copy.
   z = z:repeatTensor(height == 1 and 2 or 1, width == 1 and 2 or 1)
   return ('$d << END\n%s\nEND\nset palette %s\n'):format(spell(z), PALETTES[palette] or palette)
      .. ('plot [0.5:%d.5] [%d.5:0.5] $d matrix using ($1+1):($2+1):3 with image'):format(
         width,
         height
      )
end

return drawings
