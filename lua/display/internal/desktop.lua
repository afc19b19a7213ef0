---The windows, and the folder that holds a file for each. The folder is new and this run's alone,
---so nothing in it can be another's.
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local ffi = require 'ffi'
local notebook = require 'torch.internal.notebook'
local output = require 'torch.io.output'
local page = require 'display.internal.page'
local paths = require 'paths'
local system = require 'paths.internal.system'

ffi.cdef 'char *display_mkdtemp(char *name) asm("mkdtemp");'

-- A program that never names its windows would otherwise fill the disk.
local MOST_WINDOWS = 500

---@class display.internal.Content
---@field extension string
---@field bytes string
---@field labels? { left: number, top: number, text: any }[] placed by fractions of the image
---@field width? number
---@field style? table the options of a plot

---@class display.internal.Window
---@field id string
---@field stem string its file's name without the extension
---@field updated integer counts calls
---@field title? any
---@field file? string
---@field figure? string its part of the page
---@field style? table

local desktop = {}

---@type string?
desktop.folder = nil

---@type display.internal.Window[], table<string, display.internal.Window>
local windows, byId = {}, {}
local calls, hasWarned, parent = 0, false, nil

local function makeFolder()
   local home = parent or system.variable('MOONFLOW_DISPLAY', 'TMPDIR') or '/tmp'
   local ok, problem = paths.mkdir(home)
   if not ok then error(problem, 0) end
   local template = paths.concat(home, os.date('display-%Y%m%d-%H%M%S-XXXXXX') --[[@as string]])
   local name = ffi.new('char[?]', #template + 1, template)
   if ffi.C.display_mkdtemp(name) == nil then
      error(home .. ': ' .. system.describeError(ffi.errno()), 0)
   end
   for _, window in ipairs(windows) do
      window.file, window.figure = nil, ''
   end
   desktop.folder = ffi.string(name)
   io.stderr:write(('display: see %s/index.html\n'):format(desktop.folder))
end

local function closeStalest()
   local stalest = 1
   for i, window in ipairs(windows) do
      if window.updated < windows[stalest].updated then stalest = i end
   end
   local window = table.remove(windows, stalest)
   byId[window.id] = nil
   if window.file and desktop.folder then os.remove(desktop.folder .. '/' .. window.file) end
end

---The number in front keeps apart the names that differ only in what a file's name cannot have.
local function open(id)
   if #windows == MOST_WINDOWS then closeStalest() end
   local stem = ('%d-%s'):format(calls, (id:sub(1, 40):gsub('[^A-Za-z0-9_-]', '_')))
   byId[id] = { id = id, stem = stem, updated = calls, figure = '' }
   table.insert(windows, byId[id])
   return byId[id]
end

---@param window display.internal.Window
---@param content display.internal.Content
local function write(window, content)
   if not (desktop.folder and paths.dirp(desktop.folder)) then makeFolder() end
   local folder, earlier = desktop.folder .. '/', window.file
   local file = window.stem .. '.' .. content.extension
   output.replace(folder .. file, content.bytes, 'display')
   if earlier and earlier ~= file then os.remove(folder .. earlier) end
   window.file = file
   window.figure = page.figure(window, content)
   output.replace(folder .. 'index.html', page.whole(windows), 'display')
end

local function newId()
   local id = 'pane_' .. calls
   while byId[id] do
      id = id .. '_'
   end
   return id
end

---Puts content in a window. A folder that cannot be written must not end a training run. A
---notebook needs no folder, and has one only if the user has said where.
---@param options display.Options
---@param content display.internal.Content
---@return string|number win
function desktop.show(options, content)
   calls = calls + 1
   local win = options.win or newId()
   if type(win) ~= 'string' and type(win) ~= 'number' then
      TH.raise('display: win must be a string or a number, not %s', arguments.describe(win))
   end
   local window = byId[tostring(win)] or open(tostring(win))
   window.updated, window.title, window.style = calls, options.title or window.title, content.style
   if notebook.show then
      notebook.show(window.id, content, window.title)
      if not (parent or system.variable('MOONFLOW_DISPLAY')) then return win end
   end
   local ok, problem = pcall(write, window, content)
   if not ok and TH.isInterruption(problem) then error(problem, 0) end
   if not (ok or hasWarned) then
      io.stderr:write(('display: nothing is shown: %s\n'):format(problem))
   end
   hasWarned = not ok
   return win
end

---The options of the plot in a window, if it has one.
---@param win any
---@return table?
function desktop.styleOf(win) return win and byId[tostring(win)] and byId[tostring(win)].style end

---Has the next window begin a folder in this one.
---@param folder string
function desktop.moveTo(folder)
   folder = paths.concat(folder)
   if folder ~= parent then
      parent, desktop.folder = folder, nil
   end
end

return desktop
