---Files, and Torch7's format for the objects in them.
local classes = require 'torch.internal.classes'
local raise = require('torch.internal.TH').raise
require 'torch.io.file'
require 'torch.io.tensors'
require 'torch.io.serialize'

---What stands for a safetensors tensor that no type of ours can hold, so that the rest of its file
---is of use. It has the `code`, `shape` and `elements` to write again, and the `complaint` for any
---other use. It is defined here since a `.t7` file may hold one.
local Unsupported = classes.define('torch.UnsupportedTensor')

function Unsupported.__factory() return classes.instantiate({}, Unsupported) end

function Unsupported:__tostring__() return rawget(self, 'complaint') end

function Unsupported:__index__() raise('%s', rawget(self, 'complaint')) end

-- Loaded on first use, as it needs a JSON parser.
require('torch.internal.package').safetensors = {
   load = function(path) return require('torch.safetensors').load(path) end,
   open = function(path) return require('torch.safetensors').open(path) end,
   save = function(...) return require('torch.safetensors').save(...) end,
}
