local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local output = require 'torch.io.output'

local describe = arguments.describe

---Writes series of values to a file, as columns that tabs separate, and plots them.
---@class optim.Logger
---@field name string
---@field file file*
---@field epsfile? string where `plot` also saves its figure
---@field names table<string|integer, string> the title of each series
---@field symbols table<string|integer, any[]> the values of each
---@field styles table<string|integer, string[]>
---@field showPlot boolean
---@field plotRawCmd? string a gnuplot command for `plot` to add
local Logger = torch.class('optim.Logger')

---@param path? string is made anew, with any missing folders, and an earlier log is kept as PATH.1,
---PATH.2 and so on. The standard output by default
---@param timestamp? boolean whether to add the date and the time to the file's name
function Logger:__init(path, timestamp)
   self.name, self.file = 'stdout', io.stdout
   if path then
      if type(path) ~= 'string' then TH.raise('Logger: expected a path, got %s', describe(path)) end
      local paths = require 'paths'
      paths.mkdir(paths.dirname(path))
      self.file = output.openLog(path .. (timestamp and os.date('-%Y_%m_%d_%X') or ''), 'Logger')
      self.name, self.epsfile = path, path .. '.eps'
   end
   self.empty, self.showPlot, self.logscale, self.defaultStyle = true, true, false, '+'
   self.columns, self.names, self.idx, self.symbols, self.styles = {}, {}, {}, {}, {}
end

local ESCAPES = { ['\t'] = '\\t', ['\n'] = '\\n', ['\r'] = '\\r' }

---A number has five digits, but a whole one as many as it needs. Text stays in its column.
---@param value number|string
---@return string
local function cellOf(value)
   if type(value) == 'string' then return (value:gsub('[\t\n\r]', ESCAPES)) end
   local short = ('%11.4e'):format(value)
   return value % 1 == 0 and tonumber(short) ~= value and ('%11.17g'):format(value) or short
end

local function writeLine(self, cells)
   output.append(self.file, table.concat(cells, '\t') .. '\t\n', self.name)
end

local function checkTable(value, name)
   if type(value) ~= 'table' then
      TH.raise('%s: expected a table, got %s', name, describe(value))
   end
end

---Starts a series for each key of `titles`, and writes the heading.
local function start(self, titles)
   local columns, heading = {}, {}
   for key in pairs(titles) do
      table.insert(columns, key)
   end
   table.sort(columns, function(a, b)
      if type(a) == 'number' and type(b) == 'number' then return a < b end
      return type(a) .. tostring(a) < type(b) .. tostring(b)
   end)
   for i, key in ipairs(columns) do
      heading[i] = cellOf(tostring(titles[key]))
   end
   writeLine(self, heading)
   for _, key in ipairs(columns) do
      self.idx[titles[key]], self.symbols[key] = key, {}
      self.styles[key] = self.styles[key] or { self.defaultStyle }
   end
   self.columns, self.names, self.nsymbols, self.empty = columns, titles, #columns, false
end

---The key of the series that has this key or this title.
local function keyOf(self, name, caller)
   local key = self.symbols[name] and name or self.idx[name]
   if key == nil then TH.raise('%s: the log has no series %s', caller, describe(name)) end
   return key
end

---Names the columns, whose values `add` then takes as a list.
---@param names string[]
---@return optim.Logger self
function Logger:setNames(names)
   checkTable(names, 'setNames')
   start(self, names)
   return self
end

---Adds a line. Without `setNames`, the first line's keys name the columns, in alphabetical order.
---@param values table<string|integer, number|string|torch.Tensor> a tensor must have one element
function Logger:add(values)
   checkTable(values, 'add')
   local line, titles, cells = {}, {}, {}
   for name, value in pairs(values) do
      local plain = torch.isTensor(value) and (value --[[@as torch.Tensor]]):item() or value
      if type(plain) ~= 'number' and type(plain) ~= 'string' then
         TH.raise('add: %s must be a number or a string, not %s', describe(name), describe(plain))
      end
      line[self.empty and name or keyOf(self, name, 'add')], titles[name] = plain, name
   end
   if self.empty then start(self, titles) end
   for i, key in ipairs(self.columns) do
      cells[i] = cellOf(line[key] or '')
   end
   writeLine(self, cells)
   for key, value in pairs(line) do
      table.insert(self.symbols[key], value)
   end
end

---Sets how series are plotted.
---@param styles table<string|integer, string|string[]> gnuplot's, such as '-', '+' or '+-'
---@return optim.Logger self
function Logger:style(styles)
   checkTable(styles, 'style')
   for name, style in pairs(styles) do
      if type(style) ~= 'string' and type(style) ~= 'table' then
         TH.raise('style: expected a string or a list of them, got %s', describe(style))
      end
      self.styles[self.idx[name] or name] = type(style) == 'table' and style or { style }
   end
   return self
end

---Sets whether plots have a logarithmic y axis.
---@param on boolean
function Logger:setlogscale(on) self.logscale = on end

---Sets whether `plot` opens a window, besides saving the figure.
---@param on boolean
function Logger:display(on) self.showPlot = on end

local hasWarned = false

---A missing gnuplot is no reason to end a training run.
local function canDraw()
   if require('gnuplot.internal.program').find() then return true end
   if not hasWarned then io.stderr:write('Logger: plots need the gnuplot program\n') end
   hasWarned = true
   return false
end

local function draw(self, gnuplot, curves)
   if self.logscale then gnuplot.logscale('on') end
   gnuplot.plot(curves)
   if self.plotRawCmd then gnuplot.raw(self.plotRawCmd) end
   gnuplot.grid('on')
   gnuplot.title(('<Logger::%s>'):format(self.name))
end

---Plots the series of numbers that have two values or more, if gnuplot is installed.
---@param ... string which; all by default
function Logger:plot(...)
   local gnuplot = require 'gnuplot'
   local curves = {}
   for _, name in ipairs(... and { ... } or self.columns) do
      local key = keyOf(self, name, 'plot')
      local values = self.symbols[key]
      for _, style in ipairs(#values > 1 and tonumber(values[1]) and self.styles[key] or {}) do
         table.insert(curves, { tostring(self.names[key]), torch.Tensor(values), style })
      end
   end
   if #curves == 0 or not canDraw() then return end
   if self.showPlot then
      self.figure = gnuplot.figure(self.figure)
      draw(self, gnuplot, curves)
   end
   if self.epsfile then
      local figure = gnuplot.epsfigure(self.epsfile)
      draw(self, gnuplot, curves)
      gnuplot.plotflush()
      gnuplot.close(figure)
   end
end
