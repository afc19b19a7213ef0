---Reads prototxts and caffemodels, and gives the layers of all three formats one form.
local TH = require 'torch.internal.TH'
local protobind = require 'protobind'
local refuse = require 'loadcaffe.refuse'
local schema = require 'loadcaffe.schema'
local utf8 = require 'torch.internal.utf8'

local files = {}

local MOST_TEXT, MOST_LAYERS, MOST_BOTTOMS = 2 ^ 24, 10000, 20000

---@class loadcaffe.Layer
---@field name string
---@field type string as the file spells it
---@field kind string the type in lower case and without underscores, alike in every format
---@field bottom string[]
---@field top string[]
---@field include table[]
---@field exclude table[]
---@field param table the settings of its kind
---@field blobs table[]
---@field unknownField? integer the number of a field that might matter, but was not understood

---@class loadcaffe.Net
---@field layers loadcaffe.Layer[]
---@field inputs table<string, integer[]> the shapes of the inputs, where they are stated
---@field state? table what the rules of a prototxt ask about

local KINDS = { conv = 'convolution', pool = 'pooling', softmaxwithloss = 'softmaxloss' }

local WINDOWS = { convolution = true, pooling = true }

---The field with a kind's settings, where that is not KIND_param.
local PARAMS = {
   batchnorm = 'batch_norm_param',
   deconvolution = 'convolution_param',
   innerproduct = 'inner_product_param',
   softmaxloss = 'softmax_param',
}

---The oldest format has the settings of all kinds in one message, and never a list.
local function upgradeV0(old, defaults)
   local param = setmetatable({ bias_term = rawget(old, 'biasterm') }, { __index = defaults })
   for name, value in pairs(old) do
      param[name] = value
   end
   param.kernel_size = { rawget(old, 'kernelsize') }
   param.stride, param.pad = { rawget(old, 'stride') }, { rawget(old, 'pad') }
   return param
end

---The message that has a layer's name, type and blobs. The oldest format nests it.
local function coreOf(message) return rawget(message, 'layer') or message end

---@return loadcaffe.Layer
local function upgrade(message)
   local core = coreOf(message)
   local kind = core.type:lower():gsub('_', '')
   kind = KINDS[kind] or kind
   local param = message[PARAMS[kind] or kind .. '_param']
   if param and core ~= message then param = upgradeV0(core, param) end
   return {
      name = core.name,
      type = core.type,
      kind = kind,
      bottom = message.bottom,
      top = message.top,
      include = message.include,
      exclude = message.exclude,
      param = param,
      blobs = core.blobs,
      unknownField = protobind.unknownField(message) or param and protobind.unknownField(param),
   }
end

---The oldest format may state a window's padding as a layer before it.
local function foldPaddings(layers, messages)
   local pads = {}
   for i, layer in ipairs(layers) do
      for _, bottom in ipairs(layer.bottom) do
         if pads[bottom] then
            if not WINDOWS[layer.kind] then refuse(layer, 'it cannot follow a padding') end
            layer.param = setmetatable({ pad = { pads[bottom] } }, { __index = layer.param })
         end
      end
      local pad = layer.kind == 'padding' and coreOf(messages[i]).pad or nil
      for _, top in ipairs(layer.top) do
         pads[top] = pad
      end
      if pad then layer.kind = 'split' end -- which only renames its bottom
   end
end

local function unreadable(path, problem, ...)
   TH.raise('loadcaffe: cannot read %s: %s', path, problem:format(...))
end

local function layersOf(net, path)
   local count = #net.layer + #net.layers
   if count == 0 then unreadable(path, 'it has no layers') end
   if count > MOST_LAYERS then unreadable(path, 'it has more than %d layers', MOST_LAYERS) end
   if #net.layer > 0 and #net.layers > 0 then
      unreadable(path, "it has both 'layer' and 'layers', which are different formats")
   end
   return #net.layer > 0 and net.layer or net.layers
end

---@return loadcaffe.Net
local function describe(net, path)
   local messages, layers, inputs, bottoms = layersOf(net, path), {}, {}, 0
   for i, name in ipairs(net.input) do
      inputs[name] = net.input_shape[i] and net.input_shape[i].dim
         or { unpack(net.input_dim, 4 * i - 3, 4 * i) }
   end
   for i, message in ipairs(messages) do
      layers[i], bottoms = upgrade(message), bottoms + #message.bottom
      local shapes = message.input_param and message.input_param.shape or {}
      for k, name in ipairs(shapes[1] and message.top or {}) do
         inputs[name] = (shapes[k] or shapes[1]).dim
      end
   end
   if bottoms > MOST_BOTTOMS then unreadable(path, 'it has more than %d bottoms', MOST_BOTTOMS) end
   foldPaddings(layers, messages)
   return { layers = layers, inputs = inputs }
end

---@return string
local function readText(path)
   local file, problem = io.open(path, 'rb')
   if not file then TH.raise('loadcaffe: cannot read %s', problem) end
   ---@cast file -nil
   local text, failure = file:read(MOST_TEXT + 1)
   file:close()
   if failure then unreadable(path, '%s', failure) end
   text = text or ''
   if text:find('^\255\254') or text:find('^\254\255') then
      unreadable(path, 'it is in UTF-16; save it as UTF-8')
   end
   if text:find('\0', 1, true) then unreadable(path, 'it is not text, as a prototxt is') end
   if #text > MOST_TEXT then unreadable(path, 'a prototxt may have at most 16 MiB') end
   return utf8.unmarked(text)
end

local function readBinary(path, messageType)
   local net, problem = protobind.parseFile(schema, messageType, path)
   return net or unreadable(path, '%s', problem)
end

---The network that a prototxt describes.
---@param path string
---@return loadcaffe.Net
function files.prototxt(path)
   local message, problem = protobind.parseText(schema, 'Net', readText(path))
   if problem then
      local last = message.layer[#message.layer] or message.layers[#message.layers]
      local name = last and coreOf(last).name or ''
      unreadable(path, name == '' and '%s' or "%s (in or after layer '%s')", problem, name)
   end
   local net = describe(message, path)
   net.state = message.state
   return net
end

---The network that a caffemodel was saved from, with its blobs.
---@param path string
---@return loadcaffe.Net
function files.caffemodel(path) return describe(readBinary(path, 'Net'), path) end

---The blobs of a caffemodel, by the names of the layers that have any.
---@param path string
---@return table<string, table[]>
function files.weights(path)
   local weights = {}
   for _, message in ipairs(layersOf(readBinary(path, 'Weights'), path)) do
      local core = coreOf(message)
      if #core.blobs > 0 then weights[core.name] = core.blobs end
   end
   return weights
end

return files
