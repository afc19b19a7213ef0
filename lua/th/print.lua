---The `print` of scripts under `th`, which shows what tables hold.
local sys = require 'sys'
local system = require 'paths.internal.system'
local torch = require 'torch'

-- Programs use these globals for variables of their own.
local next, type = next, type

local printer = {}

---How many levels of nested tables are shown.
printer.depth = 4

---Tensors, storages and tables with more elements than this are abridged. Scripts print them all.
printer.limit = math.huge

local ABRIDGED_KEYS = 20

local COLORS = {
   ['nil'] = 'Black',
   boolean = 'blue',
   number = 'cyan',
   string = 'green',
   ['function'] = 'magenta',
   userdata = 'red',
   cdata = 'red',
}

local colored = system.showsColor(io.stdout)
local plainPrint = print

---Lua's own `print`.
printer.plain = plainPrint

---Colours text, if the standard output shows colour.
---@param text string
---@param color? string a key of `sys.COLORS`
---@return string
function printer.colorize(text, color)
   return colored and color and sys.COLORS[color] .. text .. sys.COLORS.none or text
end

---@param text string
---@param value any decides the colour
---@return string
local function paint(text, value) return printer.colorize(text, COLORS[type(value)]) end

---A value in a table, on one line.
---@param value any
---@return string
local function summarize(value)
   if type(value) == 'string' then return '"' .. value .. '"' end
   if type(value) == 'table' then return next(value) == nil and '{}' or '{...}' end
   if not torch.isTensor(value) and not torch.isStorage(value) then return tostring(value) end
   local name = torch.type(value):gsub('^torch%.', '')
   if torch.isStorage(value) then return ('%s - size: %d'):format(name, value:size()) end
   if value:nElement() == 0 then return name .. ' - empty' end
   if value:dim() == 0 then return name .. ' - scalar' end
   return ('%s - size: %s'):format(name, table.concat(value:size():totable(), 'x'))
end

printer.summarize = summarize

---Numbers come first and in order, then other keys by their text.
---@param a any
---@param b any
---@return boolean
local function precedes(a, b)
   if type(a) == 'number' then return type(b) ~= 'number' or a < b end
   return type(b) ~= 'number' and tostring(a) < tostring(b)
end

---@param values table
---@param depth integer how many tables enclose it
---@param lines string[] to add to
---@return string[] lines
local function layOut(values, depth, lines)
   local margin, keys = ('    '):rep(depth), {}
   for key in pairs(values) do
      keys[#keys + 1] = key
   end
   table.sort(keys, precedes)
   lines[#lines + 1] = margin .. '{'
   local shown = #keys > printer.limit and ABRIDGED_KEYS or #keys
   for i = 1, shown do
      local key = keys[i]
      local value, label = values[key], margin .. '  ' .. tostring(key) .. ' : '
      if type(value) == 'table' and next(value) ~= nil and depth + 1 < printer.depth then
         lines[#lines + 1] = label
         layOut(value, depth + 1, lines)
      else
         lines[#lines + 1] = label .. paint(summarize(value), value)
      end
   end
   if shown < #keys then lines[#lines + 1] = ('%s  ... %d more'):format(margin, #keys - shown) end
   lines[#lines + 1] = margin .. '}'
   return lines
end

---@param value any
---@return string text
---@return boolean isBlock whether the next value starts a line of its own
local function render(value)
   local kind = type(value)
   if kind == 'string' then return value, false end
   if kind ~= 'table' and kind ~= 'userdata' then return paint(tostring(value), value), false end
   local count = torch.isTensor(value) and value:nElement()
      or torch.isStorage(value) and value:size()
   if count and count > printer.limit then return require('th.abridge')(value), true end
   if kind == 'userdata' or rawget(debug.getmetatable(value) or {}, '__tostring') then
      return tostring(value), true
   end
   return next(value) == nil and '{}' or table.concat(layOut(value, 0, {}), '\n'), true
end

---Values as text, with tabs between simple ones.
---@param ... any
---@return string
function printer.format(...)
   local values, count, parts = { ... }, select('#', ...), {}
   for i = 1, count do
      local text, isBlock = render(values[i])
      parts[i] = i == count and text or text .. (isBlock and '\n' or '\t')
   end
   return table.concat(parts)
end

---Writes values to standard output, as `printer.format` has them.
---@param ... any
function printer.print(...) plainPrint(printer.format(...)) end

return printer
