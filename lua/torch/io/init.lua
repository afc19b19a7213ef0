---Files, and Torch7's format for the objects in them.
local classes = require 'torch.internal.classes'
local onDemand = require 'torch.internal.onDemand'
local raise = require('torch.internal.TH').raise
local torch = require 'torch.internal.package'
require 'torch.io.file'
require 'torch.io.tensors'
require 'torch.io.serialize'

---What stands for a file's tensor that no type of ours can hold, so that the rest of the file is of
---use. It has the `complaint` for any use, and one of safetensors has the `code`, `shape` and
---`elements` to write again. It is defined here since a `.t7` file may hold one.
local Unsupported = classes.define('torch.UnsupportedTensor')

function Unsupported.__factory() return classes.instantiate({}, Unsupported) end

function Unsupported:__tostring__() return rawget(self, 'complaint') end

function Unsupported:__index__() raise('%s', rawget(self, 'complaint')) end

torch.safetensors = onDemand('torch.safetensors', 'load open save')
torch.pytorch = onDemand('torch.pytorch', 'load')
torch.numpy = onDemand('torch.numpy', 'load save')
torch.onnx = onDemand('nn.onnx', 'load export')
