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

---@class torch.onnx.ExportOptions
---@field dynamic? table for each argument, the dimensions whose sizes may vary, as for `nn.Graph`
---@field inputNames? string[] one for each tensor among the arguments
---@field outputNames? string[] one for each tensor among the results
---@field externalData? boolean puts the weights in `path .. '.data'`, as it does anyway past 2 GB

---Writes a module, in evaluation mode, or a function as a model for other runtimes. It may do
---whatever a saved graph can. Its inputs are as here, so indices and token ids count from 1.
---@param module nn.Module|function
---@param inputs any[] an example of its arguments
---@param path string
---@param options? torch.onnx.ExportOptions
function onnx.export(module, inputs, path, options)
   require 'nn.onnx.export'(module, inputs, path, options)
end

return onnx
