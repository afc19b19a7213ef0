---Logs for TensorBoard, which `require 'torch'` stands in for until one is made.
local Stream = require 'torch.io.stream'
local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local events = require 'torch.tensorboard.internal.events'
local histogram = require 'torch.tensorboard.internal.histogram'
local options = require 'torch.internal.options'
local paths = require 'paths'
local picture = require 'torch.tensorboard.internal.picture'
local torch = require 'torch'
local tree = require 'torch.internal.tree'
local validUtf8 = require 'torch.internal.validUtf8'

local raise = TH.raise

---Writes scalars, histograms, pictures and text for TensorBoard to show. A record is in its file
---when the call returns, so a run that is killed loses none.
---```lua
---local writer = torch.tensorboard.SummaryWriter('runs/first')
---for step = 1, 3 do
---   writer:addScalar('loss', 1 / step, step)
---end
---writer:close()
---```
---@class torch.tensorboard.SummaryWriter
---@field logDir string
---@field package root string that folder, wherever the program goes
---@field package suffix string
---@field package purgeStep? integer
---@field package runs table<string, torch.tensorboard.Run> by folder
local SummaryWriter = torch.class('torch.tensorboard.SummaryWriter')

---What a writer knows of one folder, which TensorBoard shows as a run.
---@class torch.tensorboard.Run
---@field file? torch.tensorboard.EventFile
---@field isPurged? boolean
---@field steps table<string, integer> the last of each tag

-- Arguments

local function textThat(text, test)
   return { text = text, accepts = function(v) return type(v) == 'string' and test(v) end }
end

local TAG = textThat('a text in UTF-8', function(v) return v ~= '' and validUtf8(v) == v end)
local NAME_PART = textThat('a text without a slash', function(v) return not v:find('[/%z]') end)

---A kind of number, for which a tensor of one element may stand.
local function orTensor(kind)
   local function item(v) return torch.isTensor(v) and v:nElement() == 1 and v:item() or v end
   return {
      text = kind.text .. ' or a tensor of one',
      accepts = function(v) return kind.accepts(item(v)) end,
      convert = item,
   }
end

local SCALAR, STEP = orTensor(options.number), orTensor(options.whole)

---Makes what reads the end of a method's arguments: a step, a table of options, or both.
---@return fun(step: any, given: any): table
local function optionsOf(name, known)
   known.globalStep, known.walltime = STEP, options.finite
   local read = options.reader(name, known)
   return function(step, given)
      if type(step) == 'table' and given == nil then return read(step) end
      given = read(given or {})
      if step == nil then return given end
      if given.globalStep then raise('%s: the step is given twice', name) end
      given.globalStep = options.read(name, 'the step', STEP, step)
      return given
   end
end

-- Files

---@param run torch.tensorboard.Run
local function closeFile(run)
   local file = run.file
   run.file = nil
   if file then events.close(file) end
end

---@return torch.tensorboard.Run
local function runIn(self, folder)
   self.runs[folder] = self.runs[folder] or { steps = {} }
   local run = self.runs[folder]
   -- Writes to a deleted file succeed, and no one can read them.
   if run.file and not paths.filep(run.file.path) then closeFile(run) end
   if not run.file then
      run.file = events.open(folder, self.suffix, not run.isPurged and self.purgeStep or nil)
      run.isPurged = true
   end
   return run
end

---Without a step a value follows the last of its tag, which at the same step it would replace.
---@param values table[] of one event, which the first names
local function write(self, values, given, folder)
   local run, tag = runIn(self, folder or self.root), values[1].tag
   local step = given.globalStep or run.steps[tag] and run.steps[tag] + 1 or self.purgeStep or 0
   events.write(run.file, { step = step, wall_time = given.walltime, summary = { value = values } })
   run.steps[tag] = step
end

---@class torch.tensorboard.WriterOptions
---@field logDir? string the folder, if it is not given by position
---@field comment? string ends the name of the default folder
---@field purgeStep? integer hides what earlier runs in the folder wrote from this step on
---@field filenameSuffix? string ends the names of the files
---@field maxQueue? integer changes nothing, as no record waits
---@field flushSecs? number likewise

local readWriterOptions = options.reader('SummaryWriter', {
   logDir = options.text,
   comment = NAME_PART,
   purgeStep = STEP,
   filenameSuffix = { NAME_PART, '' },
   maxQueue = options.count,
   flushSecs = options.amount,
})

---@param folder? string is made if need be. By default it is in `runs`, and named for the time
---@param given? torch.tensorboard.WriterOptions
function SummaryWriter:__init(folder, given)
   if type(folder) == 'table' and given == nil then return self:__init(nil, folder) end
   local how = readWriterOptions(given)
   if (folder and 1 or 0) + (how.logDir and 1 or 0) + (how.comment and 1 or 0) > 1 then
      raise('SummaryWriter: give only one of a folder, logDir and comment')
   end
   folder = folder or how.logDir or os.date('runs/%b%d_%H-%M-%S') .. (how.comment or '')
   self.logDir = Stream.checkName(folder, 'SummaryWriter')
   self.root = folder:find('^/') and folder or paths.cwd() .. '/' .. folder
   self.suffix, self.purgeStep, self.runs = how.filenameSuffix, how.purgeStep, {}
   runIn(self, self.root)
end

---The folder that it writes in.
---@return string
function SummaryWriter:getLogdir() return self.logDir end

---Does nothing, as no record waits in a buffer.
function SummaryWriter:flush() end -- luacheck: ignore self

---Closes the files. A later record starts a new one.
function SummaryWriter:close()
   for _, run in pairs(self.runs) do
      closeFile(run)
   end
end

-- Records

---@class torch.tensorboard.RecordOptions
---@field globalStep? integer the step, if it is not given by position
---@field walltime? number seconds since 1970, by default the present

---@class torch.tensorboard.ScalarOptions: torch.tensorboard.RecordOptions
---@field newStyle? boolean store it as a tensor, as TensorFlow 2 does
---@field doublePrecision? boolean store it as a tensor of doubles, and not as a float

local readScalarOptions = optionsOf('addScalar', { newStyle = false, doublePrecision = false })

---Adds a point to a curve. The part of a tag before a slash groups curves.
---@param tag string
---@param value number|torch.Tensor
---@param step? integer by default the one after the tag's last
---@param given? torch.tensorboard.ScalarOptions
function SummaryWriter:addScalar(tag, value, step, given)
   local record = { tag = options.read('addScalar', 'the tag', TAG, tag) }
   local number, how = options.read('addScalar', tag, SCALAR, value), readScalarOptions(step, given)
   if how.newStyle or how.doublePrecision then
      record.metadata = { plugin_data = { plugin_name = 'scalars' } }
      record.tensor = how.doublePrecision and { dtype = 'DT_DOUBLE', double_val = { number } }
         or { dtype = 'DT_FLOAT', float_val = { number } }
   else
      record.simple_value = number
   end
   write(self, { record }, how)
end

local readScalarsOptions = optionsOf('addScalars', {})

local function percentEncoded(character) return ('%%%02X'):format(character:byte()) end

---Adds a point to each of several curves in one chart. Each is a run, in a folder `TAG_NAME`.
---@param tag string
---@param values table<string, number|torch.Tensor> by name
---@param step? integer
---@param given? torch.tensorboard.RecordOptions
function SummaryWriter:addScalars(tag, values, step, given)
   options.read('addScalars', 'the tag', TAG, tag)
   local how, numbers = readScalarsOptions(step, given), {}
   for name, value in pairs(options.read('addScalars', 'the values', options.table, values)) do
      options.read('addScalars', 'a name', TAG, name)
      local run = tag:gsub('/', '_') .. '_' .. name
      numbers[run:gsub('[%%/%c]', percentEncoded)] = options.read('addScalars', name, SCALAR, value)
   end
   for _, run in ipairs(tree.keys(numbers)) do
      write(self, { { tag = tag, simple_value = numbers[run] } }, how, self.root .. '/' .. run)
   end
end

---@class torch.tensorboard.HistogramOptions: torch.tensorboard.RecordOptions
---@field bins? 'tensorflow'|integer|number[] by default bins that widen away from 0; or a count of
---equal ones, or their edges
---@field maxBins? integer neighbours are joined until there are no more

local readHistogramOptions =
   optionsOf('addHistogram', { bins = { histogram.BINS, 'tensorflow' }, maxBins = options.period })

---Adds a histogram of a tensor's elements. NaNs and infinities fit no bin, so if there are any,
---their count goes to the curve `TAG/nonFinite`.
---@param tag string
---@param values torch.Tensor
---@param step? integer
---@param given? torch.tensorboard.HistogramOptions
function SummaryWriter:addHistogram(tag, values, step, given)
   options.read('addHistogram', 'the tag', TAG, tag)
   local how = readHistogramOptions(step, given)
   local histo, others =
      histogram.of(arguments.tensor(values, 'addHistogram'), how.bins, how.maxBins)
   local count = others > 0 and { tag = tag .. '/nonFinite', simple_value = others } or nil
   write(self, { { tag = tag, histo = histo }, count }, how)
end

---@class torch.tensorboard.ImageOptions: torch.tensorboard.RecordOptions
---@field dataformats? string the order of the dimensions, such as 'HWC' or 'HW'

local readImageOptions = optionsOf('addImage', { dataformats = { picture.FORMAT, 'CHW' } })
local readImagesOptions = optionsOf('addImages', { dataformats = { picture.FORMAT, 'NCHW' } })

local function addPicture(self, name, tag, x, how)
   options.read(name, 'the tag', TAG, tag)
   local image = picture.of(name, arguments.tensor(x, name), how.dataformats)
   write(self, { { tag = tag, image = image } }, how)
end

---Adds a picture of channels x height x width. White is 1, or 255 in a tensor of integers. Bytes
---that are all 0 or 1 are a mask, whose 1 is white.
---@param tag string
---@param x torch.Tensor
---@param step? integer
---@param given? torch.tensorboard.ImageOptions
function SummaryWriter:addImage(tag, x, step, given)
   addPicture(self, 'addImage', tag, x, readImageOptions(step, given))
end

---Adds a batch of pictures as one, with eight in a row.
---@param tag string
---@param x torch.Tensor
---@param step? integer
---@param given? torch.tensorboard.ImageOptions
function SummaryWriter:addImages(tag, x, step, given)
   addPicture(self, 'addImages', tag, x, readImagesOptions(step, given))
end

---@class torch.tensorboard.TextOptions: torch.tensorboard.RecordOptions
---@field markdown? boolean false has it shown as it is, and not rendered as Markdown

local readTextOptions = optionsOf('addText', { markdown = true })

---The Markdown that shows a text: the text itself, or if it has any markup a block of code.
local function verbatim(text)
   local lines = '\n' .. text:gsub('(%w)_%f[%w]', '%1')
   if not (lines:find('[\\`*_[<&|]') or lines:find('\n[%s>#=~+-]') or lines:find('\n%d+%. ')) then
      return text
   end
   local fence = '```'
   for ticks in text:gmatch('`+') do
      if #ticks >= #fence then fence = ticks .. '`' end
   end
   return fence .. '\n' .. text .. '\n' .. fence
end

---Adds a text, which TensorBoard renders as Markdown.
---@param tag string
---@param text string
---@param step? integer
---@param given? torch.tensorboard.TextOptions
function SummaryWriter:addText(tag, text, step, given)
   options.read('addText', 'the tag', TAG, tag)
   local how = readTextOptions(step, given)
   -- One stray byte would keep TensorBoard from showing any text of the tag.
   text = validUtf8(options.read('addText', 'the text', options.text, text))
   local tensor = { dtype = 'DT_STRING', tensor_shape = { dim = { { size = 1 } } } }
   tensor.string_val = { how.markdown and text or verbatim(text) }
   local metadata = { plugin_data = { plugin_name = 'text' } }
   write(self, { { tag = tag .. '/text_summary', metadata = metadata, tensor = tensor } }, how)
end

return torch.tensorboard
