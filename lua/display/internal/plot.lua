---Curves as an SVG file.
local Axis = require 'display.internal.axis'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local escape = require 'display.internal.escape'

local NAME = 'display.plot'

-- The frame, in pixels. The legend is below it, in rows.
local LEFT, TOP, WIDTH, HEIGHT = 84, 36, 540, 280
local LEGEND_TOP, LEGEND_COLUMNS, LINE = TOP + HEIGHT + 60, 3, 18

-- Okabe and Ito's, which the colour-blind can tell apart.
local COLORS = { '#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#000000' }

---A cell with error bars is { value, deviation } or { low, value, high }.
local function valueOf(cell, row)
   if type(cell) == 'table' then cell = cell[#cell == 3 and 2 or 1] end
   if torch.isTensor(cell) and cell:nElement() == 1 then return cell:detach():double():sum() end
   if cell and not tonumber(cell) then
      TH.raise('%s: row %d has %s, which is no number', NAME, row, arguments.describe(cell))
   end
   return tonumber(cell)
end

local function listOf(value, dim)
   if torch.isTensor(value) and (value:dim() == dim or value:nElement() == 0) then
      return value:detach():double():totable()
   end
   if type(value) == 'table' then return value end
   TH.raise('%s: expected a matrix or a list of rows, got %s', NAME, arguments.describe(value))
end

---@return table<integer, number>[] columns with holes where a row has no value
---@return integer rows
local function columnsOf(data)
   local rows, columns = listOf(data, 2), { {} }
   for i, given in ipairs(rows) do
      local row = listOf(given, 1)
      for j = 1, table.maxn(row) do
         columns[j] = columns[j] or {}
         columns[j][i] = valueOf(row[j], i)
      end
   end
   return columns, #rows
end

local function add(svg, form, ...) table.insert(svg, form:format(...)) end

local function addText(svg, x, y, anchor, text, more)
   if not text then return end
   local form = '<text x="%.1f" y="%.1f" text-anchor="%s"%s>%s</text>'
   add(svg, form, x, y, anchor, more or '', escape(text))
end

local function addAxes(svg, across, up)
   for _, tick in ipairs(across:ticks()) do
      local x = LEFT + WIDTH * across:place(tick)
      add(svg, '<path d="M%.1f %dv%d" stroke="#ddd"/>', x, TOP, HEIGHT)
      addText(svg, x, TOP + HEIGHT + 16, 'middle', ('%.12g'):format(tick))
   end
   for _, tick in ipairs(up:ticks()) do
      local y = TOP + HEIGHT * (1 - up:place(tick))
      add(svg, '<path d="M%d %.1fh%d" stroke="#ddd"/>', LEFT, y, WIDTH)
      addText(svg, LEFT - 6, y + 4, 'end', ('%.12g'):format(tick))
   end
   local frame = '<rect x="%d" y="%d" width="%d" height="%d" fill="none" stroke="#888"/>'
   add(svg, frame, LEFT, TOP, WIDTH, HEIGHT)
end

---The line through the points, with gaps where values are missing, and the dots. A point with no
---neighbour always gets a dot, or it would not show.
local function trace(place, count, dotsAll)
   local line, dots, run, point = {}, {}, 0, nil
   for i = 1, count + 1 do
      local x, y = place(i)
      if point and (dotsAll or run == 1 and not (x and y)) then add(dots, 'M%sh.01', point) end
      point = x and y and ('%.1f %.1f'):format(WIDTH * x, HEIGHT * (1 - y))
      run = point and run + 1 or 0
      if point then table.insert(line, (run == 1 and 'M' or 'L') .. point) end
   end
   return table.concat(line), table.concat(dots)
end

---A colour that is anything more, such as the address of a pattern, is passed over.
local function colorOf(style, series)
   local color = tostring(type(style.colors) == 'table' and style.colors[series] or '')
   local isPlain = color:find('^#?%w+$') or color:find('^rgba?%([%d%s,.%%]+%)$')
   return isPlain and color or COLORS[(series - 1) % #COLORS + 1]
end

local function addSeries(svg, series, color, name, line, dots)
   local form = '<svg x="%d" y="%d" width="%d" height="%d" fill="none" stroke="%s">'
   add(svg, form, LEFT, TOP, WIDTH, HEIGHT, color)
   add(svg, '<path d="%s" stroke-width="1.5" stroke-linejoin="round"/>', line)
   add(svg, '<path d="%s" stroke-width="5" stroke-linecap="round"/></svg>', dots)
   local x = LEFT + (series - 1) % LEGEND_COLUMNS * WIDTH / LEGEND_COLUMNS
   local y = LEGEND_TOP + math.floor((series - 1) / LEGEND_COLUMNS) * LINE
   add(svg, '<path d="M%d %dh18" stroke="%s" stroke-width="3"/>', x, y - 4, color)
   addText(svg, x + 24, y, 'start', name)
end

---@param data torch.Tensor|number[][]
---@param style display.PlotOptions
---@return string
return function(data, style)
   local columns, count = columnsOf(data)
   local xs, labels = table.remove(columns, 1), style.labels or {}
   if type(labels) ~= 'table' then TH.raise('%s: labels must be a list', NAME) end
   local across = Axis.new({ xs }, style.dateWindow)
   local up = Axis.new(columns, style.valueRange, style.logscale)

   local svg, height = {}, LEGEND_TOP + math.ceil(#columns / LEGEND_COLUMNS) * LINE
   local root = '<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" %s>'
   add(svg, root, LEFT + WIDTH + 24, height, 'font-family="sans-serif" font-size="12"')
   add(svg, '<rect width="100%%" height="100%%" fill="white"/>')
   addAxes(svg, across, up)
   addText(svg, LEFT + WIDTH / 2, TOP - 12, 'middle', style.title, ' font-size="15"')
   addText(svg, LEFT + WIDTH / 2, TOP + HEIGHT + 36, 'middle', style.xlabel or labels[1])
   addText(svg, -TOP - HEIGHT / 2, 16, 'middle', style.ylabel, ' transform="rotate(-90)"')
   for series, ys in ipairs(columns) do
      local function place(i) return across:place(xs[i]), up:place(ys[i]) end
      local name = labels[series + 1] or ('Y' .. series)
      addSeries(svg, series, colorOf(style, series), name, trace(place, count, style.drawPoints))
   end
   return table.concat(svg, '\n') .. '\n</svg>\n'
end
