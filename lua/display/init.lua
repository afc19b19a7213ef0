---The `display` package: windows of images, plots, text and sound, kept as files in a folder.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local desktop = require 'display.internal.desktop'
local drawPlot = require 'display.internal.plot'
local pictures = require 'display.internal.pictures'
local sounds = require 'display.internal.sounds'
local tablex = require 'pl.tablex'

---@class display
local display = {}

---Where Torch7's package sent its windows. Nothing is sent there.
display.url = 'http://localhost:8000/events'

---@class display.Options
---@field win? string|number the window to replace; by default a new one
---@field title? string

local function checkOptions(options, name)
   if options == nil or type(options) == 'table' then return options or {} end
   TH.raise('%s: expected a table of options, got %s', name, arguments.describe(options))
end

---Sets `folder`, in which this run makes its own. A `hostname` and a `port` only change `url`.
---@param config { folder?: string, hostname?: string, port?: integer }
function display.configure(config)
   config = checkOptions(config, 'display.configure')
   display.url = ('http://%s:%s/events'):format(config.hostname or '127.0.0.1', config.port or 8000)
   if config.folder then desktop.moveTo(Stream.checkName(config.folder, 'display.configure')) end
end

---The folder that holds the windows, once there is one.
---@return string?
function display.folder() return desktop.folder end

---@class display.ImageOptions: display.Options
---@field min? number the value that is black; the least by default
---@field max? number the value that is white; the greatest by default
---@field normalize? boolean give each image a range of its own
---@field nperrow? integer images in a row
---@field labels? string[] one for each image
---@field width? number in pixels, on the page

---Shows an image, or a grid of those in a batch or a list.
---@param input torch.Tensor|torch.Tensor[]
---@param options? display.ImageOptions
---@return string|number win
function display.image(input, options)
   options = checkOptions(options, 'display.image')
   local png, labels = pictures.render(input, options)
   local width = tonumber(options.width)
   return desktop.show(options, { extension = 'png', bytes = png, labels = labels, width = width })
end

---@function display.images(input, options) The same as `display.image`.
display.images = display.image

---@class display.PlotOptions: display.Options
---@field labels? string[] the name of each column
---@field xlabel? string
---@field ylabel? string
---@field logscale? boolean for the y axis
---@field valueRange? number[] the ends of the y axis
---@field dateWindow? number[] the ends of the x axis
---@field colors? string[]
---@field drawPoints? boolean

---Plots each column against the first. A window keeps the options of its earlier plots.
---@param data torch.Tensor|number[][] a row for each point
---@param options? display.PlotOptions
---@return string|number win
function display.plot(data, options)
   options = checkOptions(options, 'display.plot')
   local style = tablex.union(desktop.styleOf(options.win) or {}, options)
   return desktop.show(options, { extension = 'svg', bytes = drawPlot(data, style), style = style })
end

---Shows text as it is.
---@param text any
---@param options? display.Options
---@return string|number win
function display.text(text, options)
   options = checkOptions(options, 'display.text')
   return desktop.show(options, { extension = 'txt', bytes = tostring(text) })
end

---@class display.AudioOptions: display.Options
---@field rate? integer samples in a second; 44100 by default

---Offers a sound to be played.
---@param sound torch.Tensor|string samples x channels, or an MP3, WAV, Ogg or AAC file
---@param options? display.AudioOptions
---@return string|number win
function display.audio(sound, options)
   options = checkOptions(options, 'display.audio')
   local bytes, extension = sounds.render(sound, options.rate)
   return desktop.show(options, { extension = extension, bytes = bytes })
end

return display
