---Figures. Each is a list of settings and a drawing, and is drawn anew after every change, so that
---its file is always whole and an error shows at the call that caused it.
local notebook = require 'torch.internal.notebook'
local output = require 'torch.io.output'
local program = require 'gnuplot.internal.program'

---@class gnuplot.internal.Figure
---@field settings string[]
---@field drawing? string
---@field path? string
---@field terminal? string
---@field window? file*

local figures = { all = {}, current = nil, terminal = nil }

figures.TERMINALS = {
   png = 'pngcairo size 800,600',
   svg = 'svg size 800,600 background "white"',
   eps = 'postscript eps color',
   pdf = 'pdfcairo',
}

local function script(terminal, settings, drawing)
   local start =
      'set encoding utf8\nset terminal %s\nset termoption noenhanced\nset key noautotitle\n'
   return start:format(terminal) .. table.concat(settings, '\n') .. '\n' .. drawing .. '\n'
end

---Draws into a file, which is replaced only by a whole figure.
---@param path string
---@param terminal string
---@param settings string[]
---@param drawing string
function figures.save(path, terminal, settings, drawing)
   local bytes = program.run(script(terminal, settings, drawing))
   if bytes == '' then return end -- A raw `set output` took them.
   output.replace(path, bytes, 'gnuplot')
end

local WINDOWS = require 'torch.internal.setOf' 'qt wxt x11 aqua windows'

---Whether a figure that would have a window has a notebook's cell instead.
local function goesToCell(figure)
   local terminal = figures.terminal and string.match(figures.terminal, '%w*')
   return notebook.show and not figure.path and (not terminal or WINDOWS[terminal])
end

local function draw(figure, settings, drawing)
   if goesToCell(figure) then
      local png = program.run(script(figures.TERMINALS.png, settings, drawing))
      if png ~= '' then notebook.show(figure, { extension = 'png', bytes = png }) end
      return
   end
   local window = not figure.path and (figures.terminal or program.windowTerminal())
   if window then
      program.run(script('unknown', settings, drawing)) -- A window would not report errors.
      figure.window = figure.window or program.open()
      figure.window:write('reset\n', script(window, settings, drawing))
      figure.window:flush()
   elseif figure.path then
      figures.save(figure.path, figure.terminal, settings, drawing)
   else
      local stem = os.tmpname()
      os.remove(stem)
      figures.save(stem .. '.png', figures.TERMINALS.png, settings, drawing)
      figure.path, figure.terminal = stem .. '.png', figures.TERMINALS.png
      io.write('gnuplot: no window can be opened, so the figure is in ', figure.path, '\n')
   end
end

---Makes a figure the current one, and creates it if need be.
---@param id? integer by default, the next
---@return gnuplot.internal.Figure
function figures.select(id)
   figures.current = id or table.maxn(figures.all) + 1
   figures.all[figures.current] = figures.all[figures.current] or { settings = {} }
   return figures.all[figures.current]
end

---Adds a setting to the current figure, or replaces its drawing. If that fails, nothing changes.
---@param setting? string
---@param drawing? string
function figures.change(setting, drawing)
   local figure, settings = figures.select(figures.current), {}
   for _, earlier in ipairs(figure.settings) do
      if earlier ~= setting then table.insert(settings, earlier) end
   end
   table.insert(settings, setting)
   drawing = drawing or figure.drawing
   if drawing then
      draw(figure, settings, drawing)
   else
      program.run(script('unknown', settings, ''))
   end
   figure.settings, figure.drawing = settings, drawing
end

---@param id? integer
function figures.close(id)
   local figure = figures.all[id]
   if not id or not figure then return end
   if figure.window then figure.window:close() end
   figures.all[id] = nil
   if figures.current == id then figures.current = nil end
end

return figures
