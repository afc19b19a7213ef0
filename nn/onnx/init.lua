---ONNX models, in and out.
require 'nn'

---Models in ONNX's format, which other frameworks and runtimes read and write.
---@class torch.onnx
local onnx = {}

---Reads a model as a module, whose arguments and results are the model's, in order. It trains and
---compiles like any other. An operator or an attribute that is not supported is an error here.
---@param path string
---@return nn.OnnxModel
function onnx.load(path) return nn.modern.OnnxModel(path) end

return onnx
