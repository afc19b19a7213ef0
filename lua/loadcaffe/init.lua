---The `loadcaffe` package: Caffe's trained networks as modules of `nn`.
require 'nn'

local TH = require 'torch.internal.TH'
local arguments = require 'torch.internal.arguments'
local assemble = require 'loadcaffe.assemble'
local choose = require 'loadcaffe.choose'
local files = require 'loadcaffe.files'
local graph = require 'loadcaffe.graph'

---Loads Caffe's networks.
---@class loadcaffe
local loadcaffe = {}

---The package whose classes each back end uses. cuda-convnet2's take and give what cuDNN's do.
local PACKAGES = { nn = 'nn', cudnn = 'cudnn', ccn2 = 'cudnn' }

local function checkPath(path, what)
   if type(path) == 'string' and not path:find('\0', 1, true) then return path end
   TH.raise('loadcaffe: expected the path of a %s, got %s', what, arguments.describe(path))
end

---@return loadcaffe.Net
local function read(prototxt, caffemodel)
   if prototxt == nil then return files.caffemodel(caffemodel) end
   local net = files.prototxt(checkPath(prototxt, 'prototxt'))
   net.layers = choose(net, files.weights(caffemodel))
   return net
end

---Builds a Caffe network with its weights. Each module's `name` is its layer's. The network is in
---training mode, like any new one, so call `evaluate` to turn its dropout off.
---@param prototxt string? describes the layers; with nil, the caffemodel's own description does
---@param caffemodel string holds the weights
---@param backend? 'nn'|'cudnn'|'ccn2' 'nn' by default; the others give a network on the GPU
---@return nn.Sequential
function loadcaffe.load(prototxt, caffemodel, backend)
   local name = PACKAGES[backend or 'nn']
   if not name then
      TH.raise("loadcaffe: the backend must be 'nn', 'cudnn' or 'ccn2', not %s", tostring(backend))
   end
   local classes = require(name)
   local net = read(prototxt, checkPath(caffemodel, 'caffemodel'))
   local network = assemble(graph(net.layers), net.inputs, classes)
   if name == 'cudnn' then network:cuda() end
   return network
end

-- Only the programs that use `loadcaffe.C` get the change that it makes to the FFI.
_G.loadcaffe = setmetatable(loadcaffe, {
   __index = function(_, key) return key == 'C' and require 'loadcaffe.C' or nil end,
})

return loadcaffe
